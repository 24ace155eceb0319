#pragma once

#include <heapstress/host.h>

#include <atomic>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/base/errors.hpp"
#include "harness/base/mapped_memory.hpp"
#include "harness/plugin/heap_flags.hpp"
#include "harness/plugin/plugin_library.hpp"

namespace heapstress {

// The process's stop-the-world service.
const hs_world& world_service();
// How often it has stopped the world.
uint64_t world_stops();

// Every range of root slots, as hs_host.roots shows them. Readers take no lock.
class RootRanges {
 public:
  static constexpr uint32_t kMaxSlotsInRange = 1024;

  // The slots must last as long as the heap.
  void add(const hs_root_range& range) {
    const std::lock_guard lock(adding_);
    const uint32_t count = count_.load(std::memory_order_relaxed);
    if (count == kMaxRanges) throw std::length_error("the limit of 256 Mi roots is reached");
    ranges_.as<hs_root_range>()[count] = range;
    count_.store(count + 1, std::memory_order_release);
  }

  const hs_root_range* read(uint32_t* count) const {
    *count = count_.load(std::memory_order_acquire);
    return ranges_.as<hs_root_range>();
  }

  uint32_t size() const { return count_; }

 private:
  static constexpr uint32_t kMaxRanges = 1 << 18;

  MappedMemory ranges_{kMaxRanges * sizeof(hs_root_range)};
  std::atomic<uint32_t> count_ = 0;
  std::mutex adding_;
};

// Where a plugin's events and log lines go.
class HeapObserver {
 public:
  virtual ~HeapObserver() = default;

  virtual void emit(const hs_event& event) = 0;
  virtual bool wants_event(const char* type) = 0;
  virtual void write_log(std::string_view text) = 0;
  virtual void name_thread(const char* name) = 0;
};

struct HeapRequest {
  std::vector<std::string> flags;
  uint64_t max_heap_bytes = 0;
  uint32_t mutator_threads = 1;
  bool deterministic = false;
  std::string case_folder = ".";
};

// Why the harness cannot go by what a plugin says of its heap; empty if it can.
struct HeapInfoProblems {
  std::string broken_rule;
  std::string too_little_room;  // no fault, but the workloads that this heap allows would show nothing
};
HeapInfoProblems judge_heap_info(const hs_heap_info& info, uint64_t requested_bytes);

// The plugin's create_heap made no heap, so it may be asked for another.
struct HeapRefused : UsageError {
  using UsageError::UsageError;
};
struct HeapFailed : FileError {
  using FileError::FileError;
};

// The process's one heap, and the host services that its plugin calls.
class Heap {
 public:
  // Throws UsageError if the plugin refuses the flags, and FileError if it cannot work here.
  Heap(const PluginLibrary& library, HeapRequest request, HeapObserver& observer);
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  const hs_plugin& core() const { return library_.core(); }
  const PluginTables& tables() const { return tables_; }
  const hs_heap_info& info() const { return info_; }
  const std::vector<std::string>& flags() const { return request_.flags; }
  bool has(const std::string& capability) const { return capabilities_.contains(capability); }
  const std::set<std::string>& capabilities() const { return capabilities_; }
  // One of those at hs_host.outside_start; any number will do.
  static hs_ref outside_object(uint32_t number);
  static bool is_outside(hs_ref ref);
  RootRanges& roots() { return roots_; }

  // How many collections have begun, judging by the plugin's use of the host. Any thread may ask, also while
  // no mutator can read the plugin's own counts. Zero for a plugin that uses none of these services.
  uint64_t collections_observed() const;

  void run_thread(const hs_thread_config& config, hs_thread_body body, void* data);
  void shut_down();

 private:
  static const hs_host& host_for(Heap& heap);

  const PluginLibrary& library_;
  const HeapRequest request_;
  const HeapFlags parsed_flags_;
  std::vector<const char*> flag_pointers_;
  HeapObserver& observer_;
  RootRanges roots_;
  std::atomic<uint64_t> virtual_clock_ns_ = 0;
  std::atomic<uint64_t> root_readings_ = 0, announced_collections_ = 0;
  hs_config config_{};
  hs_heap* heap_ = nullptr;
  hs_heap_info info_{};
  PluginTables tables_;
  std::set<std::string> capabilities_;
};

}  // namespace heapstress

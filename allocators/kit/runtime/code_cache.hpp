// One heap of blobs, or three when segmented. A blob is a header, its roots and then its code.
#pragma once

#include <heapstress/tables.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "allocators/kit/runtime/event_type.hpp"
#include "allocators/kit/runtime/extent_space.hpp"
#include "allocators/kit/runtime/options.hpp"
#include "allocators/kit/runtime/roots.hpp"

namespace heapstress::kit {

class CodeCache {
 public:
  static std::span<const hs_option> options();
  CodeCache(const hs_host& host, const Options& options);

  // ---- For mutators: the functions of <heapstress/tables.h>. ----
  uint32_t list_heaps(std::span<hs_code_heap> heaps) const;
  hs_status allocate(uint32_t blob_type, uint64_t bytes, uint32_t root_count, hs_blob& blob);
  void free(hs_token blob);
  static hs_ref* roots_of(hs_token blob);

  // With the world stopped.
  void add_roots(RootSet& roots);

  // Called the first time that each heap is full, with its name and the flag that sizes it.
  using FullListener = std::function<void(const char* heap_name, const char* size_flag)>;
  void on_first_full(FullListener listener) { on_first_full_ = std::move(listener); }

 private:
  struct Heap {
    Heap(uint32_t type, uint64_t bytes) : blob_type(type), capacity_bytes(bytes) {}
    uint32_t blob_type;
    uint64_t capacity_bytes;
    ExtentSpace memory;  // one segment, from the first request on
    uint64_t blob_count = 0, method_count = 0, full_count = 0;
  };
  struct Header;

  Heap& heap_for(uint32_t blob_type) { return heaps_[heaps_.size() == 1 ? 0 : blob_type]; }
  std::optional<hs_blob> allocate_in(Heap& heap, uint32_t blob_type, uint64_t bytes, uint32_t root_count);
  void announce_full(Heap& heap);

  EventType full_event_;
  FullListener on_first_full_;
  Mutex mutex_;
  std::deque<Heap> heaps_;
  std::map<uint64_t, RootPiece> roots_;  // by the serial number of their blob
  uint64_t last_serial_ = 0;
};

}  // namespace heapstress::kit

// The limits of a run in the worker: on its memory, on collecting without progress, and on its length.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>
#include <functional>
#include <optional>
#include <string_view>

#include "harness/model/finding.hpp"
#include "harness/run/proof.hpp"
#include "harness/run/run_plan.hpp"

namespace heapstress {

// Judges a collector's memory by what the kernel says of the process, and never by its own statistics.
//
// The footprint is the resident and swapped memory that no file backs, less what there was before the heap
// was made, and less what the harness has mapped or asked for since. The limit follows from the -Xmx that was
// asked for. It is generous, since side tables and a copy reserve may lie outside a sound collector's heap;
// a leak passes any limit in time.
struct ProcessMemory {
  uint64_t bytes = 0;
  uint64_t threads = 0;

  static ProcessMemory read();
  static ProcessMemory parse(std::string_view proc_status);
};

// A sanitizer or valgrind keeps memory that cannot be told from the collector's.
bool is_memory_instrumented();

struct FootprintLimit {
  uint64_t heap_bytes = 0;  // as asked for
  bool is_virtual_machine = false;

  uint64_t bytes(uint64_t threads) const;
  std::optional<Finding> judge(uint64_t footprint_bytes, uint64_t threads, uint64_t collections) const;
};

// Tells a collector that collects for ever from one that is only slow.
//
// It looks at counts, a few times a second, and at no clock. So neither a busy machine nor a suspension can
// raise the alarm: both slow the collections down along with the workload. A forced collection is a step of
// the workload, and so is no alarm either.

class ThrashingDetector {
 public:
  struct Look {
    uint64_t steps = 0;        // that the workload has taken
    uint64_t collections = 0;  // that the collector has begun
    bool is_waiting = false;   // some mutator is inside the plugin, so the workload is not idle by choice
  };

  static constexpr uint32_t kLeastLooks = 15;  // that each saw a new collection
  static constexpr uint64_t kLeastCollections = 30;
  static constexpr uint64_t kMostCollectionsForStep = 1000;

  // If the collector is thrashing, how many steps and collections there have been since it began to.
  std::optional<Look> look(const Look& now) {
    const Look since{now.steps - start_.steps, now.collections - start_.collections};
    if (!now.is_waiting || since.steps > since.collections / kMostCollectionsForStep) {
      start_ = now;
      looks_ = 0;
    } else if (now.collections != last_collections_) {
      ++looks_;
    }
    last_collections_ = now.collections;
    if (looks_ < kLeastLooks || since.collections < kLeastCollections) return std::nullopt;
    return since;
  }

 private:
  Look start_;
  uint64_t last_collections_ = 0;
  uint32_t looks_ = 0;
};

// Decides when the workload's iterations end.
class RunLimit {
 public:
  explicit RunLimit(const RunPlan& plan) : plan_(plan) {}

  void start_clock();
  // Once the time is up, `prove` is asked now and then, since a run that lacks its stress may go on.
  bool grants_iteration(uint64_t done_by_thread, const std::function<Proof()>& prove);
  // A stressor has spent its time, and more, before its first iteration.
  bool is_stuck_in_set_up() const;

  uint64_t iterations() const { return iterations_; }
  bool has_expired() const { return expired_; }

 private:
  bool has_done_enough(uint64_t done_by_thread, const std::function<Proof()>& prove);
  double processor_seconds() const;
  bool may_run_over(double seconds) const;
  bool is_time_up(const std::function<Proof()>& prove);

  const RunPlan& plan_;
  std::atomic<uint64_t> start_ns_ = 0;
  std::atomic<uint64_t> next_proof_ns_ = 0;
  std::atomic<bool> expired_ = false;
  std::atomic<bool> is_proved_ = false;
  std::atomic<uint64_t> iterations_ = 0;
  std::atomic<std::clock_t> start_processor_ticks_ = 0;
};

}  // namespace heapstress

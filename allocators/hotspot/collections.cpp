// Requests for collections, their counts, and the holding of G1's concurrent cycle.
#include <mutex>
#include <optional>
#include <vector>

#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/jvm_output.hpp"
#include "allocators/hotspot/reserve.hpp"
#include "allocators/hotspot/whitebox.hpp"

namespace heapstress::hotspot {
namespace {

StaticMethod<Local> collector_name("heapstress/Beans", "collectorName", "(I)Ljava/lang/String;");
StaticMethod<jlong> collection_count("heapstress/Beans", "collectionCount", "(I)J");
StaticMethod<jlong> heap_used("heapstress/Beans", "heapUsed", "()J");
StaticMethod<jlong> heap_committed("heapstress/Beans", "heapCommitted", "()J");

WhiteBoxHook<void> collect_young("youngGC", "()V");
WhiteBoxHook<void> collect_full("fullGC", "()V");
WhiteBoxHook<bool> is_in_cycle("g1InConcurrentMark", "()Z");
WhiteBoxHook<void> take_control("concurrentGCAcquireControl0", "()V");
WhiteBoxHook<void> give_up_control("concurrentGCReleaseControl0", "()V");
WhiteBoxHook<void> run_to_idle("concurrentGCRunToIdle0", "()V");
WhiteBoxHook<bool> run_to_breakpoint("concurrentGCRunTo0", "(Ljava/lang/String;)Z");

constexpr const char* kBreakpoints[] = {"AFTER MARKING STARTED", "BEFORE MARKING COMPLETED", nullptr};

struct CollectorBean {
  std::string name;
  uint64_t count_at_start;
};

std::vector<CollectorBean> collector_beans;
hs_stats logged_at_start = {};

// The plugin has control of the cycle exactly while it holds one. Under control, no cycle starts by itself.
class CycleControl {
 public:
  bool run_to(uint32_t phase) {
    const std::lock_guard lock(mutex_);
    return advance_to(phase);
  }

  void start_unless_running() {
    const std::lock_guard lock(mutex_);
    if (!held_at_ && !is_in_cycle() && advance_to(0)) release();
  }

  void finish() {
    const std::lock_guard lock(mutex_);
    // Taking control waits for the end of a cycle that runs freely.
    held_at_ ? run_to_idle() : take_control();
    release();
  }

  // A held cycle would not notice that a full collection has abandoned it, and no other could start.
  void release_if_abandoned() {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock && is_abandoned()) release();
  }

 private:
  bool is_abandoned() const { return held_at_ && logged_collections().full != full_before_hold_; }

  bool advance_to(uint32_t phase) {
    if (!held_at_) {
      take_control();
    } else if (is_abandoned() || phase < *held_at_) {
      run_to_idle();
    } else if (phase == *held_at_) {
      return true;
    }
    hs_ref name = nullptr;
    reserve::ensure([&] { name = new_handle(java_string(kBreakpoints[phase])); });
    full_before_hold_ = logged_collections().full;
    held_at_ = phase;
    if (!run_to_breakpoint(name) || is_abandoned()) release();
    env().DeleteGlobalRef(object_of(name));
    return held_at_.has_value();
  }

  void release() {
    give_up_control();
    held_at_.reset();
  }

  std::mutex mutex_;
  std::optional<uint32_t> held_at_;
  uint64_t full_before_hold_ = 0;
};

CycleControl cycle_control;

uint32_t read_collectors(hs_thread* /*thread*/, hs_counter* counters, uint32_t capacity) noexcept {
  uint32_t count = 0;
  for (; count < capacity && count < collector_beans.size(); ++count) {
    const CollectorBean& bean = collector_beans[count];
    counters[count] = {bean.name.c_str(), collection_count(count) - bean.count_at_start};
  }
  return count;
}

}  // namespace

void count_collections_from_now() {
  collect_young();  // so that a workload starts with an empty eden, as on any other allocator
  for (jint index = 0; const Local name = collector_name(index); ++index) {
    collector_beans.push_back({text_of(name), static_cast<uint64_t>(collection_count(index))});
  }
  logged_at_start = logged_collections();
}

hs_status collect(hs_thread* /*thread*/, uint32_t kind) noexcept {
  release_loaders_of_dead_owners();
  if (kind == HS_COLLECT_FULL) {
    collect_full();
  } else if (kind == HS_COLLECT_YOUNG) {
    collect_young();
  } else if (kind == HS_COLLECT_CYCLE && jvm.collector == Collector::kG1) {
    cycle_control.start_unless_running();
  } else {
    return HS_UNSUPPORTED;
  }
  return HS_OK;
}

// The harness calls it after whatever may have collected, so it also does what a collection leaves to do.
void read_stats(hs_thread* /*thread*/, hs_stats* stats) noexcept {
  cycle_control.release_if_abandoned();
  const hs_stats logged = logged_collections();
  stats->young = logged.young - logged_at_start.young;
  stats->mixed = logged.mixed - logged_at_start.mixed;
  stats->full = logged.full - logged_at_start.full;
  stats->marking_cycles = logged.marking_cycles - logged_at_start.marking_cycles;
  // Entering Java waits for the end of a pause that has just been logged.
  stats->used_bytes = heap_used();
  stats->committed_bytes = heap_committed();
}

const hs_counters_table kCountersTable = {.size = sizeof(hs_counters_table),
                                          .collectors = read_collectors,
                                          .situations = [](hs_thread*, hs_counter*, uint32_t) { return 0U; }};

const hs_breakpoints_table kBreakpointsTable = {
    .size = sizeof(hs_breakpoints_table),
    .phases = kBreakpoints,
    .run_to = [](hs_thread*, uint32_t phase) noexcept -> hs_status {
      if (jvm.collector != Collector::kG1) return HS_UNSUPPORTED;
      return cycle_control.run_to(phase) ? HS_OK : HS_FAILED;
    },
    .finish_cycle =
        [](hs_thread*) noexcept {
          if (jvm.collector == Collector::kG1) cycle_control.finish();
        }};

}  // namespace heapstress::hotspot

// Requests for collections, and their counts. A cycle of ZGC or Shenandoah frees memory by itself, so it
// counts as a young or a full collection. Only G1 has cycles that do nothing but mark.
#include <mutex>
#include <vector>

#include "allocators/hotspot/cycle_control.hpp"
#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/jvm_output.hpp"
#include "allocators/hotspot/whitebox.hpp"

namespace heapstress::hotspot {
namespace {

StaticMethod<Local> collector_name("heapstress/Beans", "collectorName", "(I)Ljava/lang/String;");
StaticMethod<jlong> collection_count("heapstress/Beans", "collectionCount", "(I)J");
StaticMethod<jlong> shenandoah_cycles("heapstress/Beans", "shenandoahCycles", "()J");
StaticMethod<jlong> heap_used("heapstress/Beans", "heapUsed", "()J");
StaticMethod<jlong> heap_committed("heapstress/Beans", "heapCommitted", "()J");

WhiteBoxHook<void> collect_young("youngGC", "()V");
WhiteBoxHook<void> collect_full("fullGC", "()V");

struct CollectorBean {
  std::string name;
  uint64_t count_at_start;
};

std::vector<CollectorBean> collector_beans;
hs_stats finished_at_start = {};

// Shenandoah logs what kind of cycle it is running, but not that one has ended.
hs_stats finished_shenandoah_cycles() {
  static std::mutex mutex;
  static hs_stats finished = {};
  const uint64_t cycles = shenandoah_cycles();
  const std::lock_guard lock(mutex);
  while (finished.young + finished.full < cycles) {
    ++(finished.young < logged_collections().young ? finished.young : finished.full);
  }
  return finished;
}

uint32_t read_collectors(hs_thread* /*thread*/, hs_counter* counters, uint32_t capacity) noexcept {
  uint32_t count = 0;
  for (; count < capacity && count < collector_beans.size(); ++count) {
    const CollectorBean& bean = collector_beans[count];
    counters[count] = {bean.name.c_str(), collection_count(count) - bean.count_at_start};
  }
  return count;
}

}  // namespace

hs_stats finished_collections() {
  return jvm.collector == Collector::kShenandoah ? finished_shenandoah_cycles() : logged_collections();
}

void count_collections_from_now() {
  collect_young();  // so that a workload starts with an empty eden, as on any other allocator
  for (jint index = 0; const Local name = collector_name(index); ++index) {
    collector_beans.push_back({text_of(name), static_cast<uint64_t>(collection_count(index))});
  }
  finished_at_start = finished_collections();
}

hs_status collect(hs_thread* /*thread*/, uint32_t kind) noexcept {
  release_loaders_of_dead_owners();
  if (kind == HS_COLLECT_FULL && frees_concurrently()) {
    cycle_control::collect_without_hold([] { collect_full(); });
  } else if (kind == HS_COLLECT_FULL) {
    collect_full();
  } else if (kind == HS_COLLECT_YOUNG && jvm.is_generational && jvm.collector == Collector::kShenandoah) {
    cycle_control::collect_without_hold([] { collect_young(); });
  } else if (kind == HS_COLLECT_YOUNG && jvm.is_generational) {
    collect_young();
  } else if (kind == HS_COLLECT_CYCLE && jvm.is_concurrent) {
    cycle_control::start_unless_running();
  } else {
    return HS_UNSUPPORTED;
  }
  return HS_OK;
}

// The harness calls it after whatever may have collected, so it also does what a collection leaves to do.
void read_stats(hs_thread* /*thread*/, hs_stats* stats) noexcept {
  cycle_control::release_if_abandoned();
  const hs_stats finished = finished_collections();
  stats->young = finished.young - finished_at_start.young;
  stats->mixed = finished.mixed - finished_at_start.mixed;
  stats->full = finished.full - finished_at_start.full;
  stats->marking_cycles =
      finished.marking_cycles - finished_at_start.marking_cycles + cycle_control::held_cycles();
  // Entering Java waits for the end of a pause that has just been logged.
  stats->used_bytes = heap_used();
  stats->committed_bytes = heap_committed();
}

const hs_counters_table kCountersTable = {.size = sizeof(hs_counters_table),
                                          .collectors = read_collectors,
                                          .situations = [](hs_thread*, hs_counter*, uint32_t) { return 0U; }};

}  // namespace heapstress::hotspot

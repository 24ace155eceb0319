#include "allocators/parallel/collector.hpp"

namespace heapstress::parallel {
namespace {

kit::Configuration configuration_of(const Settings& settings) {
  return {.initial_heap_bytes = settings.initial_heap_bytes,
          .max_heap_bytes = settings.heap_bytes,
          .parallel_threads = settings.workers,
          .pause_target_ms = settings.pause_goal_ms,
          .gc_time_ratio = settings.gc_time_ratio};
}

ObjectSpace describe_space(const Space& space) {
  return {space.range().start, space.used_bytes(), space.range().bytes()};
}

}  // namespace

Collector::Collector(const hs_host& host, const kit::Options& options, const Settings& settings,
                     Generations& heap, kit::Runtime& runtime)
    : host_(host),
      settings_(settings),
      heap_(heap),
      runtime_(runtime),
      reporter_(host, options, runtime, configuration_of(settings)),
      policy_(settings, host.policy_clock_ns()),
      gang_(settings.workers, "GC Thread", host.name_thread),
      queues_(settings.workers),
      compactor_(host, heap, runtime, gang_) {
  lay_out(0);
}

bool Collector::collect_for_allocation(size_t bytes) {
  const uint64_t earlier_full_collections = counts_.full_collections;
  const size_t young_bytes = heap_.used_bytes() - heap_.old.used_bytes();
  if (bytes >= settings_.large_object_bytes || young_bytes == 0) {
    collect_fully(kit::cause::kAllocationFailure, bytes);
  } else if (policy_.needs_full_collection(heap_.old.used_bytes(), young_bytes)) {
    collect_fully(kit::cause::kErgonomics, bytes);
  } else {
    scavenge(kit::cause::kAllocationFailure, bytes);
  }
  return counts_.full_collections != earlier_full_collections;
}

void Collector::scavenge(const char* cause, size_t waiting_bytes) {
  if (!try_scavenge(cause) || policy_.needs_full_collection(heap_.old.used_bytes(), heap_.young().bytes())) {
    collect_fully(kit::cause::kErgonomics, waiting_bytes);
  }
}

void Collector::collect_for_metadata() {
  try_scavenge(kit::cause::kMetadataThreshold);
  collect_fully(kit::cause::kMetadataThreshold);
}

bool Collector::try_scavenge(const char* cause) {
  assert(kit::world_is_stopped());
  ScavengeRecord record;
  record.cause = cause;
  record.before = describe_heap();
  record.tenuring_threshold = policy_.tenuring_threshold();
  reporter_.begin(record);
  const uint64_t start_ns = host_.policy_clock_ns();

  const auto [totals, references] =
      scavenge_young(heap_, runtime_, gang_, queues_, {record.tenuring_threshold, forced_failure_interval_});
  const size_t overflow_bytes = kit::bytes_below_age(totals.promoted, record.tenuring_threshold);
  policy_.record_scavenge({start_ns, host_.policy_clock_ns(), kit::bytes_in(totals.survived),
                           kit::bytes_in(totals.promoted) + totals.failures.total_bytes, overflow_bytes});
  const bool succeeded = totals.failures.object_count == 0;
  if (succeeded) {
    poison_above(0, std::array{heap_.eden.used(), heap_.from().used()});
    heap_.swap_survivors(policy_.young_sizes(heap_.young().bytes()));
    deduplicate_strings();
  }

  record.after = describe_heap();
  record.references = references;
  record.failures = totals.failures;
  reporter_.end(record);
  ++counts_.scavenges;
  counts_.lost_races += totals.lost_races;
  counts_.failed_copies += totals.failures.object_count;
  if (overflow_bytes > 0) ++counts_.survivor_overflows;
  return succeeded;
}

void Collector::collect_fully(const char* cause, size_t waiting_bytes) {
  assert(kit::world_is_stopped());
  FullRecord record;
  record.cause = cause;
  record.before = describe_heap();
  reporter_.begin(record);
  const uint64_t start_ns = host_.policy_clock_ns();

  const size_t live_bytes = compactor_.run(record);
  poison_above(heap_.whole().start + live_bytes, heap_.used_ranges());
  // A request that cannot be met must not take the young generation from those that can.
  if (live_bytes + waiting_bytes > settings_.heap_bytes) waiting_bytes = 0;
  policy_.record_full_collection(start_ns, host_.policy_clock_ns(), live_bytes + waiting_bytes);
  if (policy_.old_limit_bytes() != heap_.old.range().bytes()) ++counts_.boundary_moves;
  lay_out(live_bytes);
  deduplicate_strings();

  record.after = describe_heap();
  reporter_.end(record);
  ++counts_.full_collections;
}

void Collector::lay_out(size_t live_bytes) {
  const size_t old_bytes = policy_.old_limit_bytes();
  heap_.lay_out(live_bytes, old_bytes, policy_.young_sizes(settings_.heap_bytes - old_bytes));
}

void Collector::poison_above(Address floor, std::span<const Range> ranges) const {
  if (!settings_.poisons) return;
  for (const Range& range : ranges) {
    if (range.end > floor) kit::poison(std::max(range.start, floor), range.end);
  }
}

void Collector::deduplicate_strings() {
  if (!runtime_.dedup.has_work()) return;
  kit::Span time;
  const uint64_t start_ns = host_.now_ns();
  const kit::DedupResult result =
      runtime_.dedup.deduplicate(UINT64_MAX, [&](hs_ref string, hs_ref, hs_ref shared) {
        hs_slot_write(hs_slots(string), shared);
        heap_.remember(hs_slots(string));
        return true;
      });
  time.add_between(start_ns, host_.now_ns());
  reporter_.deduplicated(result, time);
}

size_t Collector::committed_bytes() const {
  const HeapSummary heap = describe_heap();
  return heap.old_generation.committed_bytes + heap.young_generation.committed_bytes;
}

HeapSummary Collector::describe_heap() const {
  HeapSummary heap{.old = describe_space(heap_.old),
                   .eden = describe_space(heap_.eden),
                   .from = describe_space(heap_.from()),
                   .to = describe_space(heap_.to())};
  heap.old.capacity_bytes =
      std::max(policy_.old_target_bytes(), kit::round_up(heap.old.used_bytes, kSpaceAlignment));
  heap.old_generation = {heap.old.start, heap.old.capacity_bytes, heap_.old.range().bytes()};
  heap.young_generation = {heap_.young().start, heap.young_capacity_bytes() + heap.to.capacity_bytes,
                           heap_.young().bytes()};
  return heap;
}

}  // namespace heapstress::parallel

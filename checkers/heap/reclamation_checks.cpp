#include "checkers/heap/reclamation_checks.hpp"

#include <fmt/core.h>

#include "harness/base/units.hpp"

namespace heapstress {
namespace {

[[noreturn]] void reject_survivor(const Checkpoint& checkpoint, ShadowIndex object, const char* evidence) {
  throw HeapFault{"not-reclaimed",
                  fmt::format("After full collections, {} is unreachable, but {}.",
                              describe_object(checkpoint.shadow, object), evidence),
                  object};
}

void check_are_cleared(const Checkpoint& checkpoint, const GraphWalk& walk,
                       std::vector<ThreadModel::Reference>& references, hs_ref (*read)(hs_thread*, hs_token),
                       const char* evidence) {
  for (ThreadModel::Reference& reference : references) {
    if (reference.key == 0 || walk.has_reached(reference.key)) continue;
    if (read(checkpoint.inspector.access().thread(), reference.token) != nullptr) {
      reject_survivor(checkpoint, reference.key, evidence);
    }
    reference = {.token = reference.token, .seen_cleared = true};
  }
}

// The allowance is for what no collector avoids: rounding to regions, the regions that pins hold, dead wood
// that is not worth compacting, and a JVM's own objects.
void check_space_is_freed(const Checkpoint& checkpoint, const GraphWalk& walk) {
  const hs_heap_info& info = checkpoint.heap.info();
  uint64_t held_regions = walk.totals().large_objects;
  for (const ThreadModel* thread : checkpoint.threads) {
    for (const ThreadModel::Pin& pin : thread->pins) held_regions += pin.object != 0 ? 1 : 0;
  }
  const uint64_t layout_factor = checkpoint.inspector.access().is_direct() ? 2 : 4;
  const uint64_t allowed_bytes = layout_factor * walk.totals().bytes + held_regions * info.region_bytes +
                                 info.max_heap_bytes / 4 +
                                 (checkpoint.inspector.access().is_direct() ? 0 : 16 * kMiB);
  hs_stats stats{.size = sizeof(hs_stats)};
  checkpoint.heap.core().read_stats(checkpoint.inspector.access().thread(), &stats);
  if (stats.used_bytes > allowed_bytes) {
    throw HeapFault{"not-reclaimed",
                    fmt::format("After full collections, {} are in use for {} of reachable objects.",
                                format_bytes(stats.used_bytes), format_bytes(walk.totals().bytes))};
  }
}

}  // namespace

void check_garbage_is_gone(Checkpoint& checkpoint, const GraphWalk& walk) {
  const PluginTables& tables = checkpoint.heap.tables();
  for (ThreadModel* thread : checkpoint.threads) {
    for (const ShadowIndex object : thread->finalizable) {
      if (!walk.has_reached(object)) reject_survivor(checkpoint, object, "its finalizer was never queued");
    }
    if (tables.weak != nullptr) {
      check_are_cleared(checkpoint, walk, thread->weak_references, tables.weak->get,
                        "a weak reference still yields it");
    }
    if (tables.ephemeron != nullptr) {
      check_are_cleared(checkpoint, walk, thread->ephemerons, tables.ephemeron->get_value,
                        "an ephemeron with it as key still has its value");
    }
    if (!thread->dead_loaders.empty()) {
      throw HeapFault{
          "not-reclaimed",
          fmt::format("After full collections, {} unreachable loaders of mutator-{} are still loaded.",
                      thread->dead_loaders.size(), thread->thread)};
    }
  }
  check_space_is_freed(checkpoint, walk);
}

std::optional<Finding> check_heap_limit_was_kept(const RunFacts& facts) {
  const uint64_t collections = facts.collections.pauses() + facts.collections.marking_cycles;
  if (facts.allocated_bytes / (collections + 1) <= facts.max_heap_bytes) return std::nullopt;
  return Finding{.kind = "not-reclaimed",
                 .message = fmt::format(
                     "{} were allocated with {} collections, so the heap outgrew its limit of {}.",
                     format_bytes(facts.allocated_bytes), collections, format_bytes(facts.max_heap_bytes))};
}

}  // namespace heapstress

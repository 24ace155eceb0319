// Garbage: what a collector may do, and what it must.

#include <fmt/format.h>

#include <unordered_map>
#include <unordered_set>

#include "checkers/heap/checks.hpp"
#include "harness/base/units.hpp"
#include "harness/mutator/mutator.hpp"

namespace heapstress {
namespace {

const char* name_of_collections(const Checkpoint& checkpoint) {
  return checkpoint.reclaimed == Reclaim::kByCycles ? "two marking cycles" : "full collections";
}

[[noreturn]] void reject_survivor(const Checkpoint& checkpoint, ShadowIndex object, const char* evidence) {
  throw HeapFault{"not-reclaimed",
                  fmt::format("After {}, {} is unreachable, but {}.", name_of_collections(checkpoint),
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

// The unreachable objects that the finalizer queue may hold although their weak references were never
// cleared: they may have been reachable when another object, which leads to them, was queued. Where
// finalizers come first, that goes for the queued objects themselves too.
//
// Each unreachable object is labelled with the one finalizable object that leads to it, or with kSeveral. A
// label changes at most twice, so the cost is linear.
std::unordered_set<ShadowIndex> held_by_other_finalizers(const Checkpoint& checkpoint,
                                                         const GraphWalk& walk) {
  constexpr ShadowIndex kSeveral = 1;
  std::unordered_multimap<ShadowIndex, ShadowIndex> values_by_key;
  std::vector<std::pair<ShadowIndex, ShadowIndex>> pending;  // an object, and a label that reaches it
  for (const ThreadModel* thread : checkpoint.threads) {
    for (const auto& ephemeron : thread->ephemerons) values_by_key.emplace(ephemeron.key, ephemeron.value);
    for (const ShadowIndex object : thread->finalizable) pending.emplace_back(object, object);
  }
  std::unordered_map<ShadowIndex, ShadowIndex> labels;
  while (!pending.empty()) {
    const auto [object, arriving] = pending.back();
    pending.pop_back();
    if (!checkpoint.shadow.is_valid(object) || walk.has_reached(object)) continue;
    ShadowIndex& label = labels[object];
    if (label == arriving || label == kSeveral) continue;
    label = label == 0 ? arriving : kSeveral;
    const ShadowObject& record = checkpoint.shadow[object];
    for (uint32_t slot = 0; slot < record.edge_count(); ++slot)
      pending.emplace_back(record.slots()[slot], label);
    for (auto [entry, end] = values_by_key.equal_range(object); entry != end; ++entry) {
      pending.emplace_back(entry->second, label);
    }
  }
  std::unordered_set<ShadowIndex> held;
  for (const auto& [object, label] : labels) {
    if (label != object || checkpoint.heap.has("finalizes-first")) held.insert(object);
  }
  return held;
}

}  // namespace

void check_weak_references_are_cleared(Checkpoint& checkpoint, const GraphWalk& walk) {
  const HeapAccess& access = checkpoint.inspector.access();
  const uint32_t allowed = checkpoint.heap.has("conservative") ? kReferenceCount / 10 : 0;
  const std::unordered_set<ShadowIndex> excused = held_by_other_finalizers(checkpoint, walk);
  for (ThreadModel* thread : checkpoint.threads) {
    uint32_t survivors = 0;
    for (ThreadModel::Reference& weak : thread->weak_references) {
      if (weak.key == 0 || walk.has_reached(weak.key) || weak.key_may_be_queued || excused.contains(weak.key))
        continue;
      hs_object* const found = checkpoint.heap.tables().weak->get(access.thread(), weak.token);
      if (found == nullptr) {
        weak = {.token = weak.token, .seen_cleared = true};
      } else if (++survivors > allowed) {
        reject_survivor(checkpoint, weak.key,
                        allowed == 0
                            ? "a weak reference still yields it"
                            : "a weak reference still yields it, as do more than a tenth of the others");
      }
      access.release(found);
    }
  }
}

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

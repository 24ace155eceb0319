// Weak references, ephemerons and finalizers: what a collector may do, and what it must.

#include <fmt/format.h>

#include <utility>

#include "checkers/heap/checks.hpp"

namespace heapstress {
namespace {

// Judges what a reference with a reachable key yielded. Returns false if it was rightly cleared.
bool still_holds(const Checkpoint& checkpoint, ThreadModel::Reference& reference, hs_ref found,
                 ShadowIndex expected, const char* finding_kind, const std::string& name) {
  const bool was_cleared = found == nullptr || reference.seen_cleared;
  if (was_cleared && !reference.may_be_cleared) {
    throw HeapFault{finding_kind,
                    fmt::format("{} was cleared, though {} is reachable.", name,
                                describe_object(checkpoint.shadow, reference.key)),
                    reference.key};
  }
  if (!checkpoint.inspector.is(found, was_cleared ? 0 : expected)) {
    checkpoint.inspector.reject(finding_kind, name, found, was_cleared ? 0 : expected, reference.key);
  }
  reference.seen_cleared = was_cleared;
  reference.may_be_cleared = was_cleared;
  return !was_cleared;
}

class RevivableMarker {
 public:
  explicit RevivableMarker(ShadowHeap& shadow) : shadow_(shadow) {}

  void keep_all_from(ShadowIndex start) {
    keep(start);
    while (!stack_.empty()) {
      const ShadowObject& holder = shadow_[stack_.back()];
      stack_.pop_back();
      for (uint32_t slot = 0; slot < holder.edge_count(); ++slot) keep(holder.slots()[slot]);
    }
  }

  uint64_t bytes() const { return bytes_; }

 private:
  void keep(ShadowIndex object) {
    if (!shadow_.is_valid(object) || shadow_.is_kept(object)) return;
    shadow_.keep_unseen(object);
    bytes_ += hs_shape_bytes(shadow_[object].shape);
    stack_.push_back(object);
  }

  ShadowHeap& shadow_;
  std::vector<ShadowIndex> stack_;
  uint64_t bytes_ = 0;
};

void forget_finalized_objects(const Checkpoint& checkpoint) {
  for (ThreadModel* thread : checkpoint.threads) {
    std::erase_if(thread->finalizable, [&](ShadowIndex object) {
      return checkpoint.shadow[object].finalizer == FinalizerState::kRun;
    });
  }
}

// The queue is empty, so an object that the roots lead to was never queued, and may not be while they do.
// A concurrent collector may still be about to queue it, unless full collections have just run.
void end_excuses_of_finalizers(Checkpoint& checkpoint, const GraphWalk& walk) {
  if (checkpoint.heap.has("concurrent") && checkpoint.reclaimed != Reclaim::kEverything) return;
  for (const ThreadModel* thread : checkpoint.threads) {
    for (const ShadowIndex object : thread->finalizable) {
      FinalizerState& state = checkpoint.shadow[object].finalizer;
      if (state == FinalizerState::kMayBeQueued && walk.has_reached(object))
        state = FinalizerState::kRegistered;
    }
  }
}

}  // namespace

void walk_ephemerons(Checkpoint& checkpoint, GraphWalk& walk) {
  std::vector<ThreadModel::Reference*> waiting;
  for (ThreadModel* thread : checkpoint.threads) {
    for (auto& ephemeron : thread->ephemerons) {
      if (ephemeron.key != 0) waiting.push_back(&ephemeron);
    }
  }
  const auto walks_value = [&](ThreadModel::Reference* ephemeron) {
    if (!walk.has_reached(ephemeron->key)) return false;
    hs_object* const value = checkpoint.heap.tables().ephemeron->get_value(
        checkpoint.inspector.access().thread(), ephemeron->token);
    if (still_holds(checkpoint, *ephemeron, value, ephemeron->value, "wrong-ephemeron", "An ephemeron")) {
      walk.start_from(value, ephemeron->value);
      walk.complete();
    }
    return true;
  };
  while (std::erase_if(waiting, walks_value) > 0) {
  }
}

void check_weak_references(Checkpoint& checkpoint, const GraphWalk& walk) {
  const HeapAccess& access = checkpoint.inspector.access();
  for (ThreadModel* thread : checkpoint.threads) {
    const std::string name = fmt::format("A weak reference of mutator-{}", thread->thread);
    for (auto& weak : thread->weak_references) {
      if (weak.key == 0 || !walk.has_reached(weak.key)) continue;
      hs_object* const found = checkpoint.heap.tables().weak->get(access.thread(), weak.token);
      if (still_holds(checkpoint, weak, found, weak.key, "wrong-weak", name) &&
          !access.same(found, walk.ref_of(weak.key))) {
        throw HeapFault{"wrong-weak",
                        fmt::format("{} yields an outdated copy of {}.", name,
                                    describe_object(checkpoint.shadow, weak.key)),
                        weak.key};
      }
      access.release(found);
    }
  }
}

// Where finalizers come first, a reference is cleared only once its key can never come back, so it needs no
// excuse. But a weak read may then have revived objects that were already queued, and nothing says which.
void excuse_unreachable_objects(Checkpoint& checkpoint, const GraphWalk& walk) {
  forget_finalized_objects(checkpoint);
  const bool finalizes_first = checkpoint.heap.has("finalizes-first");
  bool any_may_be_queued = false;
  for (ThreadModel* thread : checkpoint.threads) {
    if (std::exchange(thread->has_read_weakly, false) && finalizes_first) any_may_be_queued = true;
  }
  for (ThreadModel* thread : checkpoint.threads) {
    for (auto* references : {&thread->weak_references, &thread->ephemerons}) {
      for (ThreadModel::Reference& reference : *references) {
        if (reference.key != 0 && !walk.has_reached(reference.key) && !finalizes_first)
          reference.may_be_cleared = true;
      }
    }
    for (const ShadowIndex object : thread->finalizable) {
      if (any_may_be_queued || !walk.has_reached(object))
        checkpoint.shadow[object].finalizer = FinalizerState::kMayBeQueued;
    }
    for (auto& [owner, loader] : thread->loaders_by_owner) {
      if (any_may_be_queued || !walk.has_reached(owner)) loader.may_be_unloaded = true;
    }
  }
}

uint64_t keep_revivable_objects(Checkpoint& checkpoint) {
  RevivableMarker marker(checkpoint.shadow);
  for (ThreadModel* thread : checkpoint.threads) {
    for (auto* references : {&thread->weak_references, &thread->ephemerons}) {
      for (ThreadModel::Reference& reference : *references) {
        if (reference.seen_cleared) reference.key = reference.value = 0;
        marker.keep_all_from(reference.key);
        marker.keep_all_from(reference.value);
      }
    }
    for (const ShadowIndex object : thread->finalizable) marker.keep_all_from(object);
  }
  return marker.bytes();
}

void take_finalized_objects(Checkpoint& checkpoint, GraphWalk& walk) {
  const HeapAccess& access = checkpoint.inspector.access();
  CheckpointResult& result = checkpoint.result;
  while (result.finalized < checkpoint.most_finalized) {
    hs_object* const taken = checkpoint.heap.tables().finalizer->take(access.thread());
    if (taken == nullptr) {
      end_excuses_of_finalizers(checkpoint, walk);
      break;
    }
    const ShadowIndex object = checkpoint.inspector.run_finalizer(taken, /*is_reachability_known=*/true);
    walk.start_from(taken, object);
    result.revived_object = object;
    ++result.finalized;
  }
  if (result.finalized == 0) return;
  walk.complete();
  result.revived = access.duplicate(walk.ref_of(result.revived_object));
  forget_finalized_objects(checkpoint);
}

}  // namespace heapstress

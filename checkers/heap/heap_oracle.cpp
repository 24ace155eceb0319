// One checkpoint of the heap oracle:
//
// 1. Walk from the roots, then through ephemerons to a fixed point. What is reached now is strongly
// reachable.
// 2. Weak references to reached objects must hold them. For those of the rest, note that they may be cleared.
// 3. Keep the records of unreachable objects that may come back. All other records are free after this.
// 4. Check metadata and code, which must overlap nothing that the walk has seen.
// 5. If asked to, take objects from the finalizer queue, and walk on from them.
// 6. After collections that the checkpoint itself asked for, demand that garbage is gone.
//
// Where only step 1 has work to do, and the heap is large, a partial checkpoint is tried first.

#include "checkers/heap/heap_oracle.hpp"

#include <algorithm>

#include "checkers/heap/checks.hpp"
#include "checkers/heap/graph_walk.hpp"
#include "harness/base/machine.hpp"

namespace heapstress {
namespace {

// Returns the number of roots.
uint64_t walk_roots(const Checkpoint& checkpoint, GraphWalk& walk) {
  const HeapAccess& access = checkpoint.inspector.access();
  uint64_t roots = 0;
  for (const ThreadModel* thread : checkpoint.threads) {
    thread->for_each_root([&](const Root& root) {
      hs_object* const found = root.slot != nullptr
                                   ? access.duplicate(*root.slot)
                                   : checkpoint.heap.tables().code_cache->get_root(
                                         access.thread(), thread->blobs[root.number].token, root.detail);
      if (!checkpoint.inspector.is(found, root.object)) checkpoint.inspector.reject_root(root, found);
      walk.start_from(found, root.object);
      ++roots;
    });
  }
  walk.complete();
  return roots;
}

void check_identity_hashes(const Checkpoint& checkpoint, const GraphWalk& walk) {
  for (const ShadowIndex object : walk.totals().hashed) {
    uint32_t hash = 0;
    checkpoint.inspector.check_identity_hash(*checkpoint.heap.tables().hash, walk.ref_of(object), object,
                                             &hash);
  }
}

// The checks of these need to know exactly what is reachable, or where all objects lie.
bool has_only_roots(const ThreadModel* thread) {
  const auto is_in_use = [](const auto& entry) { return entry.token != 0; };
  const auto has_key = [](const ThreadModel::Reference& reference) { return reference.key != 0; };
  return std::ranges::none_of(thread->weak_references, has_key) &&
         std::ranges::none_of(thread->ephemerons, has_key) &&
         std::ranges::none_of(thread->blobs, is_in_use) && thread->finalizable.empty() &&
         thread->loaders_by_owner.empty() && thread->dead_loaders.empty();
}

class HeapOracle final : public Checker {
 public:
  HeapOracle(const RunFacts& facts, FindingSink sink) : facts_(facts), sink_(std::move(sink)) {}

  void on_checkpoint(Checkpoint& checkpoint) override {
    // Below this, the walk is about as quick as the sum.
    constexpr uint64_t kLeastWatchedBytes = 512 << 10;
    // So that records of garbage are freed.
    constexpr uint32_t kMostPartialInARow = 64;
    const bool watches = checkpoint.may_watch_objects &&
                         checkpoint.inspector.access().loads_need_no_thread() &&
                         held_bytes_ >= kLeastWatchedBytes && !checkpoint.shadow.has_hashes() &&
                         std::ranges::all_of(checkpoint.threads, has_only_roots);
    checkpoint.result.was_partial = watches && checkpoint.may_be_partial &&
                                    watched_.bytes >= kLeastWatchedBytes &&
                                    partial_in_a_row_ < kMostPartialInARow && passes_partially(checkpoint);
    partial_in_a_row_ = checkpoint.result.was_partial ? partial_in_a_row_ + 1 : 0;
    if (!checkpoint.result.was_partial) check_whole(checkpoint, watches);
    held_bytes_ = checkpoint.result.held_bytes;
  }

  void finish(Counts& /*counts*/) override {
    if (const auto finding = check_heap_limit_was_kept(facts_)) sink_(*finding);
  }

 private:
  bool passes_partially(Checkpoint& checkpoint) try {
    // Summing a word takes about this much less time than walking it.
    constexpr uint64_t kSummedWordsForOneWalked = 8;
    const ReadGuard guard;
    if (!watched_.are_unchanged(checkpoint, guard, claims_.front().unwatched)) return false;
    const uint64_t summed_bytes = watched_.bytes;
    GraphWalk walk(checkpoint, claims_, &watched_, &guard);
    const uint64_t roots = walk_roots(checkpoint, walk);
    checkpoint.shadow.keep_all_watched();
    checkpoint.result.held_bytes = summed_bytes + walk.totals().bytes;
    checkpoint.scratch_bytes += walk.scratch_bytes();
    checkpoint.visited_objects = walk.totals().objects;
    checkpoint.visited_words = (summed_bytes / kSummedWordsForOneWalked + walk.totals().bytes) / 8 + roots;
    return true;
  } catch (const HeapFault&) {
    checkpoint.shadow.give_up_walk();
    return false;
  }

  void check_whole(Checkpoint& checkpoint, bool watches) {
    watched_.forget(checkpoint.threads);
    GraphWalk walk(checkpoint, claims_, watches ? &watched_ : nullptr);
    const uint64_t roots = walk_roots(checkpoint, walk);
    walk_ephemerons(checkpoint, walk);
    check_weak_references(checkpoint, walk);
    excuse_unreachable_objects(checkpoint, walk);
    checkpoint.result.held_bytes = walk.totals().bytes + keep_revivable_objects(checkpoint);
    const uint64_t native_blocks = check_native_memory(checkpoint, walk, claims_.front().unwatched);
    if (checkpoint.most_finalized > 0) take_finalized_objects(checkpoint, walk);
    check_identity_hashes(checkpoint, walk);

    if (checkpoint.reclaimed == Reclaim::kEverything) {
      if (checkpoint.result.finalized == 0 && !checkpoint.heap.has("conservative")) {
        check_garbage_is_gone(checkpoint, walk);
      }
    } else if (checkpoint.reclaimed != Reclaim::kNothing) {
      check_weak_references_are_cleared(checkpoint, walk);
    }
    checkpoint.scratch_bytes += walk.scratch_bytes();
    checkpoint.visited_objects = walk.totals().objects;
    checkpoint.visited_words = checkpoint.result.held_bytes / 8 + roots + 16 * native_blocks;
  }

  const RunFacts& facts_;
  const FindingSink sink_;
  std::vector<GraphWalk::Claims> claims_{std::max<size_t>(2, usable_cores())};
  WatchedObjects watched_;
  uint64_t held_bytes_ = 0;
  uint32_t partial_in_a_row_ = 0;
};

}  // namespace

std::unique_ptr<Checker> make_heap_oracle(const RunFacts& facts, FindingSink sink) {
  return std::make_unique<HeapOracle>(facts, std::move(sink));
}

}  // namespace heapstress

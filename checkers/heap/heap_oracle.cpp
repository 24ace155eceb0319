// One checkpoint of the heap oracle:
//
// 1. Walk from the roots, then through ephemerons to a fixed point. What is reached now is strongly
// reachable.
// 2. Weak references to reached objects must hold them. For those of the rest, note that they may be cleared.
// 3. Keep the records of unreachable objects that may come back. All other records are free after this.
// 4. Check metadata and code, which must overlap nothing that the walk has seen.
// 5. If asked to, take objects from the finalizer queue, and walk on from them.
// 6. After collections that the checkpoint itself asked for, demand that garbage is gone.

#include "checkers/heap/heap_oracle.hpp"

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

class HeapOracle final : public Checker {
 public:
  HeapOracle(const RunFacts& facts, FindingSink sink) : facts_(facts), sink_(std::move(sink)) {}

  void on_checkpoint(Checkpoint& checkpoint) override {
    addresses_.front().clear();
    GraphWalk walk(checkpoint, addresses_);
    const uint64_t roots = walk_roots(checkpoint, walk);
    walk_ephemerons(checkpoint, walk);
    check_weak_references(checkpoint, walk);
    excuse_unreachable_objects(checkpoint, walk);
    checkpoint.result.held_bytes = walk.totals().bytes + keep_revivable_objects(checkpoint);
    const uint64_t native_blocks = check_native_memory(checkpoint, walk, addresses_.front());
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

  void finish(Counts& /*counts*/) override {
    if (const auto finding = check_heap_limit_was_kept(facts_)) sink_(*finding);
  }

 private:
  const RunFacts& facts_;
  const FindingSink sink_;
  std::vector<AddressMap> addresses_{2 * size_t{usable_cores()}};
};

}  // namespace

std::unique_ptr<Checker> make_heap_oracle(const RunFacts& facts, FindingSink sink) {
  return std::make_unique<HeapOracle>(facts, std::move(sink));
}

}  // namespace heapstress

// Walks the shadow graph and the real heap in step.
//
// The shadow leads: each edge says which object a real reference must be, and that is checked before the
// reference is followed. The first visit to an object notes where it was seen, and checks its payload and
// that it overlaps no other. A later visit must find it at the same place.
//
// Large graphs are walked in rounds. Each task goes depth first for a bounded time and hands back what is
// left of its stack, which the next round shares out. No task waits for another, so any number of threads
// will do.
//
// A walk also chooses the objects to watch, and a partial one stops at them; see watched_objects.hpp.
#pragma once

#include <span>
#include <vector>

#include "checkers/heap/watched_objects.hpp"

namespace heapstress {

class GraphWalk {
 public:
  struct Totals {
    uint64_t objects = 0, bytes = 0, large_objects = 0;
    std::vector<ShadowIndex> hashed;
  };

  // The words of the objects that one task of a round has visited.
  struct Claims {
    AddressMap unwatched, watched;
  };

  // After complete(), the first of `claims` has all that is not watched. Without `watched`, nothing is. With
  // a guard, the walk is partial: it throws a HeapFault for memory that cannot be read, too.
  GraphWalk(Checkpoint& checkpoint, std::span<Claims> claims, WatchedObjects* watched,
            const ReadGuard* guard = nullptr);
  ~GraphWalk();
  GraphWalk(const GraphWalk&) = delete;
  GraphWalk& operator=(const GraphWalk&) = delete;

  // Takes over `ref`, which the caller has found to be `object`.
  void start_from(hs_ref ref, ShadowIndex object);
  // Visits all that the starting points lead to. Throws a HeapFault.
  void complete();

  // Not for a partial walk.
  bool has_reached(ShadowIndex object) const { return is_of_this_walk(shadow_[object].read_sighting()); }
  hs_ref ref_of(ShadowIndex reached_object) const;
  const Totals& totals() const { return totals_; }
  uint64_t scratch_bytes() const;

 private:
  // Slot `slot` of `holder` held `ref`, which must be `object`. Or, if `object` is kRestOfArray: `ref` is
  // `holder`, whose slots from `slot` on are still to be read. Or, if it is kLooseSlots: a run of
  // loose_slots_ from number `slot` on is still to be read.
  struct Edge {
    Edge(hs_ref found, ShadowIndex expected, ShadowIndex from, uint32_t from_slot)
        : ref(found), object(expected), holder(from), slot(from_slot) {}

    hs_ref ref;
    ShadowIndex object, holder;
    uint32_t slot;
  };
  static constexpr ShadowIndex kRestOfArray = 1, kLooseSlots = 2;

  struct Task {
    std::vector<Edge> stack;
    Totals totals;
    Claims* claims = nullptr;
    bool racing = false;
    // Of the objects that it has begun to watch.
    uint64_t watched_bytes = 0, digest = 0;
    std::vector<LooseSlot> loose_slots;
  };

  bool is_of_this_walk(Sighting sighting) const {
    return sighting.walks_before(walk_) == 0 && sighting.place() >= Sighting::kFirstSeen;
  }
  hs_ref ref_at(Sighting sighting) const;

  void run_round();
  void run_guarded(Task& task, uint64_t most_edges);
  void run(Task& task, uint64_t most_edges);
  [[gnu::always_inline]] inline void follow(Task& task, const Edge& edge);
  [[gnu::always_inline]] inline Sighting next_sighting(Sighting earlier, hs_ref ref,
                                                       ShadowIndex object) const;
  [[gnu::always_inline]] inline void visit(Task& task, hs_ref ref, ShadowIndex object, Sighting sighting);
  [[gnu::always_inline]] inline void scan(Task& task, hs_ref ref, ShadowIndex holder, uint32_t first_slot);
  [[gnu::always_inline]] inline void push_edge(Task& task, hs_ref ref, ShadowIndex holder, uint32_t slot);
  [[gnu::noinline]] bool scan_by_count(Task& task, hs_ref ref, ShadowIndex holder);
  void scan_loose_slots(Task& task, size_t first);
  [[gnu::noinline]] void check_is_same_copy(Edge edge, Sighting sighting) const;
  [[noreturn, gnu::noinline]] void reject_move(ShadowIndex object) const;
  [[noreturn, gnu::noinline]] void reject_overlap(hs_ref ref, ShadowIndex object) const;
  [[gnu::noinline]] void check_contended_slot(ShadowIndex holder, uint32_t slot, hs_ref found) const;
  void absorb(Task& task);
  void merge_addresses();

  const ObjectInspector& inspector_;
  const HeapAccess& access_;
  ShadowHeap& shadow_;
  const ShadowRecords records_;
  const std::span<Claims> claims_;
  WatchedObjects* const watched_;
  const ReadGuard* const guard_;
  const uint32_t walk_;
  const uint64_t large_object_bytes_;
  const bool objects_stay_put_, may_run_in_parallel_, follows_collection_;

  std::vector<Edge> pending_;
  std::vector<LooseSlot> loose_slots_;  // those that a partial walk starts from
  std::vector<hs_ref> handles_;
  Totals totals_;
  size_t deepest_stack_ = 0;
};

}  // namespace heapstress

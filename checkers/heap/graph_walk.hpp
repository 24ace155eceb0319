// Walks the shadow graph and the real heap in step.
//
// The shadow leads: each edge says which object a real reference must be, and that is checked before the
// reference is followed. The first visit to an object notes where it was seen, and checks its payload and
// that it overlaps no other. A later visit must find it at the same place.
//
// Large graphs are walked in rounds. Each task goes depth first for a bounded time and hands back what is
// left of its stack, which the next round shares out. No task waits for another, so any number of threads
// will do.
#pragma once

#include <span>
#include <vector>

#include "checkers/heap/address_map.hpp"
#include "harness/run/checkpoint.hpp"

namespace heapstress {

class GraphWalk {
 public:
  struct Totals {
    uint64_t objects = 0, bytes = 0, large_objects = 0;
    std::vector<ShadowIndex> hashed;
  };

  // There is one address map for each task of a round. After complete(), the first has every claim.
  GraphWalk(Checkpoint& checkpoint, std::span<AddressMap> addresses);
  ~GraphWalk();
  GraphWalk(const GraphWalk&) = delete;
  GraphWalk& operator=(const GraphWalk&) = delete;

  // Takes over `ref`, which the caller has found to be `object`.
  void start_from(hs_ref ref, ShadowIndex object);
  // Visits all that the starting points lead to. Throws a HeapFault.
  void complete();

  bool has_reached(ShadowIndex object) const {
    return __atomic_load_n(&shadow_[object].sighting, __ATOMIC_RELAXED) >> kPlaceBits == walk_tag_;
  }
  hs_ref ref_of(ShadowIndex reached_object) const;
  const Totals& totals() const { return totals_; }
  uint64_t scratch_bytes() const;

 private:
  // A sighting is the walk's tag above an address, or above an index into handles_.
  static constexpr uint32_t kPlaceBits = 48;

  // Slot `slot` of `holder` held `ref`, which must be `object`. Or, if `object` is kRestOfArray: `ref` is
  // `holder`, whose slots from `slot` on are still to be read.
  struct Edge {
    Edge(hs_ref found, ShadowIndex expected, ShadowIndex from, uint32_t from_slot)
        : ref(found), object(expected), holder(from), slot(from_slot) {}

    hs_ref ref;
    ShadowIndex object, holder;
    uint32_t slot;
  };
  static constexpr ShadowIndex kRestOfArray = 1;

  struct Task {
    std::vector<Edge> stack;
    Totals totals;
    AddressMap* addresses = nullptr;
    bool racing = false;
  };

  void run_round();
  void run(Task& task, uint64_t most_edges);
  [[gnu::always_inline]] inline bool note_sighting(const Task& task, hs_ref ref, ShadowIndex object);
  [[gnu::always_inline]] inline void visit(Task& task, hs_ref ref, ShadowIndex object);
  [[gnu::always_inline]] inline void scan(Task& task, hs_ref ref, ShadowIndex holder, uint32_t first_slot);
  [[gnu::noinline]] void check_is_same_copy(const Edge& edge) const;
  [[noreturn, gnu::noinline]] void reject_move(ShadowIndex object) const;
  [[noreturn, gnu::noinline]] void reject_overlap(hs_ref ref, ShadowIndex object) const;
  [[gnu::noinline]] void check_contended_slot(ShadowIndex holder, uint32_t slot, hs_ref found) const;
  void absorb(Task& task);
  void merge_addresses();

  const ObjectInspector& inspector_;
  const HeapAccess& access_;
  ShadowHeap& shadow_;
  const std::span<AddressMap> addresses_;
  const uint64_t walk_tag_;
  const uint64_t large_object_bytes_;
  const bool objects_stay_put_, may_run_in_parallel_;

  std::vector<Edge> pending_;
  std::vector<hs_ref> handles_;
  Totals totals_;
  size_t deepest_stack_ = 0;
};

}  // namespace heapstress

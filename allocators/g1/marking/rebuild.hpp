#pragma once

#include "allocators/g1/heap/heap.hpp"
#include "allocators/kit/tracing/gang.hpp"

namespace heapstress::g1 {

/// Fills the remembered sets that remark has started, by scanning what was live in the old generation then.
/// Later stores reach those sets through refinement, and later promotions through the pauses that make them.
/// The same pass poisons dead objects if asked to.
class Rebuild {
 public:
  explicit Rebuild(Heap& heap) : heap_(heap) {}

  /// In the remark pause.
  void begin();
  bool is_done() const { return next_ >= pieces_.size(); }
  void run_slice(kit::Gang& gang, size_t budget_slots);

 private:
  static constexpr size_t kPieceBytes = 32 << 10;

  void scan_piece(Address start);
  void poison_dead_objects(const Region& region, Address from, Address limit);

  Heap& heap_;
  std::vector<Address> pieces_;
  size_t next_ = 0;
  bool has_sets_to_fill_ = false;
};

}  // namespace heapstress::g1

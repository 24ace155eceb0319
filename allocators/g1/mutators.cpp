#include "allocators/g1/mutators.hpp"

#include <algorithm>

namespace heapstress::g1 {

void Mutators::attach(Mutator& mutator) {
  hs_fast_paths& paths = mutator.fast_paths;
  paths.store_path = store_path();
  paths.load_path = HS_LOAD_PLAIN;
  paths.dirty_card = kit::CardTable::kDirty;
  paths.young_card = kit::CardTable::kYoung;
  paths.card_base = heap_.cards.biased_base();
  paths.card_shift = kit::kCardShift;
  paths.region_shift = heap_.regions.shift();

  const std::lock_guard lock(mutex_);
  mutators_.insert(std::ranges::upper_bound(mutators_, mutator.index, {}, &Mutator::index), &mutator);
  count_ = mutators_.size();
}

void Mutators::detach(Mutator& mutator) {
  mutator.tlab.retire();
  mutator.barriers.flush_cards();
  mutator.barriers.flush_overwritten();

  const std::lock_guard lock(mutex_);
  std::erase(mutators_, &mutator);
  count_ = mutators_.size();
}

void Mutators::retire_tlabs() {
  assert(kit::world_is_stopped());
  for (Mutator* mutator : mutators_) mutator->tlab.retire();
}

void Mutators::flush_cards() {
  assert(kit::world_is_stopped());
  for (Mutator* mutator : mutators_) mutator->barriers.flush_cards();
}

void Mutators::flush_overwritten() {
  assert(kit::world_is_stopped());
  for (Mutator* mutator : mutators_) mutator->barriers.flush_overwritten();
}

void Mutators::update_store_paths() {
  assert(kit::world_is_stopped());
  for (Mutator* mutator : mutators_) mutator->fast_paths.store_path = store_path();
}

}  // namespace heapstress::g1

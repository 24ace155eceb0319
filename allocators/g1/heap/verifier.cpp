#include "allocators/g1/heap/heap.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>

#include "allocators/kit/tracing/gc_word.hpp"
#include "allocators/kit/tracing/task.hpp"

namespace heapstress::g1 {
namespace {

/// Both return what is wrong, or null.
const char* check_target(Heap& heap, hs_ref target) {
  if (!heap.regions.contains(target)) return "is outside the heap";
  const Region& region = heap.regions.containing(target);
  if (kit::address_of(target) >= region.top()) return "is in free memory";
  if (kit::GcWord::load(target).is_forwarded()) return "is still forwarded";
  if (!region.is_humongous() && kit::end_of(target) > region.top()) return "overruns its region";
  return heap.is_known_dead(region, target) ? "was left unmarked" : nullptr;
}

const char* check_remembered(Heap& heap, const hs_ref* slot) {
  if (!heap.regions.contains(slot) || heap.regions.in_same_region(slot, *slot)) return nullptr;
  const Card card = heap.cards.card_of(slot);
  if (heap.regions.containing(slot).is_young() || heap.cards.get(card) == kit::CardTable::kDirty)
    return nullptr;
  const Region& region = heap.regions.containing(*slot);
  if (region.is_young()) return "is young, but the card is not dirty";
  const bool is_missing = region.remembered_set_is_complete && !region.remembered_set->contains(card);
  return is_missing ? "does not remember the card" : nullptr;
}

}  // namespace

void verify_heap(Heap& heap, kit::RootSet& roots, const char* when) {
  std::vector<hs_ref> unscanned;
  hs_ref holder = nullptr;
  const auto check = [&](hs_ref* slot) {
    const char* problem = check_target(heap, *slot);
    if (problem == nullptr) problem = check_remembered(heap, slot);
    if (problem != nullptr) {
      fmt::print(stderr, "G1 verification failed {}: the target {:#x} of slot {:#x} in {} {}\n", when,
                 kit::address_of(*slot), kit::address_of(slot),
                 holder == nullptr ? "the roots" : fmt::format("object {:#x}", kit::address_of(holder)),
                 problem);
      std::abort();
    }
    if (heap.scratch_marks.mark(*slot)) unscanned.push_back(*slot);
  };

  roots.claim_all(check);
  while (!unscanned.empty()) {
    holder = unscanned.back();
    unscanned.pop_back();
    for (hs_ref& slot : kit::slots_of(holder)) {
      if (slot != nullptr) check(&slot);
    }
  }
  for (const Region& region : heap.regions.all()) heap.scratch_marks.clear(region.bottom, region.top());
}

}  // namespace heapstress::g1

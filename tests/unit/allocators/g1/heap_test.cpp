#include "allocators/g1/evacuation/evacuator.hpp"
#include "allocators/g1/heap/eden.hpp"
#include "allocators/g1/marking/mark_stack.hpp"
#include "allocators/g1/remset/refinement.hpp"
#include "tests/unit/allocators/g1/sample_settings.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::g1 {
namespace {

struct SampleHeap {
  hs_ref object_in_new_region(RegionType type, uint32_t slots) {
    const hs_shape shape = hs_make_shape(slots, 0);
    const size_t bytes = hs_shape_bytes(shape);
    const Range range = heap.regions.allocate_in(*heap.take_region(type), bytes, bytes);
    heap.starts.record(range.start, range.end);
    kit::object_at(range.start)->shape = shape;
    return kit::object_at(range.start);
  }

  Heap heap{sample_settings(), [](const Region&, RegionType) {}};
};

}  // namespace

TEST_CASE_METHOD(SampleHeap, "a humongous object takes the lowest run of free regions that holds it") {
  const kit::StoppedWorld stopped;
  for (int count = 0; count < 6; ++count) heap.take_region(RegionType::kOld);
  for (const size_t index : {1, 3, 4}) heap.free_region(heap.regions[index]);
  CHECK(heap.take_region(RegionType::kEden)->index == 99);

  CHECK(heap.take_humongous(kRegionBytes + 8).start == heap.regions[3].bottom);
  CHECK(heap.regions[4].used_bytes() == 8);
  CHECK_FALSE(heap.take_humongous(94 * kRegionBytes));
  CHECK(heap.take_humongous(93 * kRegionBytes).start == heap.regions[6].bottom);
  CHECK(heap.regions.count(RegionType::kFree) == 1);
  CHECK(heap.regions.used_bytes() == 94 * kRegionBytes + 8);
}

TEST_CASE_METHOD(SampleHeap, "eden ends at its target, or earlier to leave room for survivors") {
  const kit::StoppedWorld stopped;
  Eden eden(heap);
  const auto regions_until_full = [&](uint32_t target, uint32_t copy_reserve) {
    eden.set_limits(target, copy_reserve);
    while (eden.allocate(1000, kRegionBytes / 3)) {
    }
    return eden.take_regions().size();
  };
  CHECK(regions_until_full(10, 5) == 10);
  CHECK(regions_until_full(60, 70) == 20);
  CHECK_FALSE(eden.allocate_humongous(kRegionBytes, Eden::Urgency::kNormal));
  CHECK(eden.allocate_humongous(kRegionBytes, Eden::Urgency::kAfterPause));
}

TEST_CASE_METHOD(SampleHeap, "copies that lose their race never draw a buffer into the region below") {
  const kit::StoppedWorld stopped;
  CopyRegions survivors(heap, RegionType::kSurvivor, 2, nullptr);
  kit::CopyBuffer buffer(survivors);
  const Address bottom = buffer.allocate(16);
  buffer.undo(bottom, 16);
  constexpr size_t kLargeBytes = 4096;
  // Other workers fill the rest of that region, and most of the next, which lies below it.
  survivors.allocate(16, kRegionBytes);
  survivors.allocate(16, kRegionBytes - kLargeBytes);
  const Address large = buffer.allocate(kLargeBytes);
  REQUIRE(large + kLargeBytes == bottom);
  buffer.undo(large, kLargeBytes);
  CHECK(buffer.allocate(16) == bottom);
}

TEST_CASE_METHOD(SampleHeap, "pins may hold up only a quarter of the regions") {
  std::vector<Region*> regions(26);
  for (Region*& region : regions) region = heap.take_region(RegionType::kOld);
  for (size_t index = 0; index < 25; ++index) REQUIRE(heap.regions.pin(*regions[index]));
  CHECK_FALSE(heap.regions.pin(*regions[25]));
  CHECK(heap.regions.pin(*regions[0]));
  heap.regions.unpin(*regions[1]);
  CHECK(heap.regions.pin(*regions[25]));
}

TEST_CASE_METHOD(SampleHeap,
                 "refinement remembers cards of old targets, and keeps those of young ones dirty") {
  hs_ref holder = object_in_new_region(RegionType::kOld, 1000);
  hs_ref old_target = object_in_new_region(RegionType::kOld, 0);
  heap.start_tracking(heap.regions.containing(old_target), true);
  const RememberedSet& set = *heap.regions.containing(old_target).remembered_set;
  const auto store_and_refine = [&](uint32_t slot, hs_ref target) {
    hs_slots(holder)[slot] = target;
    const Card card = heap.cards.card_of(hs_slots(holder) + slot);
    REQUIRE(heap.dirty(card));
    CardBuffer buffer{card};
    heap.unrefined_cards.add(buffer);
    refine_one_buffer(heap);
    return card;
  };

  const Card old_card = store_and_refine(200, old_target);
  CHECK(set.contains(old_card));
  CHECK(heap.cards.get(old_card) == kit::CardTable::kClean);

  const Card young_card = store_and_refine(999, object_in_new_region(RegionType::kEden, 0));
  CHECK(heap.cards.get(young_card) == kit::CardTable::kDirty);
  CHECK(heap.young_cards.take() == CardBuffer{young_card});

  Region& region = heap.regions.containing(holder);
  region.marked_top = region.top();  // the holder is now known to be dead
  CHECK_FALSE(set.contains(store_and_refine(500, old_target)));
}

TEST_CASE_METHOD(SampleHeap, "a mark stack that overflows gives every object back once") {
  MarkStack stack(heap.regions.start(), heap.regions.bytes(), heap.situations);
  stack.reset(4);
  std::multiset<hs_ref> pushed, popped;
  const auto pop_some = [&] {
    std::array<Grey, 3> entries;
    for (const Grey& grey : std::span(entries).first(stack.pop(entries, 1))) popped.insert(grey.object());
  };
  for (size_t count = 0; count < 1000; ++count) {
    const Grey grey(kit::object_at(heap.regions.start() + count * 7919 % 1000 * 4096));
    stack.push({&grey, 1});
    pushed.insert(grey.object());
    if (count % 10 == 9) pop_some(), pop_some();
  }
  while (stack.size() > 0) pop_some();
  CHECK(popped == pushed);
  CHECK(heap.situations.count(static_cast<size_t>(Situation::kMarkStackOverflow)) > 0);
}

}  // namespace heapstress::g1

#include "harness/shadow/shadow_heap.hpp"

#include <algorithm>
#include <set>

#include "harness/base/units.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("kept records stay intact, dropped ones stop being found, and no id returns") {
  Random random(GENERATE(1, 2, 3));
  ShadowHeap shadow(16 * kMiB, 1);
  ShadowHeap::Cursors cursors;
  std::set<uint64_t> every_id;
  std::vector<uint64_t> kept;
  uint32_t mistakes = 0;

  for (uint32_t epoch = 0; epoch < 30; ++epoch) {
    for (uint32_t count = 0; count < 1000; ++count) {
      const uint32_t slots = random.one_in(100) ? random.below(9000) : random.below(12);
      const ShadowIndex index = shadow.allocate(cursors, hs_make_shape(slots, 1), 0);
      ShadowIndex* const first = shadow[index].slots();
      mistakes += slots - std::count(first, first + slots, 0);
      std::fill_n(first, slots, index);
      mistakes += every_id.insert(shadow.id_of(index)).second ? 0 : 1;
      kept.push_back(shadow.id_of(index));
    }
    std::vector<uint64_t> dropped;
    std::erase_if(kept, [&](uint64_t id) {
      const ShadowIndex index = shadow.find(id);
      REQUIRE(index != 0);
      const ShadowObject& record = shadow[index];
      mistakes +=
          record.edge_count() - std::count(record.slots(), record.slots() + record.edge_count(), index);
      const bool keeps = random.one_in(3);
      keeps ? shadow.keep_unseen(index) : dropped.push_back(id);
      return !keeps;
    });
    shadow.end_epoch();
    for (const uint64_t id : dropped) mistakes += shadow.find(id) != 0 ? 1 : 0;
  }
  CHECK(mistakes == 0);
}

TEST_CASE("garbage records are reused, so a long run takes no more room than a short one") {
  ShadowHeap shadow(16 * kMiB, 1);
  ShadowHeap::Cursors cursors;
  std::vector<ShadowIndex> highest(20);
  for (ShadowIndex& in_epoch : highest) {
    for (uint32_t count = 0; count < 5000; ++count) {
      in_epoch = std::max(in_epoch, shadow.allocate(cursors, hs_make_shape(count % 7, 1), 0));
    }
    shadow.end_epoch();
  }
  CHECK(highest.back() <= highest.front());
}

}  // namespace heapstress

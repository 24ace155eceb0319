#include <set>

#include "allocators/kit/tracing/gc_word.hpp"
#include "allocators/kit/tracing/mark_bitmap.hpp"
#include "allocators/kit/tracing/object_starts.hpp"
#include "harness/base/random.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::kit {
namespace {

// The side tables never read the heap, so it need not exist.
constexpr Address kHeapStart = Address{1} << 40;
constexpr size_t kHeapBytes = 128 << 10;

}  // namespace

TEST_CASE("dirty runs are exactly the dirty cards of a range, and are never split") {
  constexpr Card kCards = kHeapBytes / kCardBytes;
  Random random(1);
  for (uint32_t trial = 0; trial < 300; ++trial) {
    CardTable cards(kHeapStart, kHeapBytes);
    const Card first = random.below(kCards), limit = first + random.below(kCards - first + 1);
    std::vector<Card> expected, found;
    for (Card card = 0; card < kCards; ++card) {
      if (random.below(10) >= trial % 11) continue;
      cards.set(card, CardTable::kDirty);
      if (first <= card && card < limit) expected.push_back(card);
    }
    cards.for_each_dirty_run(first, limit, [&](Card run, Card run_limit) {
      CHECK((found.empty() || found.back() + 1 < run));
      while (run < run_limit) found.push_back(run++);
    });
    REQUIRE(found == expected);
  }
}

TEST_CASE("the inline barrier's biased base finds the same card as the table") {
  CardTable cards(kHeapStart, kHeapBytes);
  const Address slot = kHeapStart + 7 * kCardBytes + 504;
  *reinterpret_cast<uint8_t*>(cards.biased_base() + (slot >> kCardShift)) = CardTable::kDirty;
  CHECK(cards.card_of(slot) == 7);
  CHECK(cards.get(7) == CardTable::kDirty);
}

TEST_CASE("a bitmap visits the marked objects of a range in order") {
  Random random(2);
  const auto some_address = [&] {
    return kHeapStart + random.below(kHeapBytes / kMinObjectBytes) * kMinObjectBytes;
  };
  MarkBitmap bitmap(kHeapStart, kHeapBytes);
  std::set<Address> marked;
  for (int trial = 0; trial < 300; ++trial) {
    const Address object = some_address();
    REQUIRE(bitmap.mark(object_at(object)) == marked.insert(object).second);
    const auto [from, limit] = std::minmax({some_address(), object + trial % 2 * kWordBytes});
    std::vector<Address> found;
    bitmap.for_each_marked(from, limit, [&](hs_ref visited) { found.push_back(address_of(visited)); });
    REQUIRE(found == std::vector(marked.lower_bound(from), marked.lower_bound(limit)));
  }
  bitmap.clear(kHeapStart, *marked.rbegin() + kWordBytes);
  CHECK(bitmap.next_marked(kHeapStart, kHeapStart + kHeapBytes) == kHeapStart + kHeapBytes);
}

TEST_CASE("each card leads to the object that covers its first word") {
  Random random(3);
  ObjectStarts starts(kHeapStart, kHeapBytes);
  std::set<Address> objects;
  for (Address start = kHeapStart, end; start < kHeapStart + kHeapBytes; start = end) {
    end = std::min(start + kMinObjectBytes + random.skewed(400) * kWordBytes, kHeapStart + kHeapBytes);
    starts.record(start, end);
    objects.insert(start);
  }
  for (Address card = kHeapStart; card < kHeapStart + kHeapBytes; card += kCardBytes) {
    REQUIRE(address_of(starts.object_covering(card)) == *std::prev(objects.upper_bound(card)));
  }
}

TEST_CASE("the fields of a gc word leave each other alone at their limits") {
  const Address last_word = kHeapStart + GcWord::kMaxHeapBytes - kWordBytes;
  GcWord word = GcWord(0).with_hash(0xffffff).with_destination(kHeapStart, last_word);
  for (unsigned pause = 0; pause <= GcWord::kMaxAge; ++pause) word = word.older();
  CHECK(word.age() == GcWord::kMaxAge);
  CHECK(word.hash() == 0xffffff);
  CHECK(address_of(word.destination(kHeapStart)) == last_word);
  CHECK_FALSE(word.is_forwarded());

  hs_object object{}, copy{};
  CHECK(word.with_failed_copy().is_forwarded());
  CHECK(word.with_failed_copy().forwardee(&object) == &object);
  CHECK(word.with_failed_copy().without_failed_copy().bits() == word.bits());
  CHECK(GcWord::copied_to(&copy).forwardee(&object) == &copy);
}

}  // namespace heapstress::kit

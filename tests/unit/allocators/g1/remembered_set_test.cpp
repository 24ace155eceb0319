#include "allocators/g1/remset/remembered_set.hpp"

#include <set>

#include "allocators/kit/tracing/gang.hpp"
#include "harness/base/random.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::g1 {
namespace {

std::set<Card> cards_in(const RememberedSet& set) {
  std::set<Card> cards;
  set.for_each_run([&](Card first, uint32_t count) {
    while (count-- > 0) cards.insert(first++);
  });
  return cards;
}

}  // namespace

TEST_CASE("a set is exact until its bitmaps run out, and then takes in a whole region") {
  using Added = RememberedSet::Added;
  RememberedSet set({.regions = 200, .card_bits = 7, .sparse_cards = 2, .fine_tables = 1});
  const std::set<Card> precise{0, 63, 64, 127, 199 * 128, 199 * 128 + 127};
  for (const Card card : precise) CHECK(set.add(card) == Added::kPrecisely);
  CHECK(set.add(199 * 128) == Added::kPrecisely);
  CHECK(cards_in(set) == precise);
  CHECK(set.card_count() == precise.size());

  CHECK(set.add(199 * 128 + 5) == Added::kByCoarsening);
  CHECK(cards_in(set).size() == 4 + 128);
  CHECK(set.contains(199 * 128 + 99));
  CHECK_FALSE(set.contains(198 * 128 + 127));
}

TEST_CASE("no layout loses a card, whoever adds it") {
  const unsigned card_bits = GENERATE(7, 11, 16);
  const uint32_t sparse_cards = GENERATE(0, 4, 100), fine_tables = GENERATE(2, 100);
  constexpr uint32_t kRegions = 70;
  RememberedSet set({kRegions, card_bits, sparse_cards, fine_tables});
  Random random(card_bits + sparse_cards);
  std::vector<Card> cards(1000);
  for (Card& card : cards)
    card = random.skewed(kRegions - 1) << card_bits | random.skewed((1 << card_bits) - 1);

  kit::Gang(3, "test", nullptr).for_each_index(cards.size(), [&](unsigned, size_t index) {
    set.add(cards[index]);
  });

  std::vector<bool> listed(kRegions << card_bits);
  size_t listed_count = 0;
  set.for_each_run([&](Card first, uint32_t count) {
    std::fill_n(listed.begin() + first, count, true);
    listed_count += count;
  });
  CHECK(std::ranges::all_of(cards, [&](Card card) { return set.contains(card) && listed[card]; }));
  CHECK(set.card_count() >= listed_count);
  if (fine_tables >= kRegions) CHECK(listed_count == std::set(cards.begin(), cards.end()).size());
}

}  // namespace heapstress::g1

#include "allocators/g1/remset/remembered_set.hpp"

#include <algorithm>

namespace heapstress::g1 {

RememberedSet::RememberedSet(const Layout& layout)
    : layout_(layout),
      pages_(std::make_unique<std::atomic<Word*>[]>(kit::divide_up(layout.regions, kPageEntries))) {
  layout_.sparse_cards =
      std::min({layout.sparse_cards, kMaxSparseCards, (64 - kCardsShift) / layout.card_bits});
}

template <typename Visit>
void RememberedSet::for_each_entry(Visit visit) const {
  for (uint32_t first = 0; first < layout_.regions; first += kPageEntries) {
    const Word* page = pages_[first / kPageEntries].load();
    if (page == nullptr) continue;
    for (uint32_t index = 0; index < kPageEntries; ++index) visit(first + index, page[index].load());
  }
}

RememberedSet::~RememberedSet() {
  for_each_entry([](uint32_t, uint64_t entry) {
    if (is_fine(entry)) delete[] bitmap_of(entry);
  });
  for (size_t page = 0; page < kit::divide_up(layout_.regions, kPageEntries); ++page)
    delete[] pages_[page].load();
}

RememberedSet::Word& RememberedSet::word_of(uint32_t source) {
  std::atomic<Word*>& cell = pages_[source / kPageEntries];
  Word* page = cell.load();
  if (page == nullptr) {
    auto fresh = std::make_unique<Word[]>(kPageEntries);
    if (cell.compare_exchange_strong(page, fresh.get())) page = fresh.release();
  }
  return page[source % kPageEntries];
}

uint64_t RememberedSet::widened(uint64_t sparse_entry, uint32_t offset) const {
  const unsigned count = sparse_count(sparse_entry);
  if (count < layout_.sparse_cards) {
    const uint64_t card = uint64_t{offset} << (kCardsShift + count * layout_.card_bits);
    return (sparse_entry | kSparseTag | card) + (1U << kCountShift);
  }
  if (fine_tables_.load(std::memory_order_relaxed) >= layout_.fine_tables) return kCoarse;

  Word* bitmap = new Word[kit::divide_up(cards_per_region(), 64)]();
  const auto set = [&](uint32_t card) { bitmap[card / 64] |= uint64_t{1} << card % 64; };
  for (unsigned position = 0; position < count; ++position) set(sparse_card(sparse_entry, position));
  set(offset);
  return kit::address_of(bitmap);
}

RememberedSet::Added RememberedSet::insert(uint32_t source, uint32_t offset) {
  Word& word = word_of(source);
  uint64_t entry = word.load();
  while (!holds(entry, offset)) {
    if (is_fine(entry)) {
      bitmap_of(entry)[offset / 64].fetch_or(uint64_t{1} << offset % 64, std::memory_order_relaxed);
      card_count_.fetch_add(1, std::memory_order_relaxed);
      break;
    }
    const uint64_t wider = widened(entry, offset);
    if (word.compare_exchange_strong(entry, wider)) {
      if (is_fine(wider)) fine_tables_.fetch_add(1, std::memory_order_relaxed);
      card_count_.fetch_add(wider == kCoarse ? cards_per_region() : 1, std::memory_order_relaxed);
      return wider == kCoarse ? Added::kByCoarsening : Added::kPrecisely;
    }
    if (is_fine(wider)) delete[] bitmap_of(wider);
  }
  return Added::kPrecisely;
}

void RememberedSet::for_each_run(const std::function<void(Card, uint32_t)>& visit) const {
  for_each_entry([&](uint32_t source, uint64_t entry) {
    const Card base = source << layout_.card_bits;
    if (entry == kCoarse) {
      visit(base, cards_per_region());
    } else if (is_fine(entry)) {
      for (uint32_t first = 0; first < cards_per_region(); first += 64) {
        for (uint64_t bits = bitmap_of(entry)[first / 64].load(); bits != 0;) {
          const int start = std::countr_zero(bits);
          visit(base + first + start, std::countr_one(bits >> start));
          bits &= bits + (uint64_t{1} << start);  // the carry clears the run
        }
      }
    } else {
      for (unsigned position = 0; position < sparse_count(entry); ++position) {
        visit(base + sparse_card(entry, position), 1);
      }
    }
  });
}

}  // namespace heapstress::g1

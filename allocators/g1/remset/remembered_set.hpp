// The cards elsewhere that may refer into one region.
//
// The set has one word for each source region, in pages that appear on demand. A word only ever moves
// rightwards here, by compare-and-swap, so adding takes no lock:
//
//   empty  ->  sparse: a few cards, in the word itself  ->  fine: the address of a bitmap of cards
//                                                       ->  coarse: every card, once bitmaps have run out
//
// Entries are never removed singly. They go stale when a slot is overwritten or its region is reused, which
// costs a wasted scan and no more.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "allocators/kit/tracing/card_table.hpp"

namespace heapstress::g1 {

using kit::Card;

class RememberedSet {
 public:
  struct Layout {
    uint32_t regions;
    unsigned card_bits;     // log2 of the cards in a region
    uint32_t sparse_cards;  // as many of these as fit in a word are used
    uint32_t fine_tables;
  };
  enum class Added { kPrecisely, kByCoarsening };

  explicit RememberedSet(const Layout& layout);
  ~RememberedSet();

  /// From any thread.
  Added add(Card card) {
    const uint32_t source = card >> layout_.card_bits;
    const uint32_t offset = card & (cards_per_region() - 1);
    return holds(entry_of(source), offset) ? Added::kPrecisely : insert(source, offset);
  }
  bool contains(Card card) const {
    return holds(entry_of(card >> layout_.card_bits), card & (cards_per_region() - 1));
  }
  /// At least the number of cards in the set.
  size_t card_count() const { return card_count_.load(std::memory_order_relaxed); }

  /// Calls visit(first, count) for runs of cards, none of which spans two regions. Nothing may be adding.
  void for_each_run(const std::function<void(Card first, uint32_t count)>& visit) const;

 private:
  using Word = std::atomic<uint64_t>;
  static constexpr uint32_t kPageEntries = 64;
  // A sparse entry is its tag, a count, and then the cards. A bitmap's address has no tag.
  static constexpr uint64_t kSparseTag = 1, kCoarse = 2;
  static constexpr unsigned kCountShift = 2, kMaxSparseCards = 7, kCardsShift = 5;

  static bool is_fine(uint64_t entry) { return entry != 0 && (entry & (kSparseTag | kCoarse)) == 0; }
  static Word* bitmap_of(uint64_t entry) { return reinterpret_cast<Word*>(entry); }
  static unsigned sparse_count(uint64_t entry) { return entry >> kCountShift & kMaxSparseCards; }
  uint32_t sparse_card(uint64_t entry, unsigned position) const {
    return entry >> (kCardsShift + position * layout_.card_bits) & (cards_per_region() - 1);
  }
  uint32_t cards_per_region() const { return uint32_t{1} << layout_.card_bits; }

  uint64_t entry_of(uint32_t source) const {
    const Word* page = pages_[source / kPageEntries].load(std::memory_order_acquire);
    return page == nullptr ? 0 : page[source % kPageEntries].load(std::memory_order_acquire);
  }
  bool holds(uint64_t entry, uint32_t offset) const {
    if (is_fine(entry))
      return (bitmap_of(entry)[offset / 64].load(std::memory_order_relaxed) >> offset % 64 & 1) != 0;
    for (unsigned position = 0; position < sparse_count(entry); ++position) {
      if (sparse_card(entry, position) == offset) return true;
    }
    return entry == kCoarse;
  }

  Added insert(uint32_t source, uint32_t offset);
  Word& word_of(uint32_t source);
  uint64_t widened(uint64_t sparse_entry, uint32_t offset) const;
  template <typename Visit>
  void for_each_entry(Visit visit) const;

  Layout layout_;
  std::unique_ptr<std::atomic<Word*>[]> pages_;
  std::atomic<size_t> card_count_ = 0;
  std::atomic<uint32_t> fine_tables_ = 0;
};

}  // namespace heapstress::g1

// The references into the collection set from the rest of the heap.
//
// First the logs and the remembered sets are merged into the card table, which removes duplicates and puts
// the cards in order. Then workers claim the chunks of the table that have dirty cards. Only those chunks are
// ever read or cleared, so the cost does not grow with the heap.
#pragma once

#include "allocators/g1/heap/heap.hpp"
#include "allocators/kit/tracing/gang.hpp"

namespace heapstress::g1 {

class CardRoots {
 public:
  explicit CardRoots(Heap& heap);

  // ---- In parallel, before anything is copied. ----
  /// Empties both of the heap's logs, and returns how many buffers this worker took.
  size_t merge_logs(unsigned worker);
  void merge(unsigned worker, const RememberedSet& set);

  void finish_merging();

  /// In parallel. Claims a chunk, visits the spans of slots in its dirty cards, and adds to `card_count`.
  /// False if no chunk is left.
  template <typename Visit>
  bool scan_next_chunk(uint64_t& card_count, Visit visit) {
    const std::optional<size_t> index = unscanned_.claim();
    if (!index) return false;
    const Chunk& chunk = chunks_[*index];
    const Region& region = heap_.regions.containing(heap_.cards.start_of(chunk.first));
    // Asking for all of the memory first lets the cache misses overlap.
    const auto prefetch = [&](Card first, Card limit) __attribute__((always_inline)) {
      heap_.prefetch_cards(first, limit);
    };
    const Card used_limit =
        std::min(chunk.first + kChunkCards, heap_.cards.card_of(chunk.region_top + kit::kCardBytes - 1));
    heap_.cards.for_each_dirty_run(chunk.first, used_limit, prefetch);
    heap_.cards.for_each_dirty_run(chunk.first, used_limit, [&](Card first, Card limit) {
      card_count += limit - first;
      heap_.for_each_live_span(region, heap_.cards.start_of(first),
                               std::min(heap_.cards.start_of(limit), chunk.region_top), visit);
    });
    return true;
  }

  /// Cleans every card that was merged.
  void clear();

 private:
  static constexpr Card kChunkCards = 64;
  struct Chunk {
    Card first;
    Address region_top;  // before this pause promoted anything, since copies are scanned as they are made
  };

  bool is_root_region(Card card) const;
  void add_chunk_of(unsigned worker, Card card);

  Heap& heap_;
  std::vector<std::atomic<bool>> is_listed_;
  std::vector<std::vector<Card>> listed_by_worker_;
  std::vector<Chunk> chunks_;
  kit::IndexClaimer unscanned_;
};

}  // namespace heapstress::g1

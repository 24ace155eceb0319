#include "allocators/g1/evacuation/card_roots.hpp"

#include <algorithm>

namespace heapstress::g1 {

CardRoots::CardRoots(Heap& heap)
    : heap_(heap),
      is_listed_(heap.regions.bytes() / kit::kCardBytes / kChunkCards),
      listed_by_worker_(heap.settings.parallel_threads) {}

bool CardRoots::is_root_region(Card card) const {
  const Region& region = heap_.regions.containing(heap_.cards.start_of(card));
  return region.is_old_or_humongous() && (heap_.regions.flags(region) & kInCollectionSet) == 0;
}

void CardRoots::add_chunk_of(unsigned worker, Card card) {
  std::atomic<bool>& is_listed = is_listed_[card / kChunkCards];
  if (is_listed.load(std::memory_order_relaxed) || !is_root_region(card)) return;
  if (!is_listed.exchange(true)) listed_by_worker_[worker].push_back(card / kChunkCards * kChunkCards);
}

size_t CardRoots::merge_logs(unsigned worker) {
  size_t buffers = 0;
  for (CardLog* log : {&heap_.unrefined_cards, &heap_.young_cards}) {
    for (CardBuffer buffer = log->take(); !buffer.empty(); buffer = log->take()) {
      ++buffers;
      for (const Card card : buffer) add_chunk_of(worker, card);
    }
  }
  return buffers;
}

void CardRoots::merge(unsigned worker, const RememberedSet& set) {
  set.for_each_run([&](Card first, uint32_t count) {
    if (!is_root_region(first)) return;
    for (Card card = first; card < first + count; ++card) {
      heap_.cards.set(card, kit::CardTable::kDirty);
      add_chunk_of(worker, card);
    }
  });
}

void CardRoots::finish_merging() {
  for (std::vector<Card>& listed : listed_by_worker_) {
    for (const Card first : listed)
      chunks_.push_back({first, heap_.regions.containing(heap_.cards.start_of(first)).top()});
    listed.clear();
  }
  std::ranges::sort(chunks_, {}, &Chunk::first);
  unscanned_.reset(chunks_.size());
}

void CardRoots::clear() {
  for (const Chunk& chunk : chunks_) {
    heap_.cards.fill(chunk.first, chunk.first + kChunkCards, kit::CardTable::kClean);
    is_listed_[chunk.first / kChunkCards].store(false, std::memory_order_relaxed);
  }
  chunks_.clear();
}

}  // namespace heapstress::g1

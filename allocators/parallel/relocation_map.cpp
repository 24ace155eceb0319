#include "allocators/parallel/relocation_map.hpp"

#include <algorithm>
#include <atomic>

namespace heapstress::parallel {

void RelocationMap::add_live(Range live) {
  const size_t limit = (live.end - heap_start_) / kit::kWordBytes;
  for (size_t word = (live.start - heap_start_) / kit::kWordBytes; word < limit;) {
    const size_t count = std::min(64 - word % 64, limit - word);
    uint64_t& bits = blocks_[word / 64].live_words;
    if (count == 64) {
      bits = ~uint64_t{0};
    } else {
      // A neighbour that another thread adds may share the block.
      std::atomic_ref(bits).fetch_or(((uint64_t{1} << count) - 1) << word % 64, std::memory_order_relaxed);
    }
    word += count;
  }
}

Address RelocationMap::assign(Range range, Address destination) {
  for (Block& block : blocks_of(range)) {
    block.destination = destination;
    destination += std::popcount(block.live_words) * kit::kWordBytes;
  }
  return destination;
}

void RelocationMap::clear(Range range) {
  for (Block& block : blocks_of(range)) block = {};
}

}  // namespace heapstress::parallel

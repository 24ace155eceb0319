#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>

#include "allocators/kit/tracing/reserved_memory.hpp"
#include "allocators/parallel/space.hpp"

namespace heapstress::parallel {

// Where each live word goes when all slide to the bottom of the heap. A block of 64 words has a bit for each
// live word, and the destination of the first, so a lookup counts bits and never reads an object. This is the
// offset table of Kermany and Petrank's Compressor.
class RelocationMap {
 public:
  static constexpr size_t kBlockBytes = 64 * kit::kWordBytes;

  explicit RelocationMap(Range heap)
      : heap_start_(heap.start),
        memory_(kit::divide_up(heap.bytes(), kBlockBytes) * sizeof(Block)),
        blocks_(memory_.as<Block>()) {}

  // Threads may add ranges at the same time.
  void add_live(Range live) {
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

  // After all is added: sends the live words of `range`, which starts a block, to `destination` and onwards.
  // Returns the end of where they go.
  Address assign(Range range, Address destination) {
    for (Block& block : blocks_of(range)) {
      block.destination = destination;
      destination += std::popcount(block.live_words) * kit::kWordBytes;
    }
    return destination;
  }

  void clear(Range range) {
    for (Block& block : blocks_of(range)) block = {};
  }

  Address destination_of(Address address) const {
    const size_t word = (address - heap_start_) / kit::kWordBytes;
    const Block& block = blocks_[word / 64];
    return block.destination +
           std::popcount(block.live_words & ((uint64_t{1} << word % 64) - 1)) * kit::kWordBytes;
  }

 private:
  struct Block {
    uint64_t live_words;
    Address destination;
  };

  std::span<Block> blocks_of(Range range) const {
    return {blocks_ + (range.start - heap_start_) / kBlockBytes, kit::divide_up(range.bytes(), kBlockBytes)};
  }

  Address heap_start_;
  kit::ReservedMemory memory_;
  Block* blocks_;
};

}  // namespace heapstress::parallel

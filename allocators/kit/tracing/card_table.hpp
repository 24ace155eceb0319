#pragma once

#include <atomic>
#include <bit>
#include <cstring>

#include "allocators/kit/tracing/reserved_memory.hpp"

namespace heapstress::kit {

/// A card's number, counted from the start of the heap.
using Card = uint32_t;

inline constexpr unsigned kCardShift = 9;
inline constexpr size_t kCardBytes = size_t{1} << kCardShift;

/// One byte for each 512 bytes of a heap. Single cards may be accessed by racing threads; ranges may not.
class CardTable {
 public:
  static constexpr uint8_t kClean = 0, kDirty = 1, kYoung = 2;

  /// The heap starts on a card boundary.
  CardTable(Address heap_start, size_t heap_bytes)
      : heap_start_(heap_start),
        memory_(divide_up(heap_bytes, kCardBytes) + sizeof(uint64_t)),  // searches read a word at a time
        cards_(memory_.as<uint8_t>()) {}

  /// The value of hs_fast_paths.card_base.
  Address biased_base() const { return memory_.start() - (heap_start_ >> kCardShift); }

  Card card_of(Address address) const { return static_cast<Card>((address - heap_start_) >> kCardShift); }
  Card card_of(const void* pointer) const { return card_of(address_of(pointer)); }
  Address start_of(Card card) const { return heap_start_ + (Address{card} << kCardShift); }

  uint8_t get(Card card) const { return std::atomic_ref(cards_[card]).load(std::memory_order_relaxed); }
  void set(Card card, uint8_t value) {
    std::atomic_ref(cards_[card]).store(value, std::memory_order_relaxed);
  }
  /// Also orders the caller's earlier writes before the reads of whoever exchanges this card next.
  uint8_t exchange(Card card, uint8_t value) { return std::atomic_ref(cards_[card]).exchange(value); }

  void fill(Card first, Card limit, uint8_t value) { std::memset(cards_ + first, value, limit - first); }

  /// Calls visit(first, limit) for each run of dirty cards in a range that has only clean and dirty ones.
  /// The range is read in aligned groups of eight, so ranges of different threads must not share a group.
  template <typename Visit>
  void for_each_dirty_run(Card first, Card limit, Visit visit) const {
    for (Card run = find(first, limit, kDirty); run < limit;) {
      const Card run_limit = find(run, limit, kClean);
      visit(run, run_limit);
      run = find(run_limit, limit, kDirty);
    }
  }

 private:
  Card find(Card from, Card limit, uint8_t wanted) const {
    static_assert(std::endian::native == std::endian::little);
    constexpr uint64_t kAllDirty = 0x0101010101010101;
    if (from >= limit) return limit;
    uint64_t ahead = ~uint64_t{0} << from % 8 * 8;
    for (Card group = from / 8 * 8; group < limit; group += 8, ahead = ~uint64_t{0}) {
      uint64_t values;
      std::memcpy(&values, cards_ + group, sizeof values);
      const uint64_t matches = (wanted == kDirty ? values : ~values) & kAllDirty & ahead;
      if (matches == 0) continue;
      const Card found = group + std::countr_zero(matches) / 8;
      return found < limit ? found : limit;
    }
    return limit;
  }

  Address heap_start_;
  ReservedMemory memory_;
  uint8_t* cards_;
};

}  // namespace heapstress::kit

#pragma once

#include <algorithm>
#include <atomic>
#include <bit>

#include "allocators/kit/tracing/reserved_memory.hpp"

namespace heapstress::kit {

/// One bit for each word of a heap, set at the first word of a marked object.
class MarkBitmap {
 public:
  /// The heap that one word of the bitmap covers.
  static constexpr size_t kBytesPerCell = 64 * kWordBytes;

  MarkBitmap(Address heap_start, size_t heap_bytes)
      : heap_start_(heap_start),
        memory_(divide_up(heap_bytes, kBytesPerCell) * sizeof(uint64_t)),
        cells_(memory_.as<uint64_t>()) {}

  bool is_marked(const void* object) const {
    const size_t bit = bit_of(address_of(object));
    return (load(bit / 64) >> bit % 64 & 1) != 0;
  }

  /// True for the one thread that set the bit.
  bool mark(const void* object) {
    const size_t bit = bit_of(address_of(object));
    const uint64_t mask = uint64_t{1} << bit % 64;
    if ((load(bit / 64) & mask) != 0) return false;
    return (std::atomic_ref(cells_[bit / 64]).fetch_or(mask) & mask) == 0;
  }

  void unmark(const void* object) {
    const size_t bit = bit_of(address_of(object));
    std::atomic_ref(cells_[bit / 64]).fetch_and(~(uint64_t{1} << bit % 64));
  }

  /// The first marked address in [from, limit), or `limit`.
  Address next_marked(Address from, Address limit) const {
    if (from >= limit) return limit;
    const size_t last_cell = bit_of(limit - 1) / 64;
    size_t cell = bit_of(from) / 64;
    uint64_t bits = load(cell) & ~uint64_t{0} << bit_of(from) % 64;
    while (bits == 0) {
      if (++cell > last_cell) return limit;
      bits = load(cell);
    }
    const Address found = heap_start_ + (cell * 64 + std::countr_zero(bits)) * kWordBytes;
    return found < limit ? found : limit;
  }

  /// Visits the objects that start in [from, limit), in order. It reads no object, so `visit` may move them.
  template <typename Visit>
  void for_each_marked(Address from, Address limit, Visit visit) const {
    for (Address at = next_marked(from, limit); at < limit; at = next_marked(at + kMinObjectBytes, limit)) {
      visit(object_at(at));
    }
  }

  /// Clears whole cells, from the one that holds `from` to the one that holds the last word before `limit`.
  /// No other thread may be using them.
  void clear(Address from, Address limit) {
    if (from < limit) std::fill(cells_ + bit_of(from) / 64, cells_ + divide_up(bit_of(limit), 64), 0);
  }

 private:
  size_t bit_of(Address address) const { return (address - heap_start_) / kWordBytes; }
  uint64_t load(size_t cell) const { return std::atomic_ref(cells_[cell]).load(); }

  Address heap_start_;
  ReservedMemory memory_;
  uint64_t* cells_;
};

}  // namespace heapstress::kit

#include "allocators/kit/tracing/mark_bitmap.hpp"

#include <algorithm>

namespace heapstress::kit {

MarkBitmap::MarkBitmap(Address heap_start, size_t heap_bytes)
    : heap_start_(heap_start),
      memory_(divide_up(heap_bytes, kBytesPerCell) * sizeof(uint64_t)),
      cells_(memory_.as<uint64_t>()) {}

void MarkBitmap::clear(Address from, Address limit) {
  if (from < limit) std::fill(cells_ + bit_of(from) / 64, cells_ + divide_up(bit_of(limit), 64), 0);
}

}  // namespace heapstress::kit

#include "allocators/kit/runtime/extent_space.hpp"

#include <sys/mman.h>

#include <system_error>

namespace heapstress::kit {

bool ExtentSpace::add_segment(uint64_t bytes) {
  try {
    segments_.try_emplace(next_segment_offset_, bytes);
  } catch (const std::system_error&) {
    return false;
  }
  insert_free({next_segment_offset_, bytes});
  reserved_bytes_ += bytes;
  next_segment_offset_ += round_up(bytes, kSegmentGapBytes) + kSegmentGapBytes;
  return true;
}

std::byte* ExtentSpace::at(uint64_t offset) const {
  const auto& [start, memory] = *std::prev(segments_.upper_bound(offset));
  return memory.as<std::byte>() + (offset - start);
}

std::optional<Extent> ExtentSpace::allocate(uint64_t bytes) {
  const auto best = free_by_size_.lower_bound({bytes, 0});
  if (best == free_by_size_.end()) return std::nullopt;
  const Extent block{best->second, best->first};
  erase_free(block);
  if (block.bytes > bytes) insert_free({block.offset + bytes, block.bytes - bytes});
  return Extent{block.offset, bytes};
}

void ExtentSpace::free(Extent extent) {
  if (const auto next = free_by_offset_.find(extent.end()); next != free_by_offset_.end()) {
    extent.bytes += next->second;
    erase_free({next->first, next->second});
  }
  if (const auto next = free_by_offset_.lower_bound(extent.offset); next != free_by_offset_.begin()) {
    const Extent previous{std::prev(next)->first, std::prev(next)->second};
    if (previous.end() == extent.offset) {
      extent = {previous.offset, previous.bytes + extent.bytes};
      erase_free(previous);
    }
  }
  insert_free(extent);
}

void ExtentSpace::discard(Extent extent) { madvise(at(extent.offset), extent.bytes, MADV_DONTNEED); }

void ExtentSpace::insert_free(Extent extent) {
  free_by_offset_.emplace(extent.offset, extent.bytes);
  free_by_size_.emplace(extent.bytes, extent.offset);
  free_bytes_ += extent.bytes;
}

void ExtentSpace::erase_free(Extent extent) {
  free_by_offset_.erase(extent.offset);
  free_by_size_.erase({extent.bytes, extent.offset});
  free_bytes_ -= extent.bytes;
}

}  // namespace heapstress::kit

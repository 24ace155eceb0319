#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "allocators/kit/tracing/reserved_memory.hpp"

namespace heapstress::kit {

struct Extent {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  uint64_t end() const { return offset + bytes; }
};

// Memory that is handed out by best fit and coalesced when freed. Choices depend on offsets alone. It starts
// empty, and takes address space a segment at a time.
class ExtentSpace {
 public:
  // A segment's offset is a multiple of this, and leaves a gap, so that no extent spans two.
  static constexpr uint64_t kSegmentGapBytes = 64 << 10;

  // False if the system refuses the address space.
  bool add_segment(uint64_t bytes);
  std::optional<Extent> allocate(uint64_t bytes);
  void free(Extent extent);
  // Returns whole pages to the system.
  void discard(Extent extent);

  std::byte* at(uint64_t offset) const;
  uint64_t reserved_bytes() const { return reserved_bytes_; }
  uint64_t free_bytes() const { return free_bytes_; }

 private:
  void insert_free(Extent extent);
  void erase_free(Extent extent);

  std::map<uint64_t, ReservedMemory> segments_;  // by offset
  uint64_t next_segment_offset_ = 0, reserved_bytes_ = 0, free_bytes_ = 0;
  std::map<uint64_t, uint64_t> free_by_offset_;           // offset to bytes
  std::set<std::pair<uint64_t, uint64_t>> free_by_size_;  // bytes, offset
};

}  // namespace heapstress::kit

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

// Reserved memory, handed out by best fit and coalesced when freed. Choices depend on offsets alone.
class ExtentSpace {
 public:
  explicit ExtentSpace(uint64_t capacity_bytes);

  std::optional<Extent> allocate(uint64_t bytes);
  void free(Extent extent);
  // Returns whole pages to the system.
  void discard(Extent extent);

  std::byte* at(uint64_t offset) const { return memory_.as<std::byte>() + offset; }
  uint64_t capacity_bytes() const { return memory_.bytes(); }
  uint64_t free_bytes() const { return free_bytes_; }

 private:
  void insert_free(Extent extent);
  void erase_free(Extent extent);

  ReservedMemory memory_;
  uint64_t free_bytes_ = 0;
  std::map<uint64_t, uint64_t> free_by_offset_;           // offset to bytes
  std::set<std::pair<uint64_t, uint64_t>> free_by_size_;  // bytes, offset
};

}  // namespace heapstress::kit

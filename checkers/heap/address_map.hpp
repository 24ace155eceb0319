#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "harness/base/mapped_memory.hpp"

namespace heapstress {

// One bit for each word of the address space, mapped as needed, to find ranges that overlap.
class AddressMap {
 public:
  // Claims the whole words of the range. False if any was claimed before. With `racing`, threads may call at
  // once.
  bool claim(uintptr_t start, uint64_t bytes, bool racing);
  // Costs in proportion to what was claimed.
  void clear();

 private:
  static constexpr uint32_t kZoneShift = 30;
  static constexpr uint64_t kZones = uint64_t{1} << (48 - kZoneShift);
  static constexpr uint64_t kCellsInZone = (uint64_t{1} << kZoneShift) / 8 / 64;
  static constexpr uint64_t kCellsInPage = 512;

  struct Zone {
    uint64_t cells[kCellsInZone];
    uint8_t page_is_used[kCellsInZone / kCellsInPage];
  };

  Zone& zone_of(uint64_t cell);
  Zone& map_zone(uint64_t number);

  MappedMemory directory_{kZones * sizeof(Zone*)};
  std::mutex mapping_;
  std::vector<std::unique_ptr<MappedMemory>> zones_;
};

}  // namespace heapstress

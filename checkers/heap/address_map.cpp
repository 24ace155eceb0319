#include "checkers/heap/address_map.hpp"

#include <bit>

namespace heapstress {

void AddressMap::select_zone(uint64_t number) {
  recent_zone_number_ = number;
  recent_zone_ = zones_.try_emplace(number, sizeof(Zone)).first->second.as<Zone>();
}

uintptr_t AddressMap::take_over(AddressMap& other) {
  std::sort(other.used_pages_.begin(), other.used_pages_.end());
  for (const uint64_t page : other.used_pages_) {
    const uint64_t* theirs = &other.cell_to_change(page * kCellsInPage);
    uint64_t* ours = &cell_to_change(page * kCellsInPage);
    for (uint64_t index = 0; index < kCellsInPage; ++index) {
      const uint64_t shared = ours[index] & theirs[index];
      if (shared != 0) return ((page * kCellsInPage + index) * 64 + std::countr_zero(shared)) * 8;
      ours[index] |= theirs[index];
    }
  }
  other.clear();
  return 0;
}

void AddressMap::clear() {
  for (const uint64_t page : used_pages_) {
    std::fill_n(&cell_to_change(page * kCellsInPage), kCellsInPage, 0);
    recent_zone_->page_is_used[page % (kCellsInZone / kCellsInPage)] = false;
  }
  used_pages_.clear();
}

}  // namespace heapstress

#include "checkers/heap/address_map.hpp"

#include <bit>
#include <utility>

namespace heapstress {

AddressMap::Zone& AddressMap::zone_of_page(uint64_t number) {
  if (number / kPagesInZone != recent_zone_number_) {
    recent_zone_number_ = number / kPagesInZone;
    recent_zone_ = zones_.try_emplace(recent_zone_number_, sizeof(Zone)).first->second.as<Zone>();
  }
  return *recent_zone_;
}

void AddressMap::use_page(uint64_t number) {
  Zone& zone = zone_of_page(number);
  if (!std::exchange(zone.page_is_used[number % kPagesInZone], true)) used_pages_.push_back(number);
  if (!std::exchange(zone.page_was_touched[number % kPagesInZone], true)) ++touched_pages_;
}

const uint64_t* AddressMap::find_page(uint64_t number) const {
  const auto found = zones_.find(number / kPagesInZone);
  if (found == zones_.end()) return nullptr;
  const Zone& zone = *found->second.as<Zone>();
  return zone.page_is_used[number % kPagesInZone] ? zone.cells + number % kPagesInZone * kCellsInPage
                                                  : nullptr;
}

uintptr_t AddressMap::first_shared_with(const AddressMap& other) const {
  uintptr_t first = UINTPTR_MAX;
  for (const uint64_t page : used_pages_) {
    const uint64_t* const ours = find_page(page);
    const uint64_t* const theirs = other.find_page(page);
    for (uint64_t index = 0; theirs != nullptr && index < kCellsInPage; ++index) {
      if (const uint64_t shared = ours[index] & theirs[index])
        first = std::min(first, ((page * kCellsInPage + index) * 64 + std::countr_zero(shared)) * 8);
    }
  }
  return first == UINTPTR_MAX ? 0 : first;
}

uintptr_t AddressMap::take_over(AddressMap& other) {
  if (const uintptr_t shared = other.first_shared_with(*this)) return shared;
  for (const uint64_t page : other.used_pages_) {
    const uint64_t* const theirs = other.find_page(page);
    uint64_t* const ours = &cell_to_change(page * kCellsInPage);
    for (uint64_t index = 0; index < kCellsInPage; ++index) ours[index] |= theirs[index];
  }
  other.clear();
  return 0;
}

void AddressMap::clear() {
  for (const uint64_t page : used_pages_) {
    Zone& zone = zone_of_page(page);
    std::fill_n(zone.cells + page % kPagesInZone * kCellsInPage, kCellsInPage, 0);
    zone.page_is_used[page % kPagesInZone] = false;
  }
  used_pages_.clear();
}

}  // namespace heapstress

// Finds ranges that overlap, with one bit for each word of the address space.
//
// The bits lie in zones, each for 1 GiB of addresses, which are mapped when first touched. A list of the
// pages in use makes clearing and merging cost in proportion to what was claimed, and not to the size of the
// heap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "harness/base/mapped_memory.hpp"

namespace heapstress {

// One thread may change it, or many read it.
class alignas(64) AddressMap {
 public:
  // Claims the whole words of the range. False if any was claimed before.
  bool claim(uintptr_t start, uint64_t bytes) {
    const uint64_t end_word = (start + bytes) / 8;
    for (uint64_t word = (start + 7) / 8; word < end_word;) {
      const uint64_t count = std::min(end_word - word, 64 - word % 64);
      const uint64_t bits = ~uint64_t{0} >> (64 - count) << word % 64;
      uint64_t& cell = cell_to_change(word / 64);
      if ((cell & bits) != 0) return false;
      cell |= bits;
      word += count;
    }
    return true;
  }

  // Claims all that `other` has, and clears it. Returns the first address that both had, or zero.
  uintptr_t take_over(AddressMap& other);
  // The first address that both have, or zero. This and clear cost in proportion to what this one has.
  uintptr_t first_shared_with(const AddressMap& other) const;
  void clear();

  // What is claimed lies in pages, each of a run of cells. A cell has the bits of 64 words.
  static constexpr uint64_t kCellsInPage = 512;
  struct Page {
    uintptr_t start;
    std::span<const uint64_t, kCellsInPage> cells;
  };
  size_t page_count() const { return used_pages_.size(); }
  Page page(size_t index) const {
    return {used_pages_[index] * kCellsInPage * 64 * 8,
            std::span<const uint64_t, kCellsInPage>(find_page(used_pages_[index]), kCellsInPage)};
  }

  uint64_t touched_bytes() const { return touched_pages_ * kCellsInPage * sizeof(uint64_t); }

 private:
  static constexpr uint64_t kCellsInZone = uint64_t{1} << 21;  // 1 GiB of addresses
  static constexpr uint64_t kPagesInZone = kCellsInZone / kCellsInPage;

  struct Zone {
    uint64_t cells[kCellsInZone];
    bool page_is_used[kPagesInZone];
    bool page_was_touched[kPagesInZone];
  };

  uint64_t& cell_to_change(uint64_t cell) {
    if (cell / kCellsInZone != recent_zone_number_ ||
        !recent_zone_->page_is_used[cell / kCellsInPage % kPagesInZone]) [[unlikely]] {
      use_page(cell / kCellsInPage);
    }
    return recent_zone_->cells[cell % kCellsInZone];
  }

  [[gnu::noinline]] void use_page(uint64_t number);
  const uint64_t* find_page(uint64_t number) const;  // null if it is not in use
  Zone& zone_of_page(uint64_t number);

  std::map<uint64_t, MappedMemory> zones_;
  uint64_t recent_zone_number_ = UINT64_MAX;
  Zone* recent_zone_ = nullptr;
  std::vector<uint64_t> used_pages_;
  uint64_t touched_pages_ = 0;
};

}  // namespace heapstress

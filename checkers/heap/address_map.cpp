#include "checkers/heap/address_map.hpp"

#include <algorithm>
#include <atomic>

namespace heapstress {

AddressMap::Zone& AddressMap::zone_of(uint64_t cell) {
  const uint64_t number = cell / kCellsInZone % kZones;
  Zone* zone = std::atomic_ref(directory_.as<Zone*>()[number]).load(std::memory_order_acquire);
  return zone != nullptr ? *zone : map_zone(number);
}

AddressMap::Zone& AddressMap::map_zone(uint64_t number) {
  const std::lock_guard lock(mapping_);
  const std::atomic_ref entry(directory_.as<Zone*>()[number]);
  if (entry.load() == nullptr)
    entry = zones_.emplace_back(std::make_unique<MappedMemory>(sizeof(Zone)))->as<Zone>();
  return *entry.load();
}

bool AddressMap::claim(uintptr_t start, uint64_t bytes, bool racing) {
  const uint64_t end_word = (start + bytes) / 8;
  for (uint64_t word = (start + 7) / 8; word < end_word;) {
    const uint64_t count = std::min(end_word - word, 64 - word % 64);
    const uint64_t bits = ~uint64_t{0} >> (64 - count) << word % 64;
    Zone& zone = zone_of(word / 64);
    const uint64_t index = word / 64 % kCellsInZone;
    uint64_t& cell = zone.cells[index];
    const uint64_t before = racing ? std::atomic_ref(cell).fetch_or(bits, std::memory_order_relaxed) : cell;
    if ((before & bits) != 0) return false;
    if (!racing) cell = before | bits;
    const std::atomic_ref page_is_used(zone.page_is_used[index / kCellsInPage]);
    if (page_is_used.load(std::memory_order_relaxed) == 0) page_is_used.store(1, std::memory_order_relaxed);
    word += count;
  }
  return true;
}

void AddressMap::clear() {
  for (const auto& memory : zones_) {
    Zone& zone = *memory->as<Zone>();
    for (uint64_t page = 0; page < std::size(zone.page_is_used); ++page) {
      if (zone.page_is_used[page] == 0) continue;
      zone.page_is_used[page] = 0;
      std::fill_n(zone.cells + page * kCellsInPage, kCellsInPage, 0);
    }
  }
}

}  // namespace heapstress

// A watched object is one that checkpoints need not walk: a digest of its memory shows that it is unchanged.
// checkers/heap/watched_objects.hpp has the whole method. This is the mutators' part.
//
// The digest is a sum with a term for each word, so a thread that changes a word can say what that adds. A
// slot whose target is not watched is "loose". It counts as null, since its target may move.
#pragma once

#include <vector>

#include "harness/shadow/shadow_object.hpp"

namespace heapstress {

// Zero for a word of zero.
constexpr uint64_t watch_term(uintptr_t address, uint64_t word) {
  const __uint128_t product = __uint128_t{word} * (address * 0x9E3779B97F4A7C15 + 1);
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

struct LooseSlot {
  ShadowIndex holder;
  uint32_t slot;
};

// What one thread has done to watched objects since the last checkpoint. Addresses are those at which that
// saw them.
struct WatchedChanges {
  uint64_t digest_change = 0;
  std::vector<LooseSlot> loose_slots;  // some more than once, and some no longer loose
  bool is_incomplete = false;          // so the next checkpoint must walk the whole heap

  void note_word(uintptr_t address, uint64_t before, uint64_t after) {
    digest_change += watch_term(address, after) - watch_term(address, before);
  }

  // Before the shadow slot changes.
  [[gnu::noinline]] void note_store(ShadowRecords records, ShadowIndex holder, uint32_t slot,
                                    ShadowIndex value) {
    constexpr size_t kMostLooseSlots = 1 << 18;
    const ShadowIndex old_value = records[holder].slots()[slot];
    const Sighting before = records[old_value].sighting;
    const Sighting after = records[value].sighting;
    note_word(address_of(records, {holder, slot}), before.is_watched() ? before.address() : 0,
              after.is_watched() ? after.address() : 0);
    const bool was_loose = old_value != 0 && !before.is_watched();
    if (was_loose || value == 0 || after.is_watched()) return;
    is_incomplete = is_incomplete || loose_slots.size() == kMostLooseSlots;
    if (!is_incomplete) loose_slots.push_back({holder, slot});
  }

  static uintptr_t address_of(ShadowRecords records, LooseSlot loose) {
    return records[loose.holder].read_sighting().address() + sizeof(hs_object) + uint64_t{8} * loose.slot;
  }
};

}  // namespace heapstress

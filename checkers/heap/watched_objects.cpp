#include "checkers/heap/watched_objects.hpp"

#include <atomic>
#include <utility>

#include "harness/base/parallel.hpp"

namespace heapstress {
namespace {

uint64_t term_at(uintptr_t address) {
  return watch_term(address, *reinterpret_cast<const uint64_t*>(address));
}

uint64_t sum_of(AddressMap::Page page) {
  constexpr uintptr_t kCellBytes = uintptr_t{64} * 8, kLineBytes = 64, kPrefetchAheadBytes = 2048;
  uint64_t sum = 0;
  uintptr_t start = page.start;
  for (uint64_t bits : page.cells) {
    for (uintptr_t line = start; bits != 0; line += kLineBytes, bits >>= 8) {
      __builtin_prefetch(reinterpret_cast<const void*>(line + kPrefetchAheadBytes));
      if ((bits & 0xff) == 0xff) {
#pragma GCC unroll 8
        for (uintptr_t word = 0; word < 8; ++word) sum += term_at(line + 8 * word);
      } else if ((bits & 0xff) != 0) {
        // Without branches. Watched words of the line are mapped, and so the others are too.
#pragma GCC unroll 8
        for (uintptr_t word = 0; word < 8; ++word) sum += term_at(line + 8 * word) & -(bits >> word & 1);
      }
    }
    start += kCellBytes;
  }
  return sum;
}

}  // namespace

void WatchedObjects::forget(ThreadModels threads) {
  for (ThreadModel* thread : threads) thread->watched_changes = {};
  addresses.clear();
  loose_slots.clear();
  digest = bytes = 0;
}

bool WatchedObjects::are_unchanged(const Checkpoint& checkpoint, const ReadGuard& guard,
                                   AddressMap& scratch) {
  const ShadowRecords records = checkpoint.shadow.records();
  for (ThreadModel* thread : checkpoint.threads) {
    const WatchedChanges changes = std::exchange(thread->watched_changes, {});
    if (changes.is_incomplete) return false;
    digest += changes.digest_change;
    loose_slots.insert(loose_slots.end(), changes.loose_slots.begin(), changes.loose_slots.end());
  }
  scratch.clear();
  std::erase_if(loose_slots, [&](LooseSlot loose) {
    return !scratch.claim(WatchedChanges::address_of(records, loose), 8);
  });
  scratch.clear();

  // The first task is for the loose slots. One that now has a watched target or none is in the digest
  // already.
  std::atomic<uint64_t> sum = 0;
  std::atomic<bool> is_readable = true;
  const auto add_loose_slots = [&] {
    std::erase_if(loose_slots, [&](LooseSlot loose) {
      const ShadowIndex target = records[loose.holder].slots()[loose.slot];
      return target == 0 || records[target].sighting.is_watched();
    });
    for (const LooseSlot loose : loose_slots) digest += term_at(WatchedChanges::address_of(records, loose));
  };
  parallel_for(1 + addresses.page_count(), [&](size_t task) {
    if (!is_readable) return;
    if (!guard.attempt([&] {
          task == 0 ? add_loose_slots() : static_cast<void>(sum += sum_of(addresses.page(task - 1)));
        }))
      is_readable = false;
  });
  return is_readable && sum == digest;
}

}  // namespace heapstress

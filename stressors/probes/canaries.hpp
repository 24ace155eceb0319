// What the probes share. A probe is a stressor that aims at one kind of fault, where graph-fuzz relies on
// luck.
//
// Probes hide canaries: small objects of one size, each with a child, so that a canary which was kept but
// never scanned shows too. A freed canary may go on looking right, so probes refill the heap with objects of
// that size, and watch some canaries through weak references, which a collector clears when it loses them.
#pragma once

#include <set>

#include "stressors/support.hpp"

namespace heapstress::probes {

// The functions below use these two, and leave them null.
constexpr Reg kScratch{30}, kOtherScratch{31};

void allocate_canary(Mutator& mutator, Reg to);
// Allocates garbage of the canaries' size until the next collection, or for at most `most_bytes`.
void overwrite_freed_canaries(Mutator& mutator, Controller& controller, uint64_t most_bytes);

// Waits for the end of the cycle that began after `before`: by allocating, if the plugin cannot be asked to.
void await_cycle(Mutator& mutator, Controller& controller, const CollectionCounts& before);
// Runs a whole concurrent cycle. False if the plugin has none, or this is not thread 0.
bool run_cycle(Mutator& mutator, Controller& controller);

// Slots for an array that is just large enough to be treated as large, if a sixth of the thread's share
// allows.
uint32_t large_array_slots(const Controller& controller);

// False where threads only take turns: in a deterministic run, or on one processor.
bool can_race(const Controller& controller);
// Demands the collector's count of a race if "racing_rounds" were counted, and hopes for `enough` of it.
void confirm_race(Proof& proof, const std::string& situation, uint64_t enough, const std::string& what);

// The pages that objects have lain in, which shows when the collector uses memory again.
class UsedPages {
 public:
  // Both do nothing where the plugin hides its addresses.
  void add(Mutator& mutator, Reg object);
  bool overlaps(Mutator& mutator, Reg object) const;
  void clear() { pages_.clear(); }

 private:
  std::set<uint64_t> pages_;
};

// Each way to write a slot has a barrier of its own.
enum class Write { kStore, kExchange, kCompareExchange, kCopy };
std::vector<Write> offered_writes(const Controller& controller);
void write_slot(Mutator& mutator, Write how, Reg holder, uint32_t slot, Reg value);
// The same by a bulk copy of any length, which leaves the other slots as they were.
void write_within_range(Mutator& mutator, Random& random, Reg holder, uint32_t slot, Reg value);

template <typename Item>
Item any_of(const std::vector<Item>& items, Random& random) {
  return items[random.below(items.size())];
}

}  // namespace heapstress::probes

#include "stressors/probes/canaries.hpp"

#include <algorithm>
#include <utility>

#include "harness/base/machine.hpp"

namespace heapstress::probes {
namespace {

// From the first to one past the last.
std::pair<uint64_t, uint64_t> pages_of(Mutator& mutator, Reg object) {
  constexpr uint64_t kPageBytes = 4 * kKiB;
  const std::optional<uint64_t> start = mutator.address(object);
  if (!start) return {};
  const uint64_t end = *start + object_bytes(mutator.slot_count(object), mutator.payload_words(object));
  return {*start / kPageBytes, (end - 1) / kPageBytes + 1};
}

}  // namespace

void allocate_canary(Mutator& mutator, Reg to) {
  mutator.allocate(to, 1, 1);
  mutator.allocate(kScratch, 0, 2);
  mutator.store(to, 0, kScratch);
  mutator.drop(kScratch);
}

void overwrite_freed_canaries(Mutator& mutator, Controller& controller, uint64_t most_bytes) {
  constexpr uint32_t kObjectsInStep = 1024, kWordsAfterHeader = 3;
  // Each allocation is a hundred times dearer through handles.
  if (controller.has(HS_TABLE_HANDLES)) most_bytes = std::min(most_bytes, 64 * kKiB);
  const uint64_t pauses = controller.collections().pauses();
  for (uint64_t bytes = 0; bytes < most_bytes && controller.collections().pauses() == pauses;) {
    mutator.churn(kObjectsInStep, kWordsAfterHeader);
    bytes += kObjectsInStep * object_bytes(1, 1);
  }
}

void await_cycle(Mutator& mutator, Controller& controller, const CollectionCounts& before) {
  constexpr uint32_t kMostRounds = 64;
  if (!mutator.cycle_phases().empty()) return mutator.finish_cycle();
  for (uint32_t round = 0; round < kMostRounds; ++round) {
    const CollectionCounts now = controller.collections();
    if (now.marking_cycles > before.marking_cycles || now.full > before.full) return;
    overwrite_freed_canaries(mutator, controller,
                             std::min(controller.heap().max_heap_bytes, 256 * kMiB) / kMostRounds);
  }
}

bool run_cycle(Mutator& mutator, Controller& controller) {
  if (!mutator.cycle_phases().empty()) return complete_cycle(mutator, controller);
  const CollectionCounts before = controller.collections();
  if (controller.thread_index() != 0 || !mutator.collect(Collection::kCycle)) return false;
  await_cycle(mutator, controller, before);
  return true;
}

uint32_t large_array_slots(const Controller& controller) {
  const uint64_t threshold_bytes = controller.heap().large_object_bytes;
  const uint64_t bytes = std::min(
      {threshold_bytes != 0 ? threshold_bytes : 256 * kKiB, controller.live_share_bytes() / 6, 16 * kMiB});
  return std::max<uint64_t>(1, bytes / sizeof(hs_ref));
}

bool can_race(const Controller& controller) { return !controller.is_deterministic() && usable_cores() > 1; }

void confirm_race(Proof& proof, const std::string& situation, uint64_t enough, const std::string& what) {
  const std::string count_name = "situation." + situation;
  if (proof.count("racing_rounds") == 0 && proof.count(count_name) == 0)
    return proof.leave_unconfirmed(what, "only one of those threads could run at a time");
  proof.confirm({situation}, what);
  if (proof.is_counted(count_name)) proof.hope_for(count_name, enough);
}

void UsedPages::add(Mutator& mutator, Reg object) {
  for (auto [page, end] = pages_of(mutator, object); page < end; ++page) pages_.insert(page);
}

bool UsedPages::overlaps(Mutator& mutator, Reg object) const {
  const auto [first, end] = pages_of(mutator, object);
  const auto found = pages_.lower_bound(first);
  return found != pages_.end() && *found < end;
}

std::vector<Write> offered_writes(const Controller& controller) {
  std::vector<Write> writes = {Write::kStore};
  if (controller.has(HS_TABLE_ATOMIC))
    writes.insert(writes.end(), {Write::kExchange, Write::kCompareExchange});
  if (controller.has(HS_TABLE_BULK)) writes.push_back(Write::kCopy);
  return writes;
}

void write_slot(Mutator& mutator, Write how, Reg holder, uint32_t slot, Reg value) {
  switch (how) {
    case Write::kStore:
      return mutator.store(holder, slot, value);
    case Write::kExchange:
      mutator.move(kScratch, value);
      mutator.exchange(holder, slot, kScratch);
      break;
    case Write::kCompareExchange:
      mutator.move(kScratch, value);
      mutator.load(kOtherScratch, holder, slot);
      mutator.compare_exchange(holder, slot, kOtherScratch, kScratch);
      mutator.drop(kOtherScratch);
      break;
    case Write::kCopy:
      mutator.allocate(kScratch, 1);
      mutator.store(kScratch, 0, value);
      mutator.copy_slots(kScratch, 0, holder, slot, 1);
      break;
  }
  mutator.drop(kScratch);
}

void write_within_range(Mutator& mutator, Random& random, Reg holder, uint32_t slot, Reg value) {
  const auto reach = [&](uint32_t most) { return random.one_in(2) ? 0 : random.below(most + 1); };
  const uint32_t before = reach(slot);
  const uint32_t count = before + 1 + reach(mutator.slot_count(holder) - 1 - slot);
  mutator.allocate(kScratch, count);
  // Around the slot, so that no barrier sees its old value early.
  mutator.copy_slots(holder, slot - before, kScratch, 0, before);
  mutator.copy_slots(holder, slot + 1, kScratch, before + 1, count - before - 1);
  mutator.store(kScratch, before, value);
  mutator.copy_slots(kScratch, 0, holder, slot - before, count);
  mutator.drop(kScratch);
}

}  // namespace heapstress::probes

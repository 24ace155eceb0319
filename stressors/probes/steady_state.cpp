// Repeats one round of work that uses every table and every kind of collection, and leaves nothing alive. A
// collector's logs, sets and lists must then level off too. The C library counts them to the byte, so a leak
// shows that would take hours to show in resident memory.
//
// Each span has twice the rounds of the one before. A pool or a cache stops growing at some time, and a leak
// keeps its rate, so growth is followed for as long as it does, until it is ample.

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <utility>

#include "harness/base/text.hpp"
#include "harness/run/limits.hpp"
#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::steady_state {
namespace {

constexpr Reg kHolders = r0, kHolder = r1, kObject = r2, kLarge = r3;
constexpr uint32_t kHolderCount = 16, kHolderSlots = 1024, kFeaturedObjects = 8;

void use_tables(Mutator& mutator, Controller& controller, uint32_t number) {
  if (controller.has(HS_TABLE_WEAK)) mutator.set_weak(number, kObject);
  if (controller.has(HS_TABLE_EPHEMERON)) mutator.set_ephemeron(number, kObject, kHolder);
  if (controller.has(HS_TABLE_FINALIZER)) mutator.add_finalizer(kObject);
  if (controller.has(HS_TABLE_HASH)) mutator.identity_hash(kObject);
  if (controller.has(HS_TABLE_METASPACE)) mutator.define_class(kObject, 200);
  if (controller.has(HS_TABLE_PIN) && mutator.pin(0, kObject)) mutator.pin(0, kNull);
  if (controller.has(HS_TABLE_CODE_CACHE) &&
      mutator.allocate_blob(0, mutator.code_heaps().at(0).blob_type, 64)) {
    mutator.free_blob(0);
  }
}

// On every other card of the holders that stay.
void link_holders(Mutator& mutator, Controller& controller, Reg target) {
  for (uint32_t index = 0; index < kHolderCount; index += 2) {
    mutator.load(kHolder, kHolders, index);
    for (uint32_t slot = controller.random().below(64); slot < mutator.slot_count(kHolder); slot += 128)
      mutator.store(kHolder, slot, target);
  }
}

void run_round(Mutator& mutator, Controller& controller) {
  const uint32_t slots = std::min<uint64_t>(kHolderSlots, controller.live_share_bytes() / 32 / kHolderCount);
  mutator.allocate(kHolders, kHolderCount);
  for (uint32_t index = 0; index < kHolderCount; ++index) {
    mutator.allocate(kHolder, slots);
    mutator.store(kHolders, index, kHolder);
  }
  collect_young(mutator);
  mutator.allocate(kLarge, 0, std::min(large_array_slots(controller), 8 * kHolderSlots));
  link_holders(mutator, controller, kLarge);
  for (uint32_t number = 0; number < kFeaturedObjects; ++number) {
    controller.has("string-dedup") && number == 0
        ? mutator.allocate_string(kObject, controller.random().below(1000))
        : mutator.allocate(kObject, 1);
    if (number > 0) use_tables(mutator, controller, number);
    mutator.store(kHolders, 2 * number + 1, kObject);
  }
  complete_cycle(mutator, controller);
  mutator.fail_copies(controller.random().one_in(4) ? 4 : 0);
  for (uint32_t count = 0; count < 2; ++count) {
    allocate_canary(mutator, kObject);
    link_holders(mutator, controller, kObject);
    collect_young(mutator);
  }
  mutator.fail_copies(0);
  for (const Reg reg : {kHolders, kHolder, kObject, kLarge}) mutator.drop(reg);
  mutator.settle();
}

int64_t malloc_bytes_after(Mutator& mutator, Controller& controller, uint64_t rounds) {
  for (uint64_t count = 0; count < rounds; ++count) run_round(mutator, controller);
  controller.flush_events();
  const struct mallinfo2 info = mallinfo2();
  return static_cast<int64_t>(info.uordblks + info.hblkhd);
}

void follow_growth(Mutator& mutator, Controller& controller) {
  constexpr int64_t kFirstRounds = 16, kLeastRounds = 64, kMostRounds = 16 << 10;
  constexpr int64_t kLeastBytesInRound = 128, kAmpleBytes = 2 * kMiB, kSteadySpans = 3;
  int64_t bytes = malloc_bytes_after(mutator, controller, kFirstRounds);
  int64_t last_rate = 0, steady_spans = 0, steady_bytes = 0, steady_rounds = 0;
  for (int64_t rounds = kFirstRounds; rounds <= kMostRounds; rounds *= 2) {
    const int64_t before = std::exchange(bytes, malloc_bytes_after(mutator, controller, rounds));
    const int64_t rate = (bytes - before) / rounds;
    controller.add("steady_rounds", rounds);
    if (rate < kLeastBytesInRound && rounds >= kLeastRounds) return;
    if (rate < kLeastBytesInRound || rate < last_rate / 2) steady_spans = steady_bytes = steady_rounds = 0;
    last_rate = rate;
    steady_bytes += bytes - before;
    steady_rounds += rounds;
    if (++steady_spans < kSteadySpans || steady_bytes < kAmpleBytes) continue;
    controller.fail("leak",
                    fmt::format("Memory from malloc grew by {} in {} equal rounds of collections that "
                                "left nothing alive, and still grows by {} in each.",
                                format_bytes(steady_bytes), steady_rounds, format_bytes(rate)));
  }
}

void repeat_rounds(Mutator& mutator, Controller& controller) {
  if (controller.has(HS_TABLE_HANDLES)) controller.skip("a virtual machine grows for reasons of its own");
  if (controller.thread_index() != 0) return;
  if (controller.has("conservative") || is_memory_instrumented()) {
    while (controller.next_iteration()) run_round(mutator, controller);
    return;
  }
  // A heap that comes from malloc has then all that it will get.
  mutator.churn(2 * std::min(controller.heap().max_heap_bytes, 256 * kMiB) / kKiB, 125);
  while (controller.next_iteration()) follow_growth(mutator, controller);
}

void prove(Proof& proof) {
  proof.require("collections");
  if (proof.count("steady_rounds") == 0)
    proof.leave_unconfirmed("the collector's own memory levels off", "its growth could not be measured");
}

std::vector<std::string> flags(uint64_t /*heap_bytes*/, uint64_t /*seed*/) {
  return {"-XX:G1HeapRegionSize=64k",
          "-XX:MaxTenuringThreshold=0",
          "-XX:G1ConcRefinementGreenZone=0",
          "-XX:G1UpdateBufferSize=8",
          "-XX:G1RSetSparseRegionEntries=1",
          "-XX:G1HeapWastePercent=0",
          "-XX:G1MixedGCLiveThresholdPercent=100",
          "-XX:+UseStringDeduplication"};
}

const Registration kRegistration({
    .name = "steady-state",
    .summary = "repeats a round of every kind of collection; the collector's own memory must level off",
    .threads = 1,
    .heap_bytes = 8 * kMiB,
    .flags = flags,
    .run = repeat_rounds,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::steady_state

// One array of more than 2^28 bytes at a time, of slots and of payload in turn. Canaries sit on both sides of
// each power of two, where a narrow index, offset or length wraps. The slots are read back one by one, since
// a walk of the whole array after each collection would cost more than all the rest.

#include <algorithm>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::huge_arrays {
namespace {

constexpr Reg kArray = r0, kCanary = r1, kGarbage = r2, kNeighbour = r3;

std::vector<uint32_t> edge_slots(uint32_t slots) {
  // Less the header too, since it may be the offset in the object that wraps.
  constexpr uint32_t kHeaderWords = sizeof(hs_object) / 8;
  std::vector<uint32_t> edges = {slots - 1};
  for (uint64_t power = 256; power + 1 < slots; power *= 2)
    edges.insert(edges.end(),
                 {static_cast<uint32_t>(power - kHeaderWords - 1), static_cast<uint32_t>(power)});
  return edges;
}

void plant_canaries(Mutator& mutator, Controller& controller, const std::vector<uint32_t>& slots,
                    const std::vector<Write>& writes) {
  for (const uint32_t slot : slots) {
    allocate_canary(mutator, kCanary);
    write_slot(mutator, any_of(writes, controller.random()), kArray, slot, kCanary);
  }
  mutator.drop(kCanary);
}

void fetch_canaries(Mutator& mutator, Controller& controller, const std::vector<uint32_t>& slots) {
  overwrite_freed_canaries(mutator, controller, 64 * kKiB);
  for (const uint32_t slot : slots) {
    mutator.load(kCanary, kArray, slot);
    mutator.load(kCanary, kCanary, 0);
  }
  mutator.drop(kCanary);
}

// Only the copy's barrier knows of the canary at the far end of a range of more than 2^16 slots.
void copy_long_range(Mutator& mutator, Controller& controller) {
  const uint32_t slots = mutator.slot_count(kArray);
  const uint32_t count = std::min(slots / 4, (1U << 17) + controller.random().below(1000));
  if (!controller.has(HS_TABLE_BULK) || count == 0) return;
  const uint32_t from = slots - 3 * count, to = slots - count;
  allocate_canary(mutator, kCanary);
  mutator.store(kArray, from + count - 1, kCanary);
  mutator.copy_slots(kArray, from, kArray, to, count);
  mutator.store(kArray, from + count - 1, kNull);
  mutator.drop(kCanary);
}

void try_array_of_slots(Mutator& mutator, Controller& controller, uint32_t words) {
  const std::vector<uint32_t> edges = edge_slots(words);
  mutator.allocate(kArray, words);
  mutator.drop(kGarbage);
  plant_canaries(mutator, controller, edges, offered_writes(controller));
  copy_long_range(mutator, controller);
  if (controller.has("generational")) {
    mutator.allocate(kNeighbour, 0);
    promote(mutator, kNeighbour);
    fetch_canaries(mutator, controller, edges);
  }
  if (run_cycle(mutator, controller)) fetch_canaries(mutator, controller, edges);
  mutator.collect(Collection::kFull);
  fetch_canaries(mutator, controller, edges);
  if (!controller.has("generational")) return;
  // Few slots lie past the last power of two, so each kind of write must reach them.
  for (const Write write : offered_writes(controller)) {
    plant_canaries(mutator, controller, edges, {write});
    collect_young(mutator);
    fetch_canaries(mutator, controller, edges);
  }
}

void try_array_of_payload(Mutator& mutator, Controller& controller, uint32_t words) {
  mutator.allocate(kArray, 1, words - 1);
  mutator.drop(kGarbage);
  mutator.write(kArray, words - 2, controller.random().next());
  if (controller.has(HS_TABLE_HASH)) mutator.identity_hash(kArray);
  plant_canaries(mutator, controller, {0}, offered_writes(controller));
  allocate_canary(mutator, kNeighbour);
  mutator.collect(Collection::kFull);
  mutator.check();
}

void use_huge_arrays(Mutator& mutator, Controller& controller) {
  const uint64_t room_bytes = controller.live_share_bytes() * 7 / 8;
  // Each slot costs a call through handles.
  const uint64_t wanted_bytes =
      controller.option("array-size") / (controller.has(HS_TABLE_HANDLES) ? 128 : 1);
  const uint32_t words =
      std::clamp<uint64_t>(std::min(wanted_bytes, room_bytes) / 8, 2, HS_SHAPE_MAX_COUNT - 1);
  while (controller.next_iteration()) {
    // It dies at once, so that compaction has a reason to move the array.
    mutator.allocate(kGarbage, 0, std::min(words / 16, large_array_slots(controller)));
    (controller.iteration() % 2 == 0 ? try_array_of_slots : try_array_of_payload)(mutator, controller, words);
    mutator.drop(kArray);
    mutator.drop(kNeighbour);
    // So that the next array takes the same memory.
    run_on_first_thread(controller, [&] { mutator.settle(); });
    controller.add("arrays_past_256_mib", object_bytes(words, 0) > 256 * kMiB ? 1 : 0);
  }
}

void prove(Proof& proof) {
  proof.require("collections");
  if (proof.count("arrays_past_256_mib") == 0)
    proof.leave_unconfirmed("arrays past 2^28 bytes work",
                            "the heap or the options allowed only smaller ones");
}

const Registration kRegistration({
    .name = "huge-arrays",
    .summary = "arrays of more than 2^28 bytes, with lone references around each power of two",
    .options = {{"array-size", 258 * kMiB, "bytes in an array, if the heap has room", kKiB, 2 * kGiB}},
    .threads = 1,
    .heap_bytes = kGiB,
    .flags =
        [](uint64_t heap_bytes, uint64_t) {
          return std::vector<std::string>{young_flag(std::min(heap_bytes, 64 * kMiB), 8),
                                          "-XX:MaxTenuringThreshold=1"};
        },
    .run = use_huge_arrays,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::huge_arrays

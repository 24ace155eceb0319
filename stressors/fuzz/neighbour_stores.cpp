// Threads store plainly into different slots of one old object, at the same moment.
//
// A barrier that logs or marks whole objects acts only at the first store after a collection, so there are
// many objects, and a collection after each pass. A common cursor keeps the threads on the same one. Each
// store puts in a young object and takes out an older one, and is then the only path to either.
//
// Half of the threads nap now and then. Each time one wakes up it preempts another at some instruction, and
// goes on with that one's object, so the race happens on a single or a busy processor too.

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "stressors/support.hpp"

namespace heapstress::neighbour_stores {
namespace {

constexpr Reg kTable = r0, kHolder = r1, kFresh = r2, kTaken = r3, kValue = r4, kOld = r5;

// Threads overwrite each other's steps on purpose.
std::atomic<uint32_t> cursor = 0;

uint32_t holder_count(const Controller& controller) {
  const uint64_t bytes_for_each = 4 * object_bytes(1, 0);
  return std::clamp<uint64_t>(controller.live_share_bytes() / 2 / bytes_for_each, 1, 2048);
}

void build_holders(Mutator& mutator, const Controller& controller) {
  mutator.allocate(kTable, holder_count(controller));
  for (uint32_t index = 0; index < mutator.slot_count(kTable); ++index) {
    mutator.allocate_shared(kHolder, controller.thread_count());
    mutator.store(kTable, index, kHolder);
  }
  mutator.publish(kTable);
  mutator.collect(Collection::kFull);
}

// Returns how often another thread stored between two of this one's stores.
uint64_t store_in_step(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kStoresBetweenNaps = 16;
  const uint32_t holders = mutator.slot_count(kTable);
  const uint32_t slot = controller.thread_index();
  const bool naps = slot % 2 == 1 && controller.iteration() % 2 == 1;
  const uint32_t stores = naps ? holders / kStoresBetweenNaps : holders;
  // Allocating first keeps the loop of stores tight.
  mutator.allocate(kFresh, stores);
  mutator.allocate(kTaken, stores);
  for (uint32_t index = 0; index < stores; ++index) {
    mutator.allocate(kValue, 0);
    mutator.store(kFresh, index, kValue);
  }
  controller.barrier();

  uint64_t meetings = 0;
  for (uint32_t index = 0, expected = 0; index < stores; ++index) {
    if (naps && index % kStoresBetweenNaps == 0) {
      mutator.blocking([] { std::this_thread::sleep_for(std::chrono::microseconds(1)); });
    }
    mutator.load(kValue, kFresh, index);
    const uint32_t place = cursor.load(std::memory_order_relaxed) % holders;
    mutator.load(kHolder, kTable, place);
    mutator.load(kOld, kHolder, slot);
    mutator.store(kHolder, slot, kValue);
    cursor.store(place + 1, std::memory_order_relaxed);
    mutator.store(kTaken, index, kOld);
    if (std::exchange(expected, (place + 1) % holders) != place && index > 0) ++meetings;
  }
  for (const Reg reg : {kFresh, kValue, kOld}) mutator.drop(reg);
  controller.add("neighbour_stores", stores);
  return meetings;
}

// Every other pass is made while a cycle is marking.
void collect_after_pass(Mutator& mutator, Controller& controller) {
  const auto phases = static_cast<uint32_t>(mutator.cycle_phases().size());
  if (phases > 0) mutator.finish_cycle();
  collect_young(mutator);
  mutator.check();
  if (!controller.random().one_in(2)) return;
  if (phases > 0) {
    mutator.run_to(controller.random().below(phases));
  } else {
    mutator.collect(Collection::kCycle);
  }
}

void store_side_by_side(Mutator& mutator, Controller& controller) {
  if (controller.thread_index() == 0) build_holders(mutator, controller);
  controller.barrier();
  mutator.acquire(kTable, 0);
  while (controller.next_iteration()) {
    const uint64_t meetings = store_in_step(mutator, controller);
    if (controller.thread_count() > 1) controller.add("stores_after_a_neighbour", meetings);
    controller.barrier();
    if (controller.thread_index() == 0) collect_after_pass(mutator, controller);
  }
  if (controller.thread_index() == 0 && !mutator.cycle_phases().empty()) mutator.finish_cycle();
}

void prove(Proof& proof) {
  proof.require("neighbour_stores");
  if (proof.is_counted("stores_after_a_neighbour")) proof.hope_for("stores_after_a_neighbour");
  if (proof.count("stores_after_a_neighbour") == 0) {
    proof.leave_unconfirmed("two threads stored into one object at once",
                            "no thread stored during another's pass");
  }
}

const Registration kRegistration({
    .name = "neighbour-stores",
    .summary = "threads store into different slots of the same old objects at the same moment",
    .threads = 2,
    .heap_bytes = 32 * kMiB,
    .flags = [](uint64_t, uint64_t) { return std::vector<std::string>{"-XX:MaxTenuringThreshold=1"}; },
    .run = store_side_by_side,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::neighbour_stores

// Makes and destroys millions of weak references and ephemerons, with few in use at once. Their tables may
// lie outside the heap, where only the process's resident memory shows that they grow without end.

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::weak_churn {
namespace {

constexpr Reg kLive = r0, kDying = r1;
constexpr uint32_t kReferencesInIteration = 1 << 16, kWarmUpIterations = 3;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kFreedMemoryIsReused = false;
#else
constexpr bool kFreedMemoryIsReused = true;
#endif

uint64_t resident_bytes() {
  uint64_t mapped_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

// Some are cleared by the time that they are destroyed, and some are not.
void replace_references(Mutator& mutator, Controller& controller) {
  const bool has_ephemerons = controller.has(HS_TABLE_EPHEMERON);
  const uint32_t count = kReferencesInIteration / controller.thread_count();
  for (uint32_t made = 0; made < count; ++made) {
    const uint32_t number = made % kReferenceCount;
    if (number == 0) mutator.allocate(kDying, 0);
    mutator.set_weak(number, number % 2 == 0 ? kLive : kDying);
    if (has_ephemerons) mutator.set_ephemeron(number, number % 2 == 0 ? kLive : kDying, kLive);
  }
  mutator.drop(kDying);
  controller.add("weak_references_made", count);
}

// The whole heap may become resident meanwhile. Growth that is small for each reference is something else's.
void check_growth(Controller& controller, uint64_t first_bytes) {
  constexpr uint64_t kSlackBytes = 8 * kMiB, kLeastLeakedBytesForEach = 4;
  const uint64_t references = (controller.iteration() - kWarmUpIterations) * kReferencesInIteration;
  const uint64_t grown_bytes = std::max(resident_bytes(), first_bytes) - first_bytes;
  const uint64_t allowed_bytes =
      controller.heap().max_heap_bytes + kSlackBytes + controller.thread_count() * kMiB;
  if (grown_bytes <= std::max(allowed_bytes, references * kLeastLeakedBytesForEach)) return;
  controller.fail("leak", fmt::format("Resident memory grew by {} while {} weak references{} were made and "
                                      "destroyed. The whole heap has only {}.",
                                      format_bytes(grown_bytes), references,
                                      controller.has(HS_TABLE_EPHEMERON) ? " and as many ephemerons" : "",
                                      format_bytes(controller.heap().max_heap_bytes)));
}

void churn_weak_tables(Mutator& mutator, Controller& controller) {
  // A virtual machine grows for reasons of its own.
  const bool measures = kFreedMemoryIsReused && !controller.has(HS_TABLE_HANDLES);
  uint64_t first_bytes = 0;
  mutator.allocate(kLive, 0);
  while (controller.next_iteration()) {
    replace_references(mutator, controller);
    controller.barrier();
    if (controller.thread_index() != 0) continue;
    mutator.settle();
    mutator.get_weak(kDying, 1);
    if (mutator.is_null(kDying)) controller.add("weak_references_seen_cleared");
    if (controller.iteration() == kWarmUpIterations) first_bytes = resident_bytes();
    if (controller.iteration() <= kWarmUpIterations || !measures) continue;
    check_growth(controller, first_bytes);
    controller.add("growth_checks");
  }
}

void prove(Proof& proof) {
  proof.require("weak_references_seen_cleared");
  if (proof.count("growth_checks") == 0)
    proof.leave_unconfirmed("the memory of weak references is reused", "its growth could not be measured");
}

const Registration kRegistration({
    .name = "weak-churn",
    .summary = "replaces weak references and ephemerons without end; memory must level off",
    .needs = {HS_TABLE_WEAK},
    .threads = 1,
    .heap_bytes = 12 * kMiB,
    .run = churn_weak_tables,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::weak_churn

// One thread collects while the others only read. They never allocate, block or end, so a pause gets its way
// only through their polls. In other workloads each thread soon does one of those, which hides a poll that
// does nothing.

#include <fmt/format.h>

#include <atomic>
#include <ctime>
#include <thread>

#include "stressors/support.hpp"

namespace heapstress::probes::polling {
namespace {

constexpr Reg kHolder = r0, kTarget = r1;

// A process runs one case.
std::atomic<uint64_t> finished_collections = 0, batches_read = 0;
std::atomic<bool> is_over = false;

// Unlike the wall clock, it stands still while the machine is busy or the job is suspended.
time_t own_processor_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec;
}

void read_one_batch(Mutator& mutator) {
  for (int count = 0; count < 256; ++count) mutator.load(kTarget, kHolder, 0);
  std::this_thread::yield();
}

void read_until_over(Mutator& mutator, Controller& controller) {
  constexpr time_t kPatienceSeconds = 5;
  while (!is_over) {
    const uint64_t seen = finished_collections;
    const time_t start_s = own_processor_seconds();
    while (!is_over && finished_collections == seen) {
      read_one_batch(mutator);
      ++batches_read;
      if (own_processor_seconds() - start_s <= kPatienceSeconds) continue;
      controller.fail("hang",
                      fmt::format("This thread has polled for {} s of its processor time, and another "
                                  "thread's collection of an almost empty heap has still not ended.",
                                  kPatienceSeconds));
    }
  }
}

void collect_among_readers(Mutator& mutator, Controller& controller) {
  if (controller.thread_count() < 2 || controller.is_deterministic())
    controller.leave_untested("it takes two threads that run at the same time");
  mutator.allocate(kHolder, 1);
  mutator.allocate(kTarget, 0, 1);
  mutator.store(kHolder, 0, kTarget);
  controller.barrier();
  if (controller.thread_index() != 0) return read_until_over(mutator, controller);

  while (controller.next_iteration()) {
    for (const uint64_t seen = batches_read; batches_read == seen;) read_one_batch(mutator);
    if (controller.iteration() % 4 == 3) {
      mutator.collect(Collection::kFull);
    } else if (controller.iteration() % 4 != 2 || !complete_cycle(mutator, controller)) {
      collect_young(mutator);
    }
    ++finished_collections;
    controller.add("collections_among_readers");
  }
  is_over = true;
}

const Registration kRegistration({
    .name = "polling",
    .summary = "collects while other threads do nothing but read and poll",
    .threads = 2,
    .heap_bytes = 16 * kMiB,
    .run = collect_among_readers,
    .prove = [](Proof& proof) { proof.require("collections_among_readers"); },
});

}  // namespace
}  // namespace heapstress::probes::polling

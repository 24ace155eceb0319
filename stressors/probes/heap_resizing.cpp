// A heap that starts small grows to most of what it promises, is left with a few scattered survivors, idles,
// and grows again with other shapes. Collectors commit and give back memory and side tables on the way, some
// from a timer, and then take that memory to be zero or unused.

#include <algorithm>
#include <chrono>
#include <thread>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::heap_resizing {
namespace {

constexpr Reg kChain = r0, kLink = r1, kSurvivors = r2, kCanary = r3;
constexpr uint32_t kSurvivorCount = 64, kNextSlot = 0, kCanarySlot = 1;

class HeapResizing {
 public:
  HeapResizing(Mutator& mutator, Controller& controller)
      : mutator_(mutator), controller_(controller), random_(controller.random()) {
    mutator_.allocate(kSurvivors, kSurvivorCount);
    committed_bytes_ = mutator_.stats().committed_bytes;
  }

  void run_round() {
    grow();
    run_on_first_thread(controller_, [&] { note_size(); });
    mutator_.drop(kChain);
    run_on_first_thread(controller_, [&] { invite_shrinking(); });
    write_to_survivors();
    idle();
    // The thread's buffer, and all else that it had, must have outlasted the wait.
    write_to_survivors();
    run_on_first_thread(controller_, [&] {
      note_size();
      mutator_.check();
    });
  }

 private:
  // With small links, with large ones, or in one leap and then with small ones.
  void grow() {
    const uint64_t shape = controller_.iteration() % 3;
    const uint64_t wanted_bytes = controller_.live_share_bytes() * random_.between(50, 80) / 100;
    const uint32_t small_words = std::min<uint64_t>(500, wanted_bytes / kSurvivorCount / 64);
    uint64_t survivors = 0;
    for (uint64_t bytes = 0; bytes < wanted_bytes;) {
      uint64_t words = random_.between(small_words / 4, small_words);
      if (shape == 1 && bytes < wanted_bytes / 2 && random_.one_in(16))
        words = large_array_slots(controller_);
      if (shape == 2 && bytes == 0)
        words = std::min<uint64_t>(wanted_bytes / (controller_.has("moving") ? 2 : 16) / 8,
                                   HS_SHAPE_MAX_COUNT - 1);
      mutator_.allocate(kLink, 2, words);
      mutator_.store(kLink, kNextSlot, kChain);
      mutator_.move(kChain, kLink);
      bytes += object_bytes(2, words);
      if (survivors >= kSurvivorCount || bytes < survivors * wanted_bytes / kSurvivorCount) continue;
      mutator_.allocate(kLink, 2, random_.skewed(small_words));
      mutator_.store(kSurvivors, survivors++, kLink);
    }
    mutator_.drop(kLink);
    write_to_survivors();
    collect_young(mutator_);
  }

  void write_to_survivors() {
    for (uint32_t number = random_.below(4); number < kSurvivorCount; number += 4) {
      mutator_.load(kLink, kSurvivors, number);
      allocate_canary(mutator_, kCanary);
      mutator_.store(kLink, kCanarySlot, kCanary);
    }
    mutator_.drop(kLink);
    mutator_.drop(kCanary);
  }

  // Some collectors shrink in steps, and some only when a cycle ends.
  void invite_shrinking() {
    mutator_.check();
    const bool by_cycles = controller_.iteration() % 2 == 1;
    for (uint32_t count = random_.between(1, 4); count > 0; --count) {
      if (!by_cycles || !run_cycle(mutator_, controller_)) mutator_.collect(Collection::kFull);
    }
    note_size();
  }

  // The second round waits longest, since the heap has been through every state by then.
  void idle() {
    const uint64_t longest_ms = controller_.option("idle-ms");
    const uint64_t milliseconds =
        controller_.iteration() % 16 == 1 ? longest_ms : random_.skewed(longest_ms / 32);
    if (controller_.thread_index() == 0 && random_.one_in(3)) mutator_.collect(Collection::kCycle);
    controller_.barrier();
    // In a deterministic run the threads would wait one after another.
    if (controller_.is_deterministic() && controller_.thread_index() != 0) return;
    mutator_.blocking([&] { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); });
    if (controller_.thread_index() == 0) controller_.add("idle_ms", milliseconds);
  }

  void note_size() {
    const uint64_t now_bytes = mutator_.stats().committed_bytes;
    controller_.add("heap_growths", now_bytes > committed_bytes_ ? 1 : 0);
    controller_.add("heap_shrinkings", now_bytes < committed_bytes_ ? 1 : 0);
    committed_bytes_ = now_bytes;
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  uint64_t committed_bytes_ = 0;
};

void resize_heap(Mutator& mutator, Controller& controller) {
  HeapResizing probe(mutator, controller);
  while (controller.next_iteration()) probe.run_round();
}

void prove(Proof& proof) {
  proof.require("collections");
  if (proof.count("heap_growths") + proof.count("heap_shrinkings") == 0)
    proof.leave_unconfirmed("the heap grew or shrank", "its committed size never changed");
}

std::vector<std::string> flags(uint64_t /*heap_bytes*/, uint64_t /*seed*/) {
  return {"-Xms2m", "-XX:MaxTenuringThreshold=1", "-XX:MinHeapFreeRatio=10", "-XX:MaxHeapFreeRatio=30",
          "-XX:G1PeriodicGCInterval=100"};
}

const Registration kRegistration({
    .name = "heap-resizing",
    .summary = "a heap that grows, shrinks to scattered survivors, idles and grows again",
    .options = {{"idle-ms", 1100, "the longest wait, in milliseconds", 0, 30'000}},
    .threads = 2,
    .flags = flags,
    .run = resize_heap,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::heap_resizing

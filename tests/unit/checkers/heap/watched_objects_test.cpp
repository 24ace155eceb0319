// A partial checkpoint must give the verdict that a whole one would.

#include <sys/mman.h>

#include "tests/unit/catch.hpp"
#include "tests/unit/harness/fake_heap.hpp"

namespace heapstress {
namespace {

// r0 is a table of nodes, each with two slots and two words, all of them watched.
struct WatchedHeap : FakeHeap {
  static constexpr uint32_t kNodes = 12'000;

  WatchedHeap() {
    mutator().access().fast_paths_to_offer(false)->load_path = HS_LOAD_PLAIN;
    mutator().allocate(r0, kNodes);
    for (uint32_t node = 0; node < kNodes; ++node) renew(node);
    for (int round = 0; round < 3; ++round) REQUIRE(verdict_after_collection() == "sound");
    REQUIRE(was_partial);
  }

  void renew(uint32_t node) {
    mutator().allocate(r1, 2, 2);
    mutator().store(r0, node, r1);
    mutator().drop(r1);
  }
  hs_ref& slot_of(uint32_t node) { return hs_slots(object(r0))[node]; }
};

}  // namespace

TEST_CASE("whatever the mutators do to watched objects, checkpoints stay partial") {
  WatchedHeap heap;
  Mutator& mutator = heap.mutator();
  Random random(GENERATE(1, 2, 3));
  for (int round = 0; round < 20; ++round) {
    for (int step = 0; step < 200; ++step) {
      // Few enough that the same slots change again and again.
      const auto any_node = [&] { return random.below(40); };
      mutator.load(r2, r0, any_node());
      mutator.load(r3, r0, any_node());
      // clang-format off
      switch (random.below(7)) {
        case 0:  heap.renew(any_node()); break;
        case 1:  mutator.store(r2, random.below(2), r3); break;
        case 2:  mutator.store(r2, random.below(2), kNull); break;
        case 3:  mutator.write(r2, random.below(2), random.next()); break;
        case 4:  mutator.exchange(r2, random.below(2), r3); break;
        case 5:  mutator.copy_slots(r0, any_node(), r0, any_node(), 3); break;
        default: mutator.allocate_bare(r3, 1), mutator.store(r2, 0, r3);
      }
      // clang-format on
    }
    REQUIRE(heap.verdict_after_collection() == "sound");
    REQUIRE(heap.was_partial);
  }
  CHECK(heap.verdict() == "sound");
  CHECK_FALSE(heap.was_partial);
}

TEST_CASE("a change to any word of a watched object but the collector's own is found") {
  WatchedHeap heap;
  const int word = GENERATE(range(0, 7));
  reinterpret_cast<uint64_t*>(heap.slot_of(7000))[word] ^= uint64_t{1} << GENERATE(3, 63);
  CHECK(heap.verdict_after_collection() == (word == 0  ? "sound"
                                            : word < 5 ? "stale-edge"
                                                       : "corrupted-object"));
  CHECK_FALSE(heap.was_partial);
}

TEST_CASE("a partial checkpoint follows the edges out of watched objects") {
  WatchedHeap heap;
  heap.renew(5);
  if (GENERATE(true, false)) REQUIRE(heap.verdict() == "sound");
  hs_object* const original = heap.slot_of(5);
  hs_object* const copy = heap.copy(original);
  original->shape = 0;
  std::string expected = "stale-edge";
  SECTION("the slot follows") {
    heap.slot_of(5) = copy;
    expected = "sound";
  }
  SECTION("the slot stays, so no watched word has changed") {}
  SECTION("the copy is damaged") {
    heap.slot_of(5) = copy;
    ++hs_payload(copy)[1];
    expected = "corrupted-object";
  }
  CHECK(heap.verdict_after_collection() == expected);
  CHECK(heap.was_partial == (expected == "sound"));
}

TEST_CASE("a watched object may not lose a store, change places with another, or be in two") {
  WatchedHeap heap;
  Mutator& mutator = heap.mutator();
  mutator.load(r2, r0, 1);
  std::string expected = "stale-edge";
  SECTION("a lost store") {
    hs_object* const before = heap.slot_of(2);
    mutator.store(r0, 2, r2);
    heap.slot_of(2) = before;
  }
  SECTION("two slots swapped") { std::swap(heap.slot_of(2), heap.slot_of(3)); }
  SECTION("a root with a copy") {
    heap.redirect_roots(heap.object(r2), heap.copy(heap.object(r2)));
    expected = "duplicated-object";
  }
  SECTION("a new object inside it") {
    // Two null slots look like a bare header.
    mutator.allocate_bare(r3, 0);
    heap.redirect_roots(heap.object(r3), reinterpret_cast<hs_ref>(hs_slots(heap.slot_of(9))));
    expected = "overlap";
  }
  CHECK(heap.verdict_after_collection() == expected);
}

TEST_CASE("a collector may move a watched object, and overwrite or unmap a dead one") {
  WatchedHeap heap;
  constexpr uintptr_t kPageBytes = 64 << 10;
  const uintptr_t page = reinterpret_cast<uintptr_t>(heap.slot_of(6000)) / kPageBytes * kPageBytes;
  for (uint32_t node = 4000; node < 8000; ++node) heap.mutator().store(r0, node, kNull);
  REQUIRE(heap.verdict_after_collection() == "sound");
  SECTION("moved") { heap.slot_of(1) = heap.copy(heap.slot_of(1)); }
  SECTION("overwritten") { std::memset(reinterpret_cast<void*>(page), 0xde, kPageBytes); }
  SECTION("unmapped") { mprotect(reinterpret_cast<void*>(page), kPageBytes, PROT_NONE); }
  CHECK(heap.verdict_after_collection() == "sound");
  CHECK_FALSE(heap.was_partial);
}

TEST_CASE("with a weak reference about, every checkpoint is whole") {
  WatchedHeap heap;
  heap.mutator().set_weak(0, r0);
  heap.references.front() = nullptr;
  CHECK(heap.verdict_after_collection() == "wrong-weak");
}

}  // namespace heapstress

// What each operation accepts and rejects by itself, before any checkpoint.

#include "tests/unit/harness/fake_heap.hpp"

#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("a new object must be in the heap, aligned, zeroed and of its shape") {
  FakeHeap heap;
  std::string expected = "sound";
  SECTION("sound") {}
  SECTION("dirty in its last word") {
    heap.spoil_allocation = [](hs_ref fresh) { return hs_payload(fresh)[3] = 1, fresh; };
    expected = "not-zeroed";
  }
  SECTION("of another shape") {
    heap.spoil_allocation = [](hs_ref fresh) { return --fresh->shape, fresh; };
    expected = "corrupted-object";
  }
  SECTION("misaligned") {
    heap.spoil_allocation = [](hs_ref fresh) {
      return reinterpret_cast<hs_ref>(reinterpret_cast<char*>(fresh) + 4);
    };
    expected = "misplaced-object";
  }
  SECTION("past the heap's end") {
    heap.spoil_allocation = [](hs_ref fresh) { return fresh + FakeHeap::kBytes / sizeof(hs_object) - 1; };
    expected = "misplaced-object";
  }
  CHECK(heap.verdict_on([&] { heap.mutator().allocate(r0, 2, 3); }) == expected);
}

TEST_CASE("a load must yield what was stored") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  mutator.allocate(r0, 1);
  mutator.allocate(r1, 0);
  mutator.allocate(r2, 0);
  mutator.store(r0, 0, r1);
  hs_ref& slot = hs_slots(heap.object(r0))[0];
  std::string expected = "stale-edge";
  SECTION("sound") { expected = "sound"; }
  SECTION("null") { slot = nullptr; }
  SECTION("another object of the same shape") { slot = heap.object(r2); }
  SECTION("a wild address") { slot = reinterpret_cast<hs_ref>(uintptr_t{0xdead0000}); }
  CHECK(heap.verdict_on([&] { mutator.load(r3, r0, 0); }) == expected);
}

TEST_CASE("a read checks the word that was written, in an object of any length") {
  const uint32_t words = GENERATE(1, 63, 64, 65, 1000);
  const uint32_t word = GENERATE_COPY(0U, words / 2, words - 1);
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  mutator.allocate(r0, 1, words);
  uint64_t& stored = hs_payload(heap.object(r0))[word + 1];
  mutator.write(r0, word, 1);
  const uint64_t earlier = stored;
  mutator.write(r0, word, 2);
  mutator.clone(r1, r0);
  CHECK(mutator.read(r0, word) == 2);
  CHECK(mutator.read(r1, word) == 2);

  stored = earlier;
  CHECK(heap.verdict_on([&] { mutator.read(r0, word); }) == "corrupted-object");
}

TEST_CASE("each slot of a shared object has its own writer") {
  FakeHeap heap(2);
  Mutator& first = heap.mutator(0);
  Mutator& second = heap.mutator(1);
  first.allocate_shared(r0, 2);
  first.publish(r0);
  second.acquire(r0, 0);
  second.allocate(r1, 0);
  second.store(r0, 1, r1);
  first.load(r1, r0, 1);
  CHECK(heap.object(r1, 0) == heap.object(r1, 1));
  CHECK_THROWS_AS(first.store(r0, 1, kNull), std::logic_error);

  hs_slots(heap.object(r0))[1] = nullptr;
  CHECK(heap.verdict_on([&] { first.load(r2, r0, 1); }) == "sound");
  CHECK(heap.verdict_on([&] { second.load(r2, r0, 1); }) == "stale-edge");
}

TEST_CASE("a value without an id is null for a racing reader, and enters no contended slot") {
  FakeHeap heap(2);
  Mutator& first = heap.mutator(0);
  Mutator& second = heap.mutator(1);
  first.allocate_shared(r0, 2);
  first.allocate_bare(r1, 0);
  first.store(r0, 0, r1);
  first.publish(r0);
  second.acquire(r0, 0);
  second.load(r1, r0, 0);
  CHECK(second.is_null(r1));
  second.allocate(r2, 2);
  second.copy_slots(r0, 0, r2, 0, 2);
  CHECK(hs_slots(heap.object(r2, 1))[0] == nullptr);

  first.allocate_contended(r2, 1);
  first.exchange(r2, 0, r1);
  CHECK(hs_slots(heap.object(r2))[0] == nullptr);
  CHECK(heap.verdict() == "sound");
}

TEST_CASE("two immediates of one value are equal in a compare-and-exchange") {
  FakeHeap heap(1, HS_IMMEDIATES);
  Mutator& mutator = heap.mutator();
  mutator.allocate(r0, 1);
  mutator.make_immediate(r1, r0);
  mutator.make_immediate(r2, r0);
  mutator.store(r0, 0, r1);
  CHECK(mutator.compare_exchange(r0, 0, r2, kNull));
  CHECK(heap.verdict() == "sound");
  CHECK(heap.verdict_on([&] { mutator.make_outside(r1, 0); }) == "skipped");
}

TEST_CASE("a failed allocation is the collector's fault only if the request must have fitted") {
  FakeHeap heap;
  int refusals = 1;
  std::string expected = "false-exhaustion";
  SECTION("with little alive") {}
  SECTION("with more alive than was promised") {
    heap.mutator().allocate(r0, 0, FakeHeap::kBytes / 8 / 2);
    expected = "out-of-memory";
  }
  SECTION("once, while other threads may have held much") {
    heap.most_held_bytes = FakeHeap::kBytes;
    expected = "out-of-memory";
  }
  SECTION("again, after they have let go") {
    heap.most_held_bytes = FakeHeap::kBytes;
    refusals = 2;
  }
  heap.spoil_allocation = [&](hs_ref fresh) { return refusals-- > 0 ? nullptr : fresh; };
  CHECK(heap.verdict_on([&] { heap.mutator().allocate(r1, 0); }) == expected);
}

TEST_CASE("a workload that breaks a rule is told which") {
  FakeHeap heap(2);
  Mutator& mutator = heap.mutator(1);
  heap.mutator(0).allocate(r0, 1, 1);
  heap.mutator(0).publish(r0);
  mutator.acquire(r0, 0);
  mutator.allocate_bare(r1, 1);
  CHECK_THROWS_WITH(mutator.store(r0, 0, kNull), ContainsSubstring("only an object's allocator"));
  CHECK_THROWS_WITH(mutator.load(r2, r1, 1), ContainsSubstring("a slot must lie within"));
  CHECK_THROWS_WITH(mutator.read(r1, 0), ContainsSubstring("a payload word must lie within"));
  CHECK_THROWS_WITH(mutator.on_new_thread([] { throw std::runtime_error("from the guest"); }),
                    "from the guest");
}

}  // namespace heapstress

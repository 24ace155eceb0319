// Pairs of heaps: each test makes one that the oracle must pass, and ones a step away that it must reject.

#include "tests/unit/harness/fake_heap.hpp"

#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("an object may move, if every reference follows it") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  mutator.allocate(r0, 2);
  if (GENERATE(true, false)) {
    mutator.allocate(r1, 1, 3);
  } else {
    mutator.allocate_bare(r1, 1);
  }
  mutator.store(r0, 0, r1);
  mutator.store(r0, 1, r1);
  mutator.store(r1, 0, r0);
  REQUIRE(heap.verdict() == "sound");

  hs_ref* const slots = hs_slots(heap.object(r0));
  hs_object* const original = heap.object(r1);
  hs_object* const copy = heap.copy(original);
  heap.redirect_roots(original, copy);
  slots[0] = slots[1] = copy;
  std::string expected = "sound";
  SECTION("all follow") {}
  SECTION("one slot keeps the intact original") {
    slots[1] = original;
    expected = "duplicated-object";
  }
  SECTION("one slot keeps the overwritten original") {
    slots[1] = original;
    original->shape = 0;
    expected = "stale-edge";
  }
  SECTION("the register keeps the overwritten original") {
    heap.redirect_roots(copy, original);
    original->shape = 0;
    expected = "lost-object";
  }
  SECTION("the copy lacks its slot") {
    hs_slots(copy)[0] = nullptr;
    expected = "stale-edge";
  }
  CHECK(heap.verdict() == expected);
}

TEST_CASE("only a collector that says so may move an object, and never a pinned one") {
  const bool may_move = GENERATE(true, false);
  const bool is_pinned = GENERATE(true, false);
  FakeHeap heap(1, may_move ? HS_CAN_MOVE : 0);
  heap.mutator().allocate(r0, 0);
  if (is_pinned) heap.mutator().pin(0, r0);
  REQUIRE(heap.verdict() == "sound");
  hs_object* const original = heap.object(r0);
  heap.redirect_roots(original, heap.copy(original));
  original->shape = 0;
  CHECK(heap.verdict() == (is_pinned ? "broken-pin" : may_move ? "sound" : "broken-promise"));
}

TEST_CASE("damage matters only in what is reachable") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  mutator.allocate(r0, 100);
  mutator.allocate(r1, 0, 70);
  mutator.store(r0, 99, r1);
  hs_payload(heap.object(r1))[GENERATE(1, 70)] ^= uint64_t{1} << GENERATE(0, 63);
  mutator.drop(r1);
  SECTION("garbage") {
    mutator.store(r0, 99, kNull);
    CHECK(heap.verdict() == "sound");
  }
  SECTION("at the end of an array") {
    CHECK(heap.verdict() == "corrupted-object");
    CHECK_THAT(heap.path_to_fault(), StartsWith("register r0 of mutator-0") && ContainsSubstring("[99] -> "));
  }
}

TEST_CASE("two bare headers may lie side by side, but not in one place") {
  FakeHeap heap;
  heap.mutator().allocate_bare(r0, 0);
  heap.mutator().allocate_bare(r1, 0);
  CHECK(heap.verdict() == "sound");
  heap.redirect_roots(heap.object(r1), heap.object(r0));
  CHECK(heap.verdict() == "overlap");
}

TEST_CASE("a graph that is walked in parallel rounds is checked to its last edge") {
  constexpr uint32_t kChains = 64, kLinks = 2000;
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  mutator.access().fast_paths_to_offer(false)->load_path = HS_LOAD_PLAIN;
  mutator.allocate(r0, kChains);
  hs_ref deepest = nullptr;
  for (uint32_t chain = 0; chain < kChains; ++chain) {
    mutator.drop(r1);
    for (uint32_t link = 0; link < kLinks; ++link) {
      mutator.allocate(r2, 1);
      mutator.store(r2, 0, r1);
      mutator.move(r1, r2);
      if (link == 0) deepest = heap.object(r2);
    }
    mutator.store(r0, chain, r1);
  }
  mutator.drop(r1);
  mutator.drop(r2);
  CHECK(heap.verdict() == "sound");
  hs_slots(deepest)[0] = heap.object(r0);
  CHECK(heap.verdict() == "stale-edge");
}

TEST_CASE("a lost exchange shows even after the slot has been overwritten") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  const bool loses_one = GENERATE(false, true);
  mutator.allocate_contended(r0, 1);
  mutator.allocate(r1, 0);
  mutator.exchange(r0, 0, r1);
  if (loses_one) hs_slots(heap.object(r0))[0] = nullptr;
  mutator.allocate(r1, 0);
  mutator.exchange(r0, 0, r1);
  CHECK(heap.verdict() == (loses_one ? "lost-write" : "sound"));
}

TEST_CASE("a moved object keeps its identity hash") {
  FakeHeap heap;
  heap.mutator().allocate(r0, 0);
  heap.mutator().identity_hash(r0);
  heap.redirect_roots(heap.object(r0), heap.copy(heap.object(r0)));
  CHECK(heap.verdict() == "sound");
  heap.object(r0)->gc_word = 0;
  CHECK(heap.verdict() == "hash-changed");
}

TEST_CASE("immediates and outside objects stay as they are") {
  FakeHeap heap(1, HS_IMMEDIATES | HS_OUTSIDE_OBJECTS);
  Mutator& mutator = heap.mutator();
  mutator.allocate(r0, 2);
  mutator.make_immediate(r1, r0);
  mutator.store(r0, 0, r1);
  mutator.make_outside(r1, 7);
  mutator.store(r0, 1, r1);
  CHECK(heap.verdict() == "sound");
  hs_ref* const slots = hs_slots(heap.object(r0));
  SECTION("the tag is lost") { slots[0] = heap.object(r0); }
  SECTION("the outside object is copied in") { slots[1] = heap.copy(slots[1]); }
  CHECK(heap.verdict() == "stale-edge");
}

}  // namespace heapstress

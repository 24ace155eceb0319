// Pairs of heaps for weak references, ephemerons, finalizers and loaders.

#include "tests/unit/harness/fake_heap.hpp"

#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

// An object with a finalizer, a weak reference and a child, which no root leads to.
hs_ref make_dead_finalizable(FakeHeap& heap) {
  Mutator& mutator = heap.mutator();
  mutator.allocate(r0, 1);
  mutator.allocate(r1, 0);
  mutator.store(r0, 0, r1);
  mutator.add_finalizer(r0);
  mutator.set_weak(heap.references.size(), r0);
  hs_object* const object = heap.object(r0);
  mutator.drop(r0);
  mutator.drop(r1);
  return object;
}

}  // namespace

TEST_CASE("a weak reference is cleared only once its target is unreachable") {
  FakeHeap heap;
  const bool is_reachable = GENERATE(false, true);
  heap.mutator().allocate(r0, 0);
  heap.mutator().set_weak(0, r0);
  if (!is_reachable) heap.mutator().drop(r0);
  heap.references[0] = nullptr;
  CHECK(heap.verdict() == (is_reachable ? "wrong-weak" : "sound"));
}

TEST_CASE("a weak reference follows its target, and stays cleared") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  mutator.allocate(r0, 0);
  mutator.set_weak(0, r0);
  hs_object* const original = heap.object(r0);
  SECTION("it keeps the original of a moved object") {
    heap.redirect_roots(original, heap.copy(original));
    CHECK(heap.verdict() == "wrong-weak");
  }
  SECTION("it comes back") {
    mutator.drop(r0);
    heap.references[0] = nullptr;
    mutator.get_weak(r0, 0);
    heap.references[0] = original;
    CHECK(heap.verdict_on([&] { mutator.get_weak(r0, 0); }) == "wrong-weak");
  }
}

TEST_CASE("an ephemeron's value lives as long as its key, through a chain in any order") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  const bool is_reachable = GENERATE(false, true);
  for (const Reg reg : {r0, r1, r2}) mutator.allocate(reg, 0);
  mutator.set_ephemeron(0, r1, r2);
  mutator.set_ephemeron(1, r0, r1);
  mutator.drop(r1);
  mutator.drop(r2);
  if (!is_reachable) mutator.drop(r0);
  REQUIRE(heap.verdict() == "sound");
  heap.references[0] = nullptr;
  CHECK(heap.verdict() == (is_reachable ? "wrong-ephemeron" : "sound"));
}

TEST_CASE("the finalizer queue yields dead, registered objects, once and intact") {
  FakeHeap heap;
  hs_object* const object = make_dead_finalizable(heap);
  heap.finalizer_queue = {object};
  std::string expected = "wrong-finalizer";
  SECTION("sound") { expected = "sound"; }
  SECTION("twice") { heap.finalizer_queue.push_back(object); }
  SECTION("without a finalizer") { heap.finalizer_queue = {hs_slots(object)[0]}; }
  SECTION("reachable") { heap.mutator().get_weak(r1, 0); }
  SECTION("its child was freed") {
    hs_slots(object)[0]->shape = 0;
    expected = "stale-edge";
  }
  CHECK(heap.verdict_on([&] { heap.mutator().run_finalizers(r0); }) == expected);
}

TEST_CASE("what a partial drain leaves in the queue is checked when its turn comes") {
  FakeHeap heap;
  const bool is_freed_meanwhile = GENERATE(false, true);
  heap.finalizer_queue = {make_dead_finalizable(heap), make_dead_finalizable(heap)};
  CHECK(heap.mutator().run_finalizers(r0, 1) == 1);
  REQUIRE(heap.finalizer_queue.size() == 1);
  if (is_freed_meanwhile) heap.finalizer_queue[0]->shape = 0;
  CHECK(heap.verdict_on([&] { heap.mutator().run_finalizers(r0); }) ==
        (is_freed_meanwhile ? "wrong-finalizer" : "sound"));
}

TEST_CASE("an object that is taken between checkpoints may be taken only once") {
  FakeHeap heap;
  const bool is_queued_twice = GENERATE(false, true);
  heap.finalizer_queue.assign(is_queued_twice ? 2 : 1, make_dead_finalizable(heap));
  CHECK(heap.mutator().drop_finalized());
  CHECK(heap.verdict_on([&] { heap.mutator().drop_finalized(); }) ==
        (is_queued_twice ? "wrong-finalizer" : "sound"));
}

TEST_CASE("a revived object is excused for its past, and not for its future") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  heap.finalizer_queue = {make_dead_finalizable(heap)};
  heap.references[0] = nullptr;
  mutator.run_finalizers(r0);
  mutator.load(r1, r0, 0);
  mutator.set_weak(1, r0);
  mutator.add_finalizer(r1);
  mutator.define_class(r0, 100);
  std::string expected = "sound";
  SECTION("sound") {}
  SECTION("a new weak reference is cleared") {
    heap.references[1] = nullptr;
    expected = "wrong-weak";
  }
  SECTION("a new finalizer is queued") {
    heap.finalizer_queue = {heap.object(r1)};
    expected = "wrong-finalizer";
  }
  SECTION("a new loader is unloaded") {
    heap.loaders[0] = false;
    expected = "early-unload";
  }
  CHECK(heap.verdict_on([&] { mutator.run_finalizers(kNull); }) == expected);
}

TEST_CASE("an excuse ends once the collector is seen not to have used it") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  hs_object* const object = make_dead_finalizable(heap);
  mutator.get_weak(r0, 0);
  mutator.define_class(r0, 100);
  mutator.drop(r0);
  mutator.check();
  mutator.get_weak(r0, 0);
  const bool is_seen = GENERATE(false, true);
  if (is_seen) mutator.settle();
  std::string kind;
  SECTION("weak reference") {
    heap.references[0] = nullptr;
    kind = "wrong-weak";
  }
  SECTION("finalizer") {
    heap.finalizer_queue = {object};
    kind = "wrong-finalizer";
  }
  SECTION("loader") {
    heap.loaders[0] = false;
    kind = "early-unload";
  }
  CHECK(heap.verdict_on([&] { mutator.run_finalizers(kNull); }) == (is_seen ? kind : "sound"));
}

TEST_CASE("weak references to a queued object are cleared, unless finalizers come first") {
  const bool finalizes_first = GENERATE(false, true);
  const bool clears = GENERATE(false, true);
  FakeHeap heap(1, finalizes_first ? HS_FINALIZES_FIRST : 0);
  heap.finalizer_queue = {make_dead_finalizable(heap)};
  if (clears) heap.references[0] = nullptr;
  const std::string verdict = heap.verdict_on([&] {
    heap.mutator().check_cleared(Collection::kFull);
    heap.mutator().run_finalizers(r0);
    heap.mutator().check();
  });
  CHECK(verdict == (clears != finalizes_first ? "sound" : clears ? "wrong-weak" : "not-reclaimed"));
}

TEST_CASE("where finalizers come first, a weak read may revive an object that is queued") {
  FakeHeap heap(1, HS_FINALIZES_FIRST);
  heap.finalizer_queue = {make_dead_finalizable(heap)};
  heap.mutator().get_weak(r1, 0);
  CHECK(heap.verdict_on([&] { heap.mutator().run_finalizers(r0); }) == "sound");
}

TEST_CASE("a weak reference may outlast an object that another queued one leads to") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  const bool is_held_by_queue = GENERATE(true, false);
  mutator.allocate(r0, 1);
  mutator.allocate(r1, 0);
  if (is_held_by_queue) mutator.store(r0, 0, r1);
  mutator.add_finalizer(r0);
  mutator.set_weak(0, r1);
  mutator.drop(r0);
  mutator.drop(r1);
  CHECK(heap.verdict_on([&] { mutator.check_cleared(Collection::kFull); }) ==
        (is_held_by_queue ? "sound" : "not-reclaimed"));
}

TEST_CASE("a conservative collector may keep a tenth of the watched garbage") {
  FakeHeap heap(1, HS_CONSERVATIVE);
  const uint32_t kept = kReferenceCount / 10 + GENERATE(0, 1);
  for (uint32_t number = 0; number < kReferenceCount; ++number) {
    heap.mutator().allocate(r0, 0);
    heap.mutator().set_weak(number, r0);
    if (number >= kept) heap.references[number] = nullptr;
  }
  heap.mutator().drop(r0);
  CHECK(heap.verdict_on([&] { heap.mutator().check_cleared(Collection::kFull); }) ==
        (kept > kReferenceCount / 10 ? "not-reclaimed" : "sound"));
}

TEST_CASE("after settling, nothing is left of garbage") {
  FakeHeap heap;
  Mutator& mutator = heap.mutator();
  heap.finalizer_queue = {make_dead_finalizable(heap)};
  heap.references[0] = nullptr;
  mutator.allocate(r0, 0);
  mutator.define_class(r0, 100);
  mutator.set_weak(1, r0);
  hs_object* const loader = heap.object(r0);
  mutator.drop(r0);
  heap.references[1] = nullptr;
  heap.loaders[0] = false;
  std::string expected = "not-reclaimed";
  SECTION("sound") { expected = "sound"; }
  SECTION("a finalizer is never queued") { heap.finalizer_queue.clear(); }
  SECTION("a weak reference holds") { heap.references[1] = loader; }
  SECTION("a loader stays") { heap.loaders[0] = true; }
  CHECK(heap.verdict_on([&] {
    for (int round = 0; round < 3; ++round) mutator.settle();
  }) == expected);
}

}  // namespace heapstress

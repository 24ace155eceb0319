#include "allocators/kit/runtime/references.hpp"

#include <set>

#include "harness/base/random.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::kit {
namespace {

struct Cell {
  hs_object header{0, hs_make_shape(1, 0)};
  hs_ref next = nullptr;
};

// Marks without moving.
struct CellMarker : Tracer {
  using Tracer::Tracer;
  hs_ref survivor(hs_ref object) override { return marked.contains(object) ? object : nullptr; }
  void keep_alive(hs_ref* slot) override {
    if (marked.insert(*slot).second) unscanned.push_back(*slot);
  }
  void drain() override {
    while (!unscanned.empty()) {
      hs_ref* next = hs_slots(unscanned.back());
      unscanned.pop_back();
      if (*next != nullptr) keep_alive(next);
    }
  }
  void trace_from(hs_ref object) {
    keep_alive(&object);
    drain();
  }

  std::set<hs_ref> marked;
  std::vector<hs_ref> unscanned;
};

TEST_CASE("ephemerons keep alive just what repeating until nothing changes does") {
  Random random(GENERATE(range(1, 40)));
  std::vector<Cell> cells(60);
  const auto any = [&] { return &cells[random.below(cells.size())].header; };
  for (Cell& cell : cells) cell.next = random.one_in(3) ? any() : nullptr;
  const StoppedWorld stopped;
  ReferenceHooks hooks;
  References references(hooks);
  std::vector<std::pair<hs_token, Ephemeron>> ephemerons(80);
  for (auto& [token, entry] : ephemerons) {
    entry = {any(), any()};
    token = references.create_ephemeron(entry.key, entry.value);
  }

  CellMarker marker;
  marker.trace_from(any());
  CellMarker expected = marker;
  for (size_t round = 0; round < ephemerons.size(); ++round) {
    for (const auto& [token, entry] : ephemerons) {
      if (expected.marked.contains(entry.key)) expected.trace_from(entry.value);
    }
  }
  references.process(marker);
  CHECK(marker.marked == expected.marked);
  for (const auto& [token, entry] : ephemerons) {
    hs_ref value = expected.marked.contains(entry.key) ? entry.value : nullptr;
    REQUIRE(references.get_ephemeron_value(nullptr, token) == value);
  }
}

TEST_CASE("a gang settles long tables as one thread would") {
  std::vector<Cell> cells(5000);
  const StoppedWorld stopped;
  ReferenceHooks hooks;
  References references(hooks);
  Gang gang(4, "worker", nullptr);
  CellMarker marker(&gang);
  std::vector<hs_token> weak;
  std::vector<hs_ref> dead;
  for (Cell& cell : cells) {
    weak.push_back(references.create_weak(&cell.header));
    references.register_finalizer(&cell.header);
    weak.size() % 3 == 0 ? dead.push_back(&cell.header) : marker.trace_from(&cell.header);
  }
  CHECK(references.process(marker).weak == dead.size());
  references.enqueue_revived();
  for (size_t index = 0; index < cells.size(); ++index)
    REQUIRE(references.get_weak(nullptr, weak[index]) == (index % 3 == 2 ? nullptr : &cells[index].header));
  for (; !dead.empty(); dead.pop_back()) REQUIRE(references.take_finalizable(nullptr) == dead.back());
}

TEST_CASE("weak references are cleared before a cycle with finalizers is revived, and each is queued once") {
  Cell first;
  Cell second{.next = &first.header};
  first.next = &second.header;
  const StoppedWorld stopped;
  ReferenceHooks hooks;
  References references(hooks);
  references.register_finalizer(&first.header);
  references.register_finalizer(&second.header);
  const hs_token weak = references.create_weak(&second.header);

  CellMarker marker;
  const ReferenceCounts counts = references.process(marker);
  references.enqueue_revived();
  CHECK((counts.weak == 1 && counts.finalizable == 2));
  CHECK(references.get_weak(nullptr, weak) == nullptr);
  CHECK(std::set{references.take_finalizable(nullptr), references.take_finalizable(nullptr)} ==
        marker.marked);

  CellMarker next_marker;
  CHECK(references.process(next_marker).finalizable == 0);
  CHECK(references.take_finalizable(nullptr) == nullptr);
}

}  // namespace
}  // namespace heapstress::kit

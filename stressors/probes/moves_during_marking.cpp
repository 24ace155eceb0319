// Moves the only reference to each of many canaries while a concurrent cycle runs: out of every kind of
// place, into every kind, at every phase. A canary moves once in a cycle, since a second move would give a
// barrier a second chance.
//
// Long-lived places are cells of shelves. The shelves form a chain with a long list on either side of each
// link, so at most moments the collector has scanned some of them and not others.
//
// Where a cycle can be held, each of its phases is one beat. Elsewhere the beats race with the cycle.

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "harness/model/case_spec.hpp"
#include "stressors/probes/root_kinds.hpp"

namespace heapstress::probes::moves_during_marking {
namespace {

constexpr Reg kFirstShelf = r0, kShelf = r1, kOtherShelf = r2, kCanary = r3, kNode = r4;
constexpr uint32_t kShelfCount = 16, kLinkSlot = 1, kFirstCellSlot = 3, kCellSlots = 3;
constexpr uint32_t kMostCanaries = 600, kFreeBeats = 6, kCyclesForEachChain = 6;

struct Cell {
  uint32_t shelf, first_slot;
};

struct Place {
  std::optional<RootKind> root_kind;  // without one, a slot of the cell
  Cell cell;
  uint32_t offset;
};

class MarkingProbe {
 public:
  MarkingProbe(Mutator& mutator, Controller& controller)
      : mutator_(mutator),
        controller_(controller),
        random_(controller.random()),
        writes_(offered_writes(controller)),
        roots_(mutator, controller),
        phases_(mutator.cycle_phases().size()),
        is_leader_(controller.thread_index() == 0),
        places_(std::clamp<uint64_t>(controller.live_share_bytes() / (2 * kKiB), 1, kMostCanaries)) {}

  void run_cycle() {
    if (controller_.iteration() % kCyclesForEachChain == 0) build_shelves();
    plant_canaries();
    run_on_first_thread(controller_, [&] { age_canaries(); });
    // Some holders are young at the start, and some canaries only weakly reachable.
    for (uint32_t number = 0; number < places_.size(); ++number) {
      if (random_.one_in(3)) move(number, pick_place(number, true));
    }
    roots_.drop_doomed_key();
    move_during_cycle();
    run_on_first_thread(controller_, [&] { inspect_heap(); });
    for (uint32_t number = 0; number < places_.size(); ++number) take(number, Write::kStore);
  }

 private:
  void build_shelves() {
    const uint32_t list_nodes = std::min<uint64_t>(controller_.live_share_bytes() / (16 * kKiB), 300);
    cells_.clear();
    mutator_.drop(kFirstShelf);
    for (uint32_t shelf = kShelfCount; shelf-- > 0;) {
      const uint32_t cells = 1 + (shelf % 4 == 0 ? random_.below(4 * list_nodes + 1) : random_.skewed(100));
      mutator_.allocate(kShelf, kFirstCellSlot + cells * kCellSlots);
      for (uint32_t cell = 0; cell < cells; ++cell) {
        if (cell < 20 || cell + 20 >= cells || random_.one_in(20))
          cells_.push_back({shelf, kFirstCellSlot + cell * kCellSlots});
      }
      for (uint32_t node = 0; node < 2 * list_nodes; ++node) prepend_node(node % 2 == 0 ? 0 : 2);
      mutator_.store(kShelf, kLinkSlot, kFirstShelf);
      mutator_.move(kFirstShelf, kShelf);
    }
  }

  void prepend_node(uint32_t list_slot) {
    mutator_.allocate(kCanary, 1);
    mutator_.load(kNode, kShelf, list_slot);
    mutator_.store(kCanary, 0, kNode);
    mutator_.store(kShelf, list_slot, kCanary);
  }

  void find_shelf(Reg to, const Place& place) {
    mutator_.move(to, kFirstShelf);
    for (uint32_t shelf = 0; shelf < place.cell.shelf; ++shelf) mutator_.load(to, to, kLinkSlot);
  }

  // No cell is used twice in a cycle. Those from `used_cells_` on are free.
  Place pick_place(uint32_t number, bool may_be_weak) {
    if (number < 2 && random_.one_in(2)) return {RootKind::kLargeHolder};
    if (may_be_weak && controller_.has(HS_TABLE_WEAK) && random_.one_in(2)) return {RootKind::kWeak};
    if (may_be_weak && controller_.has(HS_TABLE_EPHEMERON) && random_.one_in(3))
      return {RootKind::kDoomedEphemeron};
    if (used_cells_ == cells_.size() || random_.one_in(2)) return {any_of(roots_.usual(), random_)};
    std::swap(cells_[used_cells_], cells_[random_.between(used_cells_, cells_.size() - 1)]);
    return {std::nullopt, cells_[used_cells_++], random_.below(kCellSlots)};
  }

  // The first few also are the keys of ephemerons, and in some cycles are watched.
  void plant_canaries() {
    const bool is_watched = random_.one_in(2);
    used_cells_ = 0;
    roots_.make_doomed_key();
    for (uint32_t number = 0; number < places_.size(); ++number) {
      allocate_canary(mutator_, kCanary);
      const uint32_t reference = NumberedRoots::kFirstFreeReference + number;
      if (reference < kReferenceCount && controller_.has(HS_TABLE_WEAK))
        mutator_.set_weak(reference, is_watched ? kCanary : kNull);
      if (reference < kReferenceCount && controller_.has(HS_TABLE_EPHEMERON)) {
        allocate_canary(mutator_, kNode);
        mutator_.set_ephemeron(reference, kCanary, kNode);
      }
      put(number, pick_place(number, false), Write::kStore);
    }
    mutator_.drop(kNode);
  }

  void age_canaries() {
    allocate_canary(mutator_, kNode);
    if (random_.one_in(4)) {
      mutator_.collect(Collection::kFull);
    } else if (!random_.one_in(8)) {
      promote(mutator_, kNode);
    }
    mutator_.drop(kNode);
    // Now, so that none is due during the cycle: a checkpoint reads weak references, which marks their
    // targets.
    mutator_.check();
    mutator_.limit_mark_stack(random_.one_in(3) ? random_.between(2, 32) : 0);
  }

  // Long copies are rare, since their barriers see other canaries too.
  void write(Write how, const Place& place, Reg value) {
    const uint32_t slot = place.cell.first_slot + place.offset;
    if (how == Write::kCopy && random_.one_in(8))
      return write_within_range(mutator_, random_, kShelf, slot, value);
    write_slot(mutator_, how, kShelf, slot, value);
  }

  // Both leave nothing but `kCanary` or the new place referring to the canary.
  void take(uint32_t number, Write how) {
    const Place& place = places_[number];
    if (place.root_kind) return roots_.take(*place.root_kind, number, kCanary);
    find_shelf(kShelf, place);
    mutator_.load(kCanary, kShelf, place.cell.first_slot + place.offset);
    // Overwriting with null and with a reference may take different paths.
    write(how, place, random_.one_in(2) ? kNull : kFirstShelf);
    drop_shelves();
  }

  void put(uint32_t number, Place place, Write how) {
    if (place.root_kind) {
      place.root_kind = roots_.put(*place.root_kind, number, kCanary);
    } else {
      find_shelf(kShelf, place);
      write(how, place, kCanary);
      mutator_.drop(kCanary);
      drop_shelves();
    }
    places_[number] = place;
  }

  void move(uint32_t number, Place to) {
    const Write how = any_of(writes_, random_);
    const Place from = places_[number];
    if (how == Write::kCopy && !from.root_kind && !to.root_kind) return move_whole_cell(number, to);
    take(number, any_of(writes_, random_));
    if (mutator_.is_null(kCanary)) to = {RootKind::kRoot};  // a weak root has lost it
    put(number, to, how);
  }

  // The canary passes through no register and no other store.
  void move_whole_cell(uint32_t number, Place to) {
    const Place from = places_[number];
    find_shelf(kOtherShelf, from);
    find_shelf(kShelf, to);
    mutator_.copy_slots(kOtherShelf, from.cell.first_slot, kShelf, to.cell.first_slot, kCellSlots);
    mutator_.store(kOtherShelf, from.cell.first_slot + from.offset, kNull);
    drop_shelves();
    to.offset = from.offset;
    places_[number] = to;
  }

  void drop_shelves() {
    mutator_.drop(kShelf);
    mutator_.drop(kOtherShelf);
  }

  void move_during_cycle() {
    // All threads must agree, and a held cycle never races.
    const bool is_held = phases_ > 0 && controller_.iteration() % 4 != 3;
    const uint32_t beats = is_held ? phases_ : kFreeBeats;
    std::vector<uint32_t> beat_of(places_.size());
    for (uint32_t& beat : beat_of) beat = random_.below(beats + 1);
    const CollectionCounts before = controller_.collections();
    for (uint32_t beat = 0; beat < beats; ++beat) {
      if (is_held || beat == 0)
        run_on_first_thread(controller_,
                            [&] { is_held ? mutator_.run_to(beat) : mutator_.collect(Collection::kCycle); });
      const bool is_in_cycle = controller_.collections().marking_cycles == before.marking_cycles;
      for (uint32_t number = 0; number < places_.size(); ++number) {
        if (beat_of[number] == beat) move(number, pick_place(number, false));
      }
      controller_.add("moves_during_cycles", is_in_cycle ? std::ranges::count(beat_of, beat) : 0);
      if (is_leader_ && random_.one_in(4)) mutator_.collect(Collection::kYoung);
      if (!is_held) overwrite_freed_canaries(mutator_, controller_, 8 * kKiB << beat);
    }
    run_on_first_thread(controller_, [&] { await_cycle(mutator_, controller_, before); });
  }

  // A canary that was missed is freed by the cycle's sweep, or by the evacuations that follow it.
  void inspect_heap() {
    mutator_.check();
    for (uint32_t count = 0; count < 2; ++count) mutator_.collect(Collection::kYoung);
    overwrite_freed_canaries(mutator_, controller_,
                             random_.one_in(4) ? controller_.heap().max_heap_bytes : kMiB);
    mutator_.check();
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  const std::vector<Write> writes_;
  NumberedRoots roots_;
  const uint32_t phases_;
  const bool is_leader_;
  std::vector<Place> places_;  // by the canary's number
  std::vector<Cell> cells_;
  uint32_t used_cells_ = 0;
};

void probe_marking(Mutator& mutator, Controller& controller) {
  MarkingProbe probe(mutator, controller);
  while (controller.next_iteration()) probe.run_cycle();
}

void prove(Proof& proof) {
  proof.require("moves_during_cycles");
  // A cycle that is held is the collector's own word that it is marking.
  if (proof.has(HS_TABLE_BREAKPOINTS) && !proof.is_counted("situation.store-during-marking"))
    return proof.require("marking_cycles");
  proof.confirm({"store-during-marking"}, "a reference moved while the collector was marking");
}

std::vector<std::string> flags(uint64_t heap_bytes, uint64_t seed) {
  Random swarm(derive_seed(seed, 2 * kMaxThreads));
  return {young_flag(heap_bytes, 12),
          fmt::format("-XX:MaxTenuringThreshold={}", swarm.between(1, 3)),
          fmt::format("-XX:G1SATBBufferSize={}", swarm.between(8, 64)),
          "-XX:ParallelGCThreads=3",
          "-XX:ConcGCThreads=3",
          "-XX:InitiatingHeapOccupancyPercent=100",
          "-XX:-G1UseAdaptiveIHOP",
          "-XX:G1HeapWastePercent=0",
          "-XX:G1MixedGCLiveThresholdPercent=100"};
}

const Registration kRegistration({
    .name = "moves-during-marking",
    .summary = "moves only references between every kind of place, at each phase of a concurrent cycle",
    .needs = {"concurrent"},
    .threads = 2,
    .heap_bytes = 48 * kMiB,
    .flags = flags,
    .run = probe_marking,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::probes::moves_during_marking

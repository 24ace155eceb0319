#include "stressors/fuzz/fuzzer.hpp"

#include <algorithm>
#include <utility>

namespace heapstress {

std::span<const Fuzzer::Move> Fuzzer::all_moves() {
  static constexpr Move kMoves[] = {
      {&Fuzzer::allocate_small, 40, nullptr, true},
      {&Fuzzer::attach_young, 40, nullptr, true},
      {&Fuzzer::relocate, 40, nullptr, true},
      {&Fuzzer::wander, 20, nullptr, true},
      {&Fuzzer::replace_anchor, 1, nullptr, true},
      {&Fuzzer::allocate_array, 6},
      {&Fuzzer::allocate_large, 1},
      {&Fuzzer::allocate_string, 10, "string-dedup"},
      {&Fuzzer::build_chain, 1},
      {&Fuzzer::build_fan, 1},
      {&Fuzzer::share, 20},
      {&Fuzzer::unlink, 10},
      {&Fuzzer::visit_other_thread, 15},
      {&Fuzzer::contend, 20, HS_TABLE_ATOMIC},
      {&Fuzzer::copy_range, 15, HS_TABLE_BULK},
      {&Fuzzer::clone_object, 5, HS_TABLE_BULK},
      {&Fuzzer::write_payload, 10},
      {&Fuzzer::take_hash, 10, HS_TABLE_HASH},
      {&Fuzzer::make_garbage, 4},
      {&Fuzzer::use_root, 10},
      {&Fuzzer::make_weak, 3, HS_TABLE_WEAK, true},
      {&Fuzzer::orphan_weak, 2, HS_TABLE_WEAK},
      {&Fuzzer::rescue_weak, 3, HS_TABLE_WEAK, true},
      {&Fuzzer::make_ephemerons, 2, HS_TABLE_EPHEMERON},
      {&Fuzzer::rescue_ephemeron, 2, HS_TABLE_EPHEMERON},
      {&Fuzzer::use_pin, 2, HS_TABLE_PIN},
      {&Fuzzer::make_finalizable, 3, HS_TABLE_FINALIZER},
      {&Fuzzer::run_finalizers, 1, HS_TABLE_FINALIZER, true},
      {&Fuzzer::define_class, 2, HS_TABLE_METASPACE},
      {&Fuzzer::use_blob, 3, HS_TABLE_CODE_CACHE},
      {&Fuzzer::allocate_bare, 8, nullptr, false, 2},
      {&Fuzzer::store_beside_others, 8, nullptr, false, 2},
      {&Fuzzer::read_payload, 5, nullptr, true, 2},
      {&Fuzzer::lend_to_guest, 1, nullptr, false, 2},
      {&Fuzzer::allocate_of_kind, 10, HS_TABLE_KINDS, true, 2},
      {&Fuzzer::link_immediate, 4, "immediates", true, 2},
      {&Fuzzer::link_outside_object, 4, "outside-objects", true, 2},
  };
  return kMoves;
}

Fuzzer::Fuzzer(Mutator& mutator, Controller& controller, uint32_t edition)
    : mutator_(mutator),
      controller_(controller),
      random_(controller.random()),
      edition_(edition),
      has_atomic_(controller.has(HS_TABLE_ATOMIC)),
      has_bulk_(controller.has(HS_TABLE_BULK)),
      cycle_phases_(controller.thread_index() == 0 ? mutator.cycle_phases().size() : 0),
      budget_bytes_(controller.heap().max_live_bytes / 4) {
  Random swarm(derive_seed(controller.seed(), 2 * kMaxThreads));
  choose_moves(swarm);
  table_slots_ = kFirstQuickSlot + 8 + swarm.skewed(500);
  largest_array_slots_ = 64 + swarm.skewed(8000);
  moves_for_each_collection_ = (150 + swarm.skewed(3000)) * controller.thread_count();
  // A virtual machine traces its own objects too. Even at this pace, collections take nearly half its time.
  if (edition_ >= 2 && controller.has(HS_TABLE_HANDLES)) moves_for_each_collection_ *= 8;
  collections_for_each_full_ = 20 + swarm.skewed(400);
  holds_cycles_ = !swarm.one_in(4) && !mutator.cycle_phases().empty();
  fails_copies_ = swarm.one_in(3) && controller.thread_index() == 0;
  // A pin can hold a whole region back.
  const hs_heap_info& heap = controller.heap();
  const uint64_t all_pins =
      std::min<uint64_t>(4, heap.max_heap_bytes / 8 / std::max<uint64_t>(1, heap.region_bytes));
  pins_ = controller.thread_index() == 0 ? all_pins : 0;

  mutator_.allocate(kTable, table_slots_);
  if (has_atomic_) {
    mutator_.allocate_contended(kObject, 1 + swarm.skewed(100));
    mutator_.store(kTable, 0, kObject);
  }
  mutator_.publish(kTable);
  if (edition_ >= 2) share_common_array(swarm);
  controller_.barrier();
}

void Fuzzer::share_common_array(Random& swarm) {
  if (controller_.thread_index() == 0) {
    mutator_.allocate_shared(kCommon, controller_.thread_count() * (1 + swarm.skewed(30)));
    mutator_.store(kTable, kFirstQuickSlot, kCommon);
  }
  controller_.barrier();
  mutator_.acquire(kCommon, 0);
  mutator_.load(kCommon, kCommon, kFirstQuickSlot);
}

void Fuzzer::choose_moves(Random& swarm) {
  for (const Move& move : all_moves()) {
    if (move.first_edition > edition_) continue;
    const bool is_on = !swarm.one_in(4) || move.is_essential;
    const uint32_t weight = move.weight << swarm.below(3);
    if (is_on && (move.needs == nullptr || controller_.has(move.needs)))
      moves_.insert(moves_.end(), weight, &move);
  }
}

void Fuzzer::run_iteration() {
  visit_other_thread();
  make_moves(kMovesInIteration);
  report_work();
}

// A short stay leaves the thread's buffers part full. Some guests leave at once, and some wait out a pause.
void Fuzzer::run_iteration_as_guests() {
  // Whatever the seed, even a short run has guests leave at every phase of several cycles.
  constexpr uint32_t kMostMovesForEachCollection = 300;
  moves_for_each_collection_ =
      std::min(moves_for_each_collection_, kMostMovesForEachCollection * controller_.thread_count());
  holds_cycles_ = !mutator_.cycle_phases().empty();

  visit_other_thread();
  for (uint32_t left = kMovesInIteration; left > 0;) {
    const uint32_t count = std::min(left, random_.one_in(2) ? random_.skewed(100) : random_.below(100));
    mutator_.on_new_thread([&] { make_moves(count); });
    left -= count;
  }
  report_work();
}

// Seldom, since starting a thread costs as much as a thousand moves.
void Fuzzer::lend_to_guest() {
  if (random_.one_in(16)) mutator_.on_new_thread([&] { make_moves(random_.skewed(kMovesInIteration)); });
}

void Fuzzer::make_moves(uint32_t count) {
  for (; count > 0; --count) {
    (this->*moves_[random_.below(moves_.size())]->make)();
    if (is_over_budget_) let_go();
    if (random_.one_in(moves_for_each_collection_)) steer_collector();
    if (holds_cycles_ && cycle_phases_ > 0 &&
        random_.one_in(moves_for_each_collection_ / controller_.thread_count())) {
      advance_cycle();
    }
  }
}

void Fuzzer::report_work() {
  controller_.add("links", std::exchange(links_, 0));
  if (controller_.thread_count() > 1) controller_.add("foreign_loads", std::exchange(foreign_loads_, 0));
}

// Whether this thread may add that much to the graph.
bool Fuzzer::reserve(uint64_t bytes) {
  if (checkpoint_seen_ == controller_.checkpoints() &&
      bytes_since_checkpoint_ > budget_bytes_ / controller_.thread_count()) {
    mutator_.check();
  }
  if (checkpoint_seen_ != controller_.checkpoints()) {
    checkpoint_seen_ = controller_.checkpoints();
    bytes_since_checkpoint_ = 0;
    is_over_budget_ = controller_.live_bytes() > budget_bytes_;
  }
  bytes_since_checkpoint_ += bytes;
  return controller_.live_bytes() <= budget_bytes_;
}

void Fuzzer::let_go() {
  is_over_budget_ = false;
  for (uint32_t index = 0; index < kWorkingRegisters; ++index) mutator_.drop(Reg(index));
  for (const Reg reg : {kOtherHolder, kObject, kChild}) mutator_.drop(reg);
  for (uint32_t slot = kFirstAnchor; slot < table_slots_; ++slot) mutator_.store(kTable, slot, kNull);
  mutator_.load(kHolder, kTable, 0);
  for (uint32_t slot = 0; slot < mutator_.slot_count(kHolder); ++slot)
    mutator_.exchange(kHolder, slot, kNull);
  for (uint32_t slot = controller_.thread_index(); slot < mutator_.slot_count(kCommon);
       slot += controller_.thread_count()) {
    mutator_.store(kCommon, slot, kNull);
  }
  for (uint32_t number = 0; number < kNumbers; ++number) {
    mutator_.set_root(number % HS_ROOT_KIND_COUNT, number, kNull);
    if (controller_.has(HS_TABLE_WEAK)) mutator_.set_weak(number, kNull);
    if (controller_.has(HS_TABLE_EPHEMERON)) mutator_.set_ephemeron(number, kNull, kNull);
    if (controller_.has(HS_TABLE_PIN) && number < pins_) mutator_.pin(number, kNull);
  }
  for (const uint32_t number : std::exchange(blobs_in_use_, {})) mutator_.free_blob(number);
  controller_.add("graphs_dropped");
}

void Fuzzer::steer_collector() {
  if (fails_copies_ && random_.one_in(3))
    mutator_.fail_copies(random_.one_in(2) ? 0 : 1 + random_.skewed(200));
  if (random_.one_in(collections_for_each_full_)) {
    if (random_.one_in(2)) return mutator_.settle();
    mutator_.collect(Collection::kFull);
  } else if (holds_cycles_ || !random_.one_in(6) || !mutator_.collect(Collection::kCycle)) {
    collect_young(mutator_);
  }
}

// Walks each cycle through its phases, passing over some, and leaves a gap for the mixed collections after
// it.
void Fuzzer::advance_cycle() {
  constexpr uint32_t kIdleTurns = 3;
  if (next_phase_ < cycle_phases_ && !random_.one_in(4)) mutator_.run_to(next_phase_);
  if (next_phase_ == cycle_phases_) {
    mutator_.finish_cycle();
    mutator_.check();
  }
  next_phase_ = (next_phase_ + 1) % (cycle_phases_ + 1 + kIdleTurns);
}

// The ends of an array are where card and chunk arithmetic goes wrong.
uint32_t Fuzzer::any_slot(Reg holder) {
  const uint32_t slots = mutator_.slot_count(holder);
  if (mutator_.same(holder, kTable)) return random_.between(kFirstQuickSlot, slots - 1);
  switch (random_.below(8)) {
    case 0:
      return 0;
    case 1:
      return slots - 1;
    case 2:
      return random_.skewed(slots - 1);
    case 3:
      return slots - 1 - random_.skewed(slots - 1);
    default:
      return random_.below(slots);
  }
}

bool Fuzzer::is_writable(Reg object) const {
  return mutator_.slot_count(object) > 0 && mutator_.owns(object) && !mutator_.is_contended(object) &&
         !mutator_.is_shared(object);
}

// An object that this thread may store into.
void Fuzzer::pick_holder(Reg to) {
  if (random_.one_in(3)) {
    mutator_.load(to, kTable, kFirstAnchor + random_.below(kAnchors));
  } else {
    pick_object(to);
  }
  if (!is_writable(to)) mutator_.move(to, kTable);
}

// Perhaps null.
void Fuzzer::pick_object(Reg to) {
  if (random_.one_in(3)) return mutator_.move(to, any_register());
  mutator_.load(to, kTable, random_.between(kFirstAnchor, table_slots_ - 1));
  if (mutator_.slot_count(to) > 0 && random_.one_in(2)) mutator_.load(to, to, any_slot(to));
}

// Leaves null when the budget is spent.
bool Fuzzer::make(Reg to, uint32_t slots, uint32_t payload_words) {
  const bool fits = reserve(object_bytes(slots, payload_words));
  if (fits) {
    mutator_.allocate(to, slots, payload_words);
  } else {
    mutator_.drop(to);
  }
  return fits;
}

bool Fuzzer::make_small(Reg to) {
  const uint32_t slots = random_.below(5);
  return make(to, slots, random_.one_in(16) ? random_.skewed(1500) : random_.below(4));
}

// Every way to write a slot has a barrier of its own. An exchange leaves the old value in `value`.
void Fuzzer::put(Reg holder, uint32_t slot, Reg value) {
  ++links_;
  if (!has_atomic_ || !random_.one_in(4)) return mutator_.store(holder, slot, value);
  if (random_.one_in(2)) return mutator_.exchange(holder, slot, value);
  mutator_.load(kChild, holder, slot);
  mutator_.compare_exchange(holder, slot, kChild, value);
  mutator_.drop(kChild);
}

// Makes one slot the only hold of this thread on `value`.
void Fuzzer::link(Reg value) {
  pick_holder(kHolder);
  put(kHolder, any_slot(kHolder), value);
  mutator_.drop(value);
}

}  // namespace heapstress

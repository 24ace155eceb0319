// Moves on the graph of strong references.

#include "stressors/fuzz/fuzzer.hpp"

namespace heapstress {

void Fuzzer::allocate_small() {
  const Reg fresh = any_register();
  if (!make_small(fresh)) return;
  if (mutator_.slot_count(fresh) > 0 && random_.one_in(2))
    mutator_.store(fresh, any_slot(fresh), any_register());
  if (random_.one_in(2)) mutator_.store(kTable, any_slot(kTable), fresh);
}

// The smallest object of all, or one whose last word is the only path to another.
void Fuzzer::allocate_bare() {
  const uint32_t slots = random_.one_in(16) ? random_.skewed(largest_array_slots_) : random_.below(4);
  if (!reserve(object_bytes(slots, 0))) return;
  mutator_.allocate_bare(kObject, slots);
  if (slots > 0 && make_small(kChild)) mutator_.store(kObject, slots - 1, kChild);
  mutator_.drop(kChild);
  link(kObject);
}

void Fuzzer::allocate_of_kind() {
  const std::vector<uint32_t> kinds = mutator_.allocation_kinds();
  if (kinds.empty()) return;
  const uint32_t kind = kinds[random_.below(kinds.size())];
  const uint32_t slots = kind == HS_KIND_POINTERLESS ? 0 : random_.skewed(64);
  const uint32_t payload_words = random_.one_in(16) ? random_.skewed(1500) : random_.below(4);
  if (!reserve(object_bytes(slots, payload_words))) return;
  mutator_.allocate_of_kind(kObject, slots, payload_words, kind);
  if (slots > 0 && make_small(kChild)) mutator_.store(kObject, any_slot(kObject), kChild);
  mutator_.drop(kChild);
  link(kObject);
}

void Fuzzer::link_immediate() {
  mutator_.make_immediate(kObject, any_register());
  link(kObject);
}

void Fuzzer::link_outside_object() {
  mutator_.make_outside(kObject, random_.below(UINT16_MAX));
  link(kObject);
}

void Fuzzer::allocate_array() {
  if (make(kObject, 1 + random_.skewed(largest_array_slots_), 0)) link(kObject);
}

// One thread only, and seldom, since a single one can take most of the budget.
void Fuzzer::allocate_large() {
  const uint64_t threshold_bytes = controller_.heap().large_object_bytes;
  if (controller_.thread_index() != 0 || !random_.one_in(8)) return;
  const uint64_t bytes = (threshold_bytes == 0 ? 256 * kKiB : threshold_bytes) + 8 * random_.below(5) - 16 +
                         (random_.one_in(4) ? 8 * random_.skewed(80'000) : 0);
  const uint32_t words = (std::min(bytes, budget_bytes_ / 2) - object_bytes(0, 0)) / 8;
  const uint32_t slots = random_.one_in(2) ? words : 0;
  if (!make(kObject, slots, words - slots)) return;
  if (random_.one_in(2)) return link(kObject);
  mutator_.store(kTable, kFirstAnchor, kObject);
  mutator_.drop(kObject);
}

void Fuzzer::allocate_string() {
  if (!reserve(256)) return;
  mutator_.allocate_string(kObject, random_.skewed(255));
  link(kObject);
}

void Fuzzer::build_chain() {
  pick_object(kObject);
  for (uint32_t length = random_.skewed(400); length > 0 && make(kOtherHolder, 1, 0); --length) {
    mutator_.store(kOtherHolder, 0, kObject);
    mutator_.move(kObject, kOtherHolder);
  }
  mutator_.drop(kOtherHolder);
  link(kObject);
}

// Wide and two deep, so that a marker's stack fills with entries that still matter.
void Fuzzer::build_fan() {
  const uint32_t width = 1 + random_.skewed(300);
  if (!make(kObject, width, 0)) return;
  for (uint32_t slot = 0; slot < width && make(kOtherHolder, 1, 0) && make(kChild, 0, 0); ++slot) {
    mutator_.store(kOtherHolder, 0, kChild);
    mutator_.store(kObject, slot, kOtherHolder);
  }
  mutator_.drop(kOtherHolder);
  mutator_.drop(kChild);
  link(kObject);
}

void Fuzzer::replace_anchor() {
  const uint32_t slot = kFirstAnchor + random_.below(kAnchors);
  mutator_.load(kObject, kTable, slot);
  if ((mutator_.is_null(kObject) || random_.one_in(8)) &&
      make(kObject, 1 + random_.skewed(largest_array_slots_), 0)) {
    mutator_.store(kTable, slot, kObject);
  }
  mutator_.drop(kObject);
}

void Fuzzer::attach_young() {
  if (make_small(kObject)) link(kObject);
}

void Fuzzer::share() {
  pick_object(kObject);
  link(kObject);
}

// Takes an object out of one holder and puts it into another, which is how one hides from a marker.
void Fuzzer::relocate() {
  pick_holder(kOtherHolder);
  const uint32_t slot = any_slot(kOtherHolder);
  mutator_.load(kObject, kOtherHolder, slot);
  if (!mutator_.is_null(kObject)) {
    if (has_bulk_ && random_.one_in(4) && make(kChild, 1, 0)) {
      mutator_.copy_slots(kChild, 0, kOtherHolder, slot, 1);
    } else {
      put(kOtherHolder, slot, kNull);
    }
    // A holder that is new during marking is never scanned.
    if (random_.one_in(2) && make(kOtherHolder, 1, 0)) {
      mutator_.store(kOtherHolder, 0, kObject);
      mutator_.move(kObject, kOtherHolder);
    }
    link(kObject);
  }
  mutator_.drop(kOtherHolder);
}

void Fuzzer::unlink() {
  pick_holder(kHolder);
  put(kHolder, any_slot(kHolder), kNull);
  mutator_.drop(any_register());
}

void Fuzzer::wander() {
  const Reg walker = any_register();
  pick_object(walker);
  for (uint32_t steps = random_.below(4); steps > 0 && mutator_.slot_count(walker) > 0; --steps) {
    mutator_.load(walker, walker, any_slot(walker));
  }
}

void Fuzzer::visit_other_thread() {
  const uint32_t threads = controller_.thread_count();
  if (threads == 1) return;
  const Reg walker = any_register();
  mutator_.acquire(walker, (controller_.thread_index() + 1 + random_.below(threads - 1)) % threads);
  for (uint32_t steps = random_.between(1, 3); steps > 0 && mutator_.slot_count(walker) > 0; --steps) {
    mutator_.load(walker, walker, any_slot(walker));
    ++foreign_loads_;
  }
}

void Fuzzer::contend() {
  mutator_.acquire(kHolder, random_.skewed(controller_.thread_count() - 1));
  mutator_.load(kHolder, kHolder, 0);
  const uint32_t slot = any_slot(kHolder);
  const Reg value = any_register();
  if (random_.one_in(2)) make_small(value);
  if (random_.one_in(2)) return mutator_.exchange(kHolder, slot, value);
  mutator_.load(kObject, kHolder, slot);
  mutator_.compare_exchange(kHolder, slot, random_.one_in(8) ? any_register() : kObject, value);
  mutator_.drop(kObject);
}

// What was in the slot moves elsewhere, so that the barrier matters for both values.
void Fuzzer::store_beside_others() {
  const uint32_t threads = controller_.thread_count();
  const uint32_t slot =
      threads * random_.skewed(mutator_.slot_count(kCommon) / threads - 1) + controller_.thread_index();
  mutator_.load(kOtherHolder, kCommon, slot);
  make_small(kObject);
  put(kCommon, slot, kObject);
  mutator_.drop(kObject);
  link(kOtherHolder);
}

// Half the time the source is a fresh array of young objects, so that the copy becomes the only path to them.
void Fuzzer::copy_range() {
  pick_holder(kHolder);
  const bool is_table = mutator_.same(kHolder, kTable);
  const uint32_t room = mutator_.slot_count(kHolder) - (is_table ? kFirstQuickSlot : 0);
  if (random_.one_in(2) && make(kObject, 1 + random_.skewed(std::min(room - 1, 300U)), 0)) {
    for (uint32_t count = random_.between(1, 3); count > 0 && make_small(kChild); --count) {
      mutator_.store(kObject, any_slot(kObject), kChild);
    }
  } else if (random_.one_in(3)) {
    mutator_.move(kObject, kHolder);
  } else {
    pick_object(kObject);
  }
  const uint32_t most = std::min(room, mutator_.slot_count(kObject));
  const uint32_t count = random_.one_in(2) ? std::min(most, 1000U) : random_.skewed(std::min(most, 1000U));
  const uint32_t to_end = random_.one_in(3) ? 0 : random_.below(room - count + 1);
  mutator_.copy_slots(kObject, random_.below(mutator_.slot_count(kObject) - count + 1), kHolder,
                      mutator_.slot_count(kHolder) - count - to_end, count);
  mutator_.drop(kObject);
  mutator_.drop(kChild);
}

// The clone takes its original's young object, so that only the clone's own barrier records it.
void Fuzzer::clone_object() {
  pick_holder(kOtherHolder);
  const uint64_t bytes =
      object_bytes(mutator_.slot_count(kOtherHolder), mutator_.payload_words(kOtherHolder));
  const bool is_affordable = bytes < 16 * kKiB || (controller_.thread_index() == 0 && random_.one_in(4));
  if (is_affordable && make_small(kObject) && reserve(bytes)) {
    const uint32_t slot = any_slot(kOtherHolder);
    mutator_.store(kOtherHolder, slot, kObject);
    mutator_.clone(kObject, kOtherHolder);
    mutator_.store(kOtherHolder, slot, kNull);
    link(kObject);
  }
  mutator_.drop(kOtherHolder);
}

void Fuzzer::write_payload() {
  pick_object(kObject);
  if (mutator_.owns(kObject) && mutator_.payload_words(kObject) > 0) {
    const uint32_t word = random_.below(mutator_.payload_words(kObject));
    mutator_.write(kObject, word, random_.next());
  }
  mutator_.drop(kObject);
}

void Fuzzer::read_payload() {
  pick_object(kObject);
  if (mutator_.owns(kObject) && mutator_.payload_words(kObject) > 0) {
    mutator_.read(kObject, random_.below(mutator_.payload_words(kObject)));
  }
  mutator_.drop(kObject);
}

void Fuzzer::take_hash() {
  pick_object(kObject);
  mutator_.identity_hash(kObject);
  mutator_.drop(kObject);
}

void Fuzzer::make_garbage() {
  const uint32_t objects = 1 + random_.skewed(200);
  mutator_.churn(objects, random_.skewed(500));
}

}  // namespace heapstress

// Loads, stores, exchanges and bulk copies.

#include <fmt/format.h>

#include "harness/mutator/checked_mutator.hpp"

namespace heapstress {

bool CheckedMutator::has_slots(Value holder, uint32_t first, uint32_t count) const {
  return holder.object != 0 && allows(uint64_t{first} + count <= shadow_[holder.object].edge_count(),
                                      "a slot must lie within its object");
}

bool CheckedMutator::is_writer_of_shared(uint32_t slot) const {
  return slot % hooks_.thread_models().size() == model_.thread;
}

bool CheckedMutator::may_store_into(Value holder, uint32_t slot) const {
  const ShadowObject& record = shadow_[holder.object];
  if (record.shared) [[unlikely]] {
    return allows(is_writer_of_shared(slot), "slot N of a shared object is for thread N modulo their number");
  }
  return owns(holder) && allows(!record.contended, "a contended slot is only exchanged");
}

// For a slot that other threads may be writing, and so may hold any live object.
CheckedMutator::Value CheckedMutator::identify_slot_value(Value holder, uint32_t slot, hs_ref found) const {
  const ShadowIndex object = inspector_.identify(found);
  if (object != 0 || found == nullptr) return {found, object};
  if (shadow_[holder.object].contended || !inspector_.may_be_anonymous(found)) {
    throw HeapFault{"stale-edge",
                    fmt::format("Slot {} of {} holds {}.", slot, describe_object(shadow_, holder.object),
                                inspector_.describe(found)),
                    holder.object};
  }
  access_->release(found);
  return {};
}

// After a copy from slots that other threads may be writing, only the real heap knows what arrived.
void CheckedMutator::adopt_real_slots(Value holder, uint32_t first, uint32_t count) {
  for (uint32_t slot = first; slot < first + count; ++slot) {
    hs_object* const found = access_->load(holder.ref, slot);
    const Value value = identify_slot_value(holder, slot, found);
    if (value.ref != found) access_->store(holder.ref, slot, nullptr);
    write_shadow_slot(holder.object, slot, value.object);
    access_->release(value.ref);
  }
}

// A store must release, or another thread may see a new object before its contents. The schedule tries that
// by delaying the id, which no mutator can have seen if the last operation allocated the object.
template <typename Call>
void CheckedMutator::publish_by(Value value, Call call) {
  const bool may_delay_id = schedule_ != nullptr && value.object != 0 && value.object == newborn_ &&
                            work_.operations.read() == operations_at_birth_ + 1 && access_->is_direct() &&
                            access_->stores_by_call();
  if (may_delay_id) [[unlikely]]
    schedule_->note_unpublished_word(access_->payload(value.ref, shadow_[value.object].shape, 0, 1).data());
  call();
  if (may_delay_id) schedule_->note_unpublished_word(nullptr);
}

void CheckedMutator::load(uint32_t to, uint32_t holder_reg, uint32_t slot) {
  const Value holder = get(holder_reg);
  if (!has_slots(holder, slot, 1)) return set(to, {});
  const ShadowObject& record = shadow_[holder.object];
  const uint32_t version = record.read_version();
  hs_object* const found = access_->load(holder.ref, slot);
  const ShadowIndex expected = record.read_slot(slot);
  if (record.contended || version % 2 != 0 || record.read_version() != version ||
      (record.shared && !is_writer_of_shared(slot))) [[unlikely]] {
    return set(to, identify_slot_value(holder, slot, found));
  }
  if (!inspector_.is(found, expected)) inspector_.reject_slot(holder.object, slot, found, expected);
  set(to, {found, expected});
}

void CheckedMutator::store(uint32_t holder_reg, uint32_t slot, uint32_t value_reg) {
  const Value holder = get(holder_reg);
  const Value value = get(value_reg);
  if (!has_slots(holder, slot, 1) || !may_store_into(holder, slot)) return;
  ShadowObject& record = shadow_[holder.object];
  const bool has_one_writer = !record.shared;
  if (has_one_writer) record.advance_version();
  publish_by(value, [&] { access_->store(holder.ref, slot, value.ref); });
  write_shadow_slot(holder.object, slot, value.object);
  if (has_one_writer) record.advance_version();
}

// Without `expected`, the exchange is unconditional.
bool CheckedMutator::exchange(uint32_t holder_reg, uint32_t slot, const Value* expected, uint32_t value_reg) {
  const hs_atomic_table& atomic = require(tables_.atomic, HS_TABLE_ATOMIC);
  const Value holder = get(holder_reg);
  const Value value = get(value_reg);
  if (!has_slots(holder, slot, 1)) return false;
  ShadowObject& record = shadow_[holder.object];
  const bool is_contended = record.contended;
  if (is_contended ? value.object != 0 && !shadow_[value.object].has_id() : !may_store_into(holder, slot)) {
    return false;
  }

  const bool has_one_writer = !is_contended && !record.shared;
  if (has_one_writer) record.advance_version();
  hs_ref found = nullptr;
  publish_by(value, [&] {
    found = expected == nullptr
                ? atomic.exchange(access_->thread(), holder.ref, slot, value.ref)
                : atomic.compare_exchange(access_->thread(), holder.ref, slot, expected->ref, value.ref);
  });
  const ShadowIndex old =
      is_contended ? identify_slot_value(holder, slot, found).object : record.read_slot(slot);
  if (!inspector_.is(found, old)) inspector_.reject_slot(holder.object, slot, found, old);
  // Two constants may be the same word.
  const bool exchanged = expected == nullptr || old == expected->object ||
                         (old != 0 && shadow_[old].constant && found == expected->ref);
  if (exchanged && is_contended)
    __atomic_fetch_xor(record.slots() + slot, old ^ value.object, __ATOMIC_RELEASE);
  if (exchanged && !is_contended) write_shadow_slot(holder.object, slot, value.object);
  if (has_one_writer) record.advance_version();

  if (value_reg == kNullRegister) {
    access_->release(found);
  } else {
    set(value_reg, {found, old});
  }
  return exchanged;
}

void CheckedMutator::copy_slots(uint32_t from_reg, uint32_t from_slot, uint32_t to_reg, uint32_t to_slot,
                                uint32_t count) {
  const hs_bulk_table& bulk = require(tables_.bulk, HS_TABLE_BULK);
  const Value from = get(from_reg);
  const Value to = get(to_reg);
  if (!has_slots(from, from_slot, count) || !has_slots(to, to_slot, count) ||
      !allows(!shadow_[to.object].shared, "slots are not copied into a shared object") ||
      !may_store_into(to, to_slot)) {
    return;
  }
  const ShadowObject& source = shadow_[from.object];
  ShadowObject& target = shadow_[to.object];

  target.advance_version();
  bulk.copy_slots(access_->thread(), from.ref, from_slot, to.ref, to_slot, count);
  if (source.owner != model_.thread || source.contended || source.shared) {
    adopt_real_slots(to, to_slot, count);
  } else {
    for (uint32_t step = 0; step < count; ++step) {
      const uint32_t offset = to_slot > from_slot ? count - 1 - step : step;
      write_shadow_slot(to.object, to_slot + offset, source.read_slot(from_slot + offset));
    }
  }
  target.advance_version();
}

}  // namespace heapstress

#include <cstring>

#include "allocators/boehm/boehm.hpp"

namespace heapstress::boehm {
namespace {

void copy_slots(hs_thread* /*thread*/, hs_ref from, uint32_t from_slot, hs_ref to, uint32_t to_slot,
                uint32_t count) {
  const bool backwards = from == to && to_slot > from_slot;
  for (uint32_t step = 0; step < count; ++step) {
    const uint32_t index = backwards ? count - 1 - step : step;
    hs_slot_write(&hs_slots(to)[to_slot + index], hs_slot_read(&hs_slots(from)[from_slot + index]));
  }
}

hs_ref clone_object(hs_thread* thread, const hs_ref* original) {
  hs_ref copy = allocate(thread, (*original)->shape);
  if (copy == nullptr) return nullptr;
  copy_slots(thread, *original, 0, copy, 0, hs_slot_count(copy));
  std::memcpy(hs_payload(copy), hs_payload(*original),
              sizeof(uint64_t) * hs_shape_payload_words(copy->shape));
  return copy;
}

hs_ref exchange_slot(hs_thread* /*thread*/, hs_ref holder, uint32_t slot, hs_ref value) {
  return __atomic_exchange_n(&hs_slots(holder)[slot], value, __ATOMIC_SEQ_CST);
}

hs_ref compare_exchange_slot(hs_thread* /*thread*/, hs_ref holder, uint32_t slot, hs_ref expected,
                             hs_ref value) {
  __atomic_compare_exchange_n(&hs_slots(holder)[slot], &expected, value, false, __ATOMIC_SEQ_CST,
                              __ATOMIC_SEQ_CST);
  return expected;
}

uint64_t address_of(hs_thread* /*thread*/, hs_ref object) { return reinterpret_cast<uintptr_t>(object); }

uint32_t identity_hash(hs_thread* thread, hs_ref object) {
  return address_of(thread, object) * 0x9E3779B97F4A7C15 >> 32;
}

uint32_t space_of(hs_thread* /*thread*/, hs_ref /*object*/) { return HS_SPACE_UNKNOWN; }

}  // namespace

const hs_bulk_table kBulkTable = {sizeof(hs_bulk_table), copy_slots, clone_object};
const hs_atomic_table kAtomicTable = {sizeof(hs_atomic_table), exchange_slot, compare_exchange_slot};
const hs_hash_table kHashTable = {sizeof(hs_hash_table), identity_hash};
const hs_placement_table kPlacementTable = {sizeof(hs_placement_table), address_of, space_of};

}  // namespace heapstress::boehm

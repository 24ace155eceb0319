#include "harness/plugin/derived_tables.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "harness/base/random.hpp"

namespace heapstress {
namespace derived {
namespace {

// The ABI's functions carry no context.
const hs_plugin* core = nullptr;
const hs_barrier_table* barrier = nullptr;

void copy_slots(hs_thread* thread, hs_ref from, uint32_t from_slot, hs_ref to, uint32_t to_slot,
                uint32_t count) {
  const bool goes_backwards = from == to && to_slot > from_slot;
  for (uint32_t step = 0; step < count; ++step) {
    const uint32_t offset = goes_backwards ? count - 1 - step : step;
    core->store(thread, to, to_slot + offset, core->load(thread, from, from_slot + offset));
  }
}

// The allocation may move the original, so the root is read again after it.
hs_ref clone(hs_thread* thread, const hs_ref* original) {
  const hs_shape shape = (*original)->shape;
  hs_object* const copy = core->allocate(thread, shape);
  if (copy == nullptr) return nullptr;
  copy_slots(thread, *original, 0, copy, 0, hs_shape_slot_count(shape));
  std::memcpy(hs_payload(copy), hs_payload(*original), sizeof(uint64_t) * hs_shape_payload_words(shape));
  return copy;
}

// Without `expected`, the exchange is unconditional.
hs_ref swap_slot(hs_thread* thread, hs_ref holder, uint32_t slot, const hs_ref* expected, hs_ref value) {
  for (;;) {
    hs_ref old = core->load(thread, holder, slot);
    if (expected != nullptr && old != *expected) return old;
    if (barrier->before_write != nullptr) barrier->before_write(thread, holder, slot);
    if (!std::atomic_ref(hs_slots(holder)[slot]).compare_exchange_strong(old, value)) continue;
    if (barrier->after_write != nullptr) barrier->after_write(thread, holder, slot, value);
    return old;
  }
}

uint32_t hash_of_address(hs_thread* /*thread*/, hs_ref object) {
  return mix(reinterpret_cast<uintptr_t>(object));
}

// From a counter, since addresses differ between two deterministic runs.
uint32_t hash_in_header(hs_thread* /*thread*/, hs_ref object) {
  static std::atomic<uint64_t> hashes_made = 0;
  const uint64_t mask = barrier->hash_mask;
  const int shift = std::countr_zero(mask);
  const std::atomic_ref header(object->gc_word);
  uint64_t word = header.load();
  while ((word & mask) == 0) {
    const uint64_t bits = std::max(mix(++hashes_made) & mask, uint64_t{1} << shift);
    if (header.compare_exchange_weak(word, word | bits)) word |= bits;
  }
  return (word & mask) >> shift;
}

constexpr hs_bulk_table kBulk = {sizeof(hs_bulk_table), copy_slots, clone};
constexpr hs_atomic_table kAtomic = {
    sizeof(hs_atomic_table),
    [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
      return swap_slot(thread, holder, slot, nullptr, value);
    },
    [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref expected, hs_ref value) {
      return swap_slot(thread, holder, slot, &expected, value);
    }};
constexpr hs_hash_table kHashOfAddress = {sizeof(hs_hash_table), hash_of_address};
constexpr hs_hash_table kHashInHeader = {sizeof(hs_hash_table), hash_in_header};

}  // namespace
}  // namespace derived

void derive_tables(const hs_plugin& plugin, uint32_t promises, PluginTables& tables) {
  if (tables.barrier == nullptr) return;
  derived::core = &plugin;
  derived::barrier = tables.barrier;
  if (tables.bulk == nullptr) tables.bulk = &derived::kBulk;
  if (tables.atomic == nullptr) tables.atomic = &derived::kAtomic;
  if (tables.hash == nullptr && tables.barrier->hash_mask != 0) tables.hash = &derived::kHashInHeader;
  if (tables.hash == nullptr && (promises & HS_CAN_MOVE) == 0) tables.hash = &derived::kHashOfAddress;
}

}  // namespace heapstress

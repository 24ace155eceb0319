#include "allocators/parallel/tables.hpp"

#include <cstring>
#include <string_view>

#include "allocators/kit/runtime/abi_tables.hpp"
#include "allocators/parallel/heap.hpp"

namespace heapstress::parallel {
namespace {

void copy_slots(hs_thread* thread, hs_ref from, uint32_t from_slot, hs_ref to, uint32_t to_slot,
                uint32_t count) {
  const hs_ref* source = hs_slots(from) + from_slot;
  hs_ref* target = hs_slots(to) + to_slot;
  const bool backwards = from == to && to_slot > from_slot;
  for (uint32_t step = 0; step < count; ++step) {
    const uint32_t index = backwards ? count - 1 - step : step;
    hs_slot_write(target + index, hs_slot_read(source + index));
  }
  thread->heap.generations().remember({target, count});
}

hs_ref clone(hs_thread* thread, const hs_ref* original) {
  hs_ref copy = thread->heap.allocate(*thread, (*original)->shape);
  if (copy == nullptr) return nullptr;
  copy_slots(thread, *original, 0, copy, 0, hs_slot_count(copy));
  std::memcpy(hs_payload(copy), hs_payload(*original), hs_shape_payload_words(copy->shape) * kit::kWordBytes);
  return copy;
}

hs_ref exchange(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  hs_ref previous = std::atomic_ref(hs_slots(holder)[slot]).exchange(value);
  thread->heap.generations().remember(hs_slots(holder) + slot);
  return previous;
}

hs_ref compare_exchange(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref expected, hs_ref value) {
  if (std::atomic_ref(hs_slots(holder)[slot]).compare_exchange_strong(expected, value)) {
    thread->heap.generations().remember(hs_slots(holder) + slot);
  }
  return expected;
}

uint32_t space_of(hs_thread* thread, hs_ref object) {
  return thread->heap.generations().young().contains(object) ? HS_SPACE_YOUNG : HS_SPACE_OLD;
}

uint32_t fill_counters(std::initializer_list<hs_counter> all, hs_counter* counters, uint32_t capacity) {
  return std::copy_n(all.begin(), std::min<size_t>(all.size(), capacity), counters) - counters;
}

uint32_t count_collections(hs_thread* thread, hs_counter* counters, uint32_t capacity) {
  const Counts& counts = thread->heap.collector().counts();
  return fill_counters({{"PS Scavenge", counts.scavenges}, {"PS MarkSweep", counts.full_collections}},
                       counters, capacity);
}

uint32_t count_situations(hs_thread* thread, hs_counter* counters, uint32_t capacity) {
  const Counts& counts = thread->heap.collector().counts();
  return fill_counters({{"failed-copy", counts.failed_copies},
                        {"survivor-overflow", counts.survivor_overflows},
                        {"generation-boundary-moved", counts.boundary_moves}},
                       counters, capacity);
}

hs_status force(hs_thread* thread, const char* what, uint64_t value) {
  if (std::string_view(what) != HS_FORCE_COPY_FAILURE) return HS_UNSUPPORTED;
  thread->heap.collector().force_copy_failures(value);
  return HS_OK;
}

kit::Runtime& runtime_of(hs_thread* thread) { return thread->heap.runtime(); }

constexpr hs_bulk_table kBulk{sizeof kBulk, copy_slots, clone};
constexpr hs_atomic_table kAtomic{sizeof kAtomic, exchange, compare_exchange};
constexpr hs_hash_table kHash{
    sizeof kHash, [](hs_thread* thread, hs_ref object) { return thread->hasher.hash_of(object); }};
constexpr hs_placement_table kPlacement{
    sizeof kPlacement, [](hs_thread*, hs_ref object) { return kit::address_of(object); }, space_of};
constexpr hs_counters_table kCounters{sizeof kCounters, count_collections, count_situations};
constexpr hs_force_table kForce{sizeof kForce, force};
// There is no concurrent work to step through; offering the table promises exact replay.
constexpr hs_stepping_table kStepping{sizeof kStepping, [](hs_thread*) {}};

}  // namespace

const void* find_table(const char* name) {
  const std::string_view table = name;
  if (table == HS_TABLE_BULK) return &kBulk;
  if (table == HS_TABLE_ATOMIC) return &kAtomic;
  if (table == HS_TABLE_HASH) return &kHash;
  if (table == HS_TABLE_PLACEMENT) return &kPlacement;
  if (table == HS_TABLE_COUNTERS) return &kCounters;
  if (table == HS_TABLE_FORCE) return &kForce;
  if (table == HS_TABLE_STEPPING) return &kStepping;
  if (table == HS_TABLE_PIN) return nullptr;  // both collections move objects without regard to pins
  return kit::find_runtime_table<runtime_of>(table);
}

}  // namespace heapstress::parallel

// Faults in barriers, allocation and the optional tables. faults.json says what each one is.

#include <cstring>
#include <mutex>
#include <set>

#include "tests/faulty/wrapper/wrapper.hpp"

namespace heapstress::faulty {
namespace {

constexpr size_t kBigObjectBytes = 64 << 10;

hs_stats stats_of(hs_thread* thread) {
  hs_stats stats{.size = sizeof(hs_stats)};
  sound.core.read_stats(thread, &stats);
  return stats;
}

void store_skips_card_at_array_end() {
  hides_fast_paths = true;
  offered.core.store = [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
    if (slot < 4096 || slot + 1 < hs_slot_count(holder)) return sound.core.store(thread, holder, slot, value);
    hs_slot_write(hs_slots(holder) + slot, value);
  };
}

void card_offset_has_28_bits() {
  hides_fast_paths = true;
  offered.core.store = [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
    const uint32_t wrapped = slot % ((1U << 28) / sizeof(hs_ref));
    if (wrapped == slot) return sound.core.store(thread, holder, slot, value);
    hs_slot_write(hs_slots(holder) + slot, value);
    sound.core.store(thread, holder, wrapped, hs_slot_read(hs_slots(holder) + wrapped));
  };
}

void far_store_skips_card() {
  hides_fast_paths = true;
  offered.core.store = [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
    const intptr_t distance = reinterpret_cast<intptr_t>(value) - reinterpret_cast<intptr_t>(holder);
    if (distance <= UINT32_MAX) return sound.core.store(thread, holder, slot, value);
    hs_slot_write(hs_slots(holder) + slot, value);
  };
}

void idle_trim_takes_live_page() {
  static thread_local hs_ref newest = nullptr;
  static thread_local uint64_t collections_at_newest = 0;
  hides_fast_paths = true;
  offered.core.allocate = [](hs_thread* thread, hs_shape shape) {
    newest = sound.core.allocate(thread, shape);
    collections_at_newest = stats_of(thread).full;
    return newest;
  };
  offered.core.run_blocking = [](hs_thread* thread, void (*body)(void*), void* data) {
    constexpr uint64_t kIdleNs = 1'000'000'000;
    const uint64_t start_ns = real_host.now_ns();
    sound.core.run_blocking(thread, body, data);
    if (real_host.now_ns() - start_ns < kIdleNs || newest == nullptr) return;
    if (stats_of(thread).full == collections_at_newest) std::memset(newest, 0, hs_object_bytes(newest));
  };
}

void sliding_copy_skips_cards() {
  offered.bulk.copy_slots = [](hs_thread* thread, hs_ref from, uint32_t from_slot, hs_ref to,
                               uint32_t to_slot, uint32_t count) {
    const bool slides_up = from == to && to_slot > from_slot && to_slot < from_slot + count;
    if (!slides_up) return sound.bulk.copy_slots(thread, from, from_slot, to, to_slot, count);
    while (count-- > 0)
      hs_slot_write(hs_slots(to) + to_slot + count, hs_slot_read(hs_slots(to) + from_slot + count));
  };
}

void null_store_skips_snapshot() {
  hides_fast_paths = true;
  offered.core.store = [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
    if (value != nullptr || slot < 512) return sound.core.store(thread, holder, slot, value);
    hs_slot_write(hs_slots(holder) + slot, nullptr);
  };
}

// The second access changes nothing, and has the card barrier.
void cas_skips_snapshot() {
  offered.atomic.compare_exchange = [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref expected,
                                       hs_ref value) {
    if (__atomic_compare_exchange_n(hs_slots(holder) + slot, &expected, value, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST)) {
      sound.atomic.compare_exchange(thread, holder, slot, value, value);
    }
    return expected;
  };
}

void exchange_not_atomic() {
  offered.atomic.exchange = [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
    hs_object* const previous = sound.core.load(thread, holder, slot);
    sound.core.store(thread, holder, slot, value);
    return previous;
  };
}

void big_object_hash_is_address() {
  offered.hash.identity_hash = [](hs_thread* thread, hs_ref object) {
    if (hs_object_bytes(object) < kBigObjectBytes) return sound.hash.identity_hash(thread, object);
    return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(object) >> 3);
  };
}

void pins_do_not_nest() {
  static std::mutex mutex;
  static std::set<hs_ref> pinned;
  offered.pin.pin = [](hs_thread* thread, hs_ref object) {
    const std::lock_guard lock(mutex);
    return pinned.insert(object).second ? sound.pin.pin(thread, object) : 1;
  };
  offered.pin.unpin = [](hs_thread* thread, hs_ref object) {
    const std::lock_guard lock(mutex);
    if (pinned.erase(object) != 0) sound.pin.unpin(thread, object);
  };
}

void big_object_stays_pinned() {
  offered.pin.unpin = [](hs_thread* thread, hs_ref object) {
    if (hs_object_bytes(object) < kBigObjectBytes) sound.pin.unpin(thread, object);
  };
}

void destroyed_ephemeron_keeps_value() {
  offered.ephemeron.destroy = [](hs_thread* thread, hs_token ephemeron) {
    hs_object* const value = sound.ephemeron.get_value(thread, ephemeron);
    if (value == nullptr || hs_object_bytes(value) < 4096) sound.ephemeron.destroy(thread, ephemeron);
  };
}

void big_object_never_finalized() {
  offered.finalizer.register_object = [](hs_thread* thread, hs_ref object) {
    if (hs_object_bytes(object) < kBigObjectBytes) sound.finalizer.register_object(thread, object);
  };
}

void one_size_class_dirty() {
  hides_fast_paths = true;
  offered.core.allocate = [](hs_thread* thread, hs_shape shape) {
    constexpr size_t kClassBytes = 20 << 10;
    hs_object* const object = sound.core.allocate(thread, shape);
    if (object != nullptr && hs_shape_bytes(shape) == kClassBytes && stats_of(thread).full > 0) {
      std::memset(reinterpret_cast<char*>(object) + kClassBytes - 1, 1, 1);
    }
    return object;
  };
}

void weak_cells_leak() {
  offered.weak.destroy = [](hs_thread* thread, hs_token weak) {
    thread_local void* dead_cells = nullptr;
    dead_cells = new void*(dead_cells);
    sound.weak.destroy(thread, weak);
  };
}

void huge_request_never_collects() {
  offered.core.allocate = [](hs_thread* thread, hs_shape shape) {
    if (hs_shape_bytes(shape) < 64 * kBigObjectBytes) return sound.core.allocate(thread, shape);
    const hs_stats stats = stats_of(thread);
    const bool fits = stats.used_bytes + hs_shape_bytes(shape) <= stats.committed_bytes;
    return fits ? sound.core.allocate(thread, shape) : nullptr;
  };
}

void stepping_starts_threads() {
  static const auto kCreateHeap = offered.core.create_heap;
  offered.core.create_heap = [](const hs_host* host, const hs_config* config, hs_heap** heap,
                                hs_heap_info* info, char* error, size_t error_capacity) {
    hs_config racing = *config;
    racing.deterministic = 0;
    return kCreateHeap(host, &racing, heap, info, error, error_capacity);
  };
}

constexpr Fault kHeapFaults[] = {
    {"store-skips-card-at-array-end", "parallel", store_skips_card_at_array_end},
    {"card-offset-has-28-bits", "parallel", card_offset_has_28_bits},
    {"far-store-skips-card", "parallel", far_store_skips_card},
    {"idle-trim-takes-live-page", "semispace", idle_trim_takes_live_page},
    {"sliding-copy-skips-cards", "parallel", sliding_copy_skips_cards},
    {"null-store-skips-snapshot", "g1", null_store_skips_snapshot},
    {"cas-skips-snapshot", "g1", cas_skips_snapshot},
    {"exchange-not-atomic", "g1", exchange_not_atomic},
    {"big-object-hash-is-address", "parallel", big_object_hash_is_address},
    {"pins-do-not-nest", "g1", pins_do_not_nest},
    {"big-object-stays-pinned", "g1", big_object_stays_pinned},
    {"destroyed-ephemeron-keeps-value", "semispace", destroyed_ephemeron_keeps_value},
    {"big-object-never-finalized", "semispace", big_object_never_finalized},
    {"one-size-class-dirty", "semispace", one_size_class_dirty},
    {"weak-cells-leak", "semispace", weak_cells_leak},
    {"huge-request-never-collects", "parallel", huge_request_never_collects},
    {"stepping-starts-threads", "g1", stepping_starts_threads},
};

}  // namespace

std::span<const Fault> heap_faults() { return kHeapFaults; }

}  // namespace heapstress::faulty

// Faults that show only on an object without a payload, on one that several threads store into, or on one
// that has been through the finalizer queue. faults.json says what each one is.

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "tests/faulty/wrapper/wrapper.hpp"

namespace heapstress::faulty {
namespace {

uint64_t full_collections(hs_thread* thread) {
  hs_stats stats{.size = sizeof(hs_stats)};
  sound.core.read_stats(thread, &stats);
  return stats.full;
}

void last_word_skips_card() {
  hides_fast_paths = true;
  offered.core.store = [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
    const bool is_last_word = slot + 1 == hs_slot_count(holder) && hs_shape_payload_words(holder->shape) == 0;
    if (!is_last_word) return sound.core.store(thread, holder, slot, value);
    hs_slot_write(hs_slots(holder) + slot, value);
  };
}

void bare_header_loses_hash() {
  offered.hash.identity_hash = [](hs_thread* thread, hs_ref object) {
    if (hs_object_bytes(object) > sizeof(hs_object)) return sound.hash.identity_hash(thread, object);
    return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(object) >> 3);
  };
}

void store_rewrites_neighbour() {
  hides_fast_paths = true;
  offered.core.store = [](hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
    const uint32_t neighbour = (slot ^ 1) < hs_slot_count(holder) ? slot ^ 1 : slot;
    hs_object* const kept = sound.core.load(thread, holder, neighbour);
    sound.core.store(thread, holder, slot, value);
    if (neighbour != slot) sound.core.store(thread, holder, neighbour, kept);
  };
}

void taken_batch_is_no_root() {
  offered.finalizer.take = [](hs_thread* thread) -> hs_ref {
    static std::mutex mutex;
    static std::vector<hs_ref> batch;
    const std::lock_guard lock(mutex);
    while (hs_object* const object = sound.finalizer.take(thread)) batch.push_back(object);
    if (batch.empty()) return nullptr;
    hs_object* const object = batch.back();
    batch.pop_back();
    return object;
  };
}

void revived_object_stays_weakly_dead() {
  static std::mutex mutex;
  static std::set<uint64_t> finalized_ids;
  static std::map<hs_token, uint64_t> collections_at_creation;
  offered.finalizer.take = [](hs_thread* thread) {
    hs_object* const object = sound.finalizer.take(thread);
    const std::lock_guard lock(mutex);
    if (object != nullptr) finalized_ids.insert(hs_payload(object)[0]);
    return object;
  };
  offered.weak.create = [](hs_thread* thread, hs_ref target) {
    const hs_token weak = sound.weak.create(thread, target);
    const std::lock_guard lock(mutex);
    const bool was_finalized =
        hs_shape_payload_words(target->shape) > 0 && finalized_ids.contains(hs_payload(target)[0]);
    collections_at_creation[weak] = was_finalized ? full_collections(thread) : UINT64_MAX;
    return weak;
  };
  offered.weak.get = [](hs_thread* thread, hs_token weak) {
    const std::lock_guard lock(mutex);
    return full_collections(thread) > collections_at_creation[weak] ? nullptr : sound.weak.get(thread, weak);
  };
}

void revived_child_keeps_no_loader() {
  static std::mutex mutex;
  static std::set<uint64_t> child_ids;
  offered.finalizer.take = [](hs_thread* thread) {
    hs_object* const object = sound.finalizer.take(thread);
    hs_object* const child = object != nullptr && hs_slot_count(object) == 1 ? hs_slots(object)[0] : nullptr;
    const std::lock_guard lock(mutex);
    if (child != nullptr && hs_shape_payload_words(child->shape) > 0) child_ids.insert(hs_payload(child)[0]);
    return object;
  };
  offered.metaspace.create_loader = [](hs_thread* thread, hs_ref owner) {
    const std::lock_guard lock(mutex);
    const bool seems_dead =
        hs_shape_payload_words(owner->shape) > 0 && child_ids.contains(hs_payload(owner)[0]);
    return sound.metaspace.create_loader(thread, seems_dead ? nullptr : owner);
  };
}

constexpr Fault kCornerFaults[] = {
    {"last-word-skips-card", "parallel", last_word_skips_card},
    {"bare-header-loses-hash", "parallel", bare_header_loses_hash},
    {"store-rewrites-neighbour", "semispace", store_rewrites_neighbour},
    {"taken-batch-is-no-root", "semispace", taken_batch_is_no_root},
    {"revived-object-stays-weakly-dead", "semispace", revived_object_stays_weakly_dead},
    {"revived-child-keeps-no-loader", "parallel", revived_child_keeps_no_loader},
};

}  // namespace

std::span<const Fault> corner_faults() { return kCornerFaults; }

}  // namespace heapstress::faulty

#pragma once

#include <heapstress/tables.h>

#include <span>
#include <vector>

#include "harness/mutator/activity.hpp"
#include "harness/plugin/plugin_library.hpp"

namespace heapstress {

// One thread's raw access to a heap: inline where the plugin's fast paths allow, and by call otherwise.
// It hides whether references are addresses or handles. Whoever gets a reference from it must release it.
class HeapAccess {
 public:
  HeapAccess(const hs_plugin& plugin, const PluginTables& tables, Awaited& awaited)
      : plugin_(plugin),
        handles_(tables.handles),
        awaited_(awaited),
        shortcuts_(is_direct() ? nullptr : tables.shortcuts) {}

  // Paths that the plugin describes in a struct that we never read leave every access to its calls.
  hs_fast_paths* fast_paths_to_offer(bool calls_only) { return calls_only ? &unread_paths_ : &fast_; }
  void attach(hs_thread* thread) { thread_ = thread; }

  hs_thread* thread() const { return thread_; }
  bool is_direct() const { return __builtin_expect(static_cast<long>(handles_ == nullptr), 1) != 0; }
  const hs_shortcuts_table* shortcuts() const { return shortcuts_; }
  bool has_plain_loads() const { return fast_.load_path == HS_LOAD_PLAIN; }
  bool stores_by_call() const { return fast_.store_path == HS_STORE_CALL; }
  bool loads_need_no_thread() const { return is_direct() && has_plain_loads(); }
  bool has_bump_space() const { return fast_.limit != 0; }

  // Both are null if the object does not fit the thread's buffer.
  hs_ref next_to_bump(uint64_t bytes) const {
    return fast_.cursor + bytes <= fast_.limit ? reinterpret_cast<hs_ref>(fast_.cursor) : nullptr;
  }
  hs_ref bump(hs_shape shape) {
    if (fast_.cursor + hs_shape_bytes(shape) > fast_.limit) [[unlikely]] {
      return nullptr;
    }
    return bump_past(reinterpret_cast<hs_ref>(fast_.cursor), shape);
  }

  hs_ref bump_past(hs_ref next, hs_shape shape) {
    const uintptr_t end = reinterpret_cast<uintptr_t>(next) + hs_shape_bytes(shape);
    fast_.cursor = end;
    // The memory that the plugin zeroes next then arrives while the workload computes.
    __builtin_prefetch(reinterpret_cast<const void*>(end + kPrefetchAheadBytes));
    next->shape = shape;
    return next;
  }

  Awaiting await(const char* what) const { return {awaited_, what}; }

  hs_ref allocate_by_call(hs_shape shape) {
    const Awaiting call = await("an allocation");
    return plugin_.allocate(thread_, shape);
  }

  hs_ref load(hs_ref holder, uint32_t slot) const {
    if (fast_.load_path == HS_LOAD_PLAIN) [[likely]] {
      return hs_slot_read(hs_slots(holder) + slot);
    }
    return plugin_.load(thread_, holder, slot);
  }

  [[gnu::always_inline]] void store(hs_ref holder, uint32_t slot_index, hs_ref value) {
    hs_ref* slot = hs_slots(holder) + slot_index;
    if (fast_.store_path == HS_STORE_REGION_CARD) [[likely]] {
      hs_slot_write(slot, value);
      const uintptr_t distance = reinterpret_cast<uintptr_t>(slot) ^ reinterpret_cast<uintptr_t>(value);
      if ((distance >> fast_.region_shift) == 0) [[likely]] {
        return;
      }
      if (value != nullptr && __atomic_load_n(card_of(slot), __ATOMIC_RELAXED) != fast_.young_card) {
        fast_.remember(thread_, slot);
      }
    } else if (fast_.store_path == HS_STORE_CARD) {
      hs_slot_write(slot, value);
      __atomic_store_n(card_of(slot), fast_.dirty_card, __ATOMIC_RELEASE);
    } else if (fast_.store_path == HS_STORE_PLAIN) {
      hs_slot_write(slot, value);
    } else {
      plugin_.store(thread_, holder, slot_index, value);
    }
  }

  bool must_poll() const {
    return fast_.poll_flag == nullptr || __atomic_load_n(fast_.poll_flag, __ATOMIC_RELAXED) != 0;
  }

  void poll() {
    if (!must_poll()) return;
    const Awaiting call = await("the end of a pause");
    plugin_.poll(thread_);
  }

  hs_ref duplicate(hs_ref ref) const {
    return is_direct() || ref == nullptr ? ref : handles_->duplicate(thread_, ref);
  }

  void release(hs_ref ref) const {
    if (!is_direct() && ref != nullptr) handles_->release(thread_, ref);
  }

  bool same(hs_ref first, hs_ref second) const {
    if (is_direct() || first == nullptr || second == nullptr) return first == second;
    return handles_->same_object(thread_, first, second) != 0;
  }

  hs_shape shape(hs_ref object) const {
    return is_direct() ? object->shape : handles_->shape(thread_, object);
  }

  // Under handles the span is a copy, valid until the next call; write_back stores changes to it.
  std::span<uint64_t> payload(hs_ref object, hs_shape shape, uint32_t first_word, uint32_t count) const {
    if (is_direct()) [[likely]] {
      return {reinterpret_cast<uint64_t*>(hs_slots(object) + hs_shape_slot_count(shape)) + first_word, count};
    }
    return copy_of_payload(object, first_word, count);
  }

  // The same, without a call, for the whole payload that the last call has read and found to be zero.
  std::span<uint64_t> blank_payload(hs_ref object, hs_shape shape) const {
    if (is_direct()) [[likely]] {
      return payload(object, shape, 0, hs_shape_payload_words(shape));
    }
    return {payload_copy_.data(), hs_shape_payload_words(shape)};
  }

  void write_back(hs_ref object, uint32_t first_word, std::span<const uint64_t> words) const {
    if (!is_direct()) handles_->write_payload(thread_, object, first_word, words.size(), words.data());
  }

 private:
  static constexpr size_t kPrefetchAheadBytes = 6 << 10;

  [[gnu::noinline]] std::span<uint64_t> copy_of_payload(hs_ref object, uint32_t first_word,
                                                        uint32_t count) const {
    if (payload_copy_.size() < count) payload_copy_.resize(count);
    handles_->read_payload(thread_, object, first_word, count, payload_copy_.data());
    return {payload_copy_.data(), count};
  }

  uint8_t* card_of(const hs_ref* slot) const {
    return reinterpret_cast<uint8_t*>(fast_.card_base +
                                      (reinterpret_cast<uintptr_t>(slot) >> fast_.card_shift));
  }

  hs_fast_paths fast_{.size = sizeof(hs_fast_paths)};
  hs_thread* thread_ = nullptr;
  const hs_plugin& plugin_;
  const hs_handles_table* handles_;
  Awaited& awaited_;
  const hs_shortcuts_table* shortcuts_;
  hs_fast_paths unread_paths_{.size = sizeof(hs_fast_paths)};
  mutable std::vector<uint64_t> payload_copy_;
};

}  // namespace heapstress

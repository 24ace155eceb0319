#pragma once

#include <algorithm>
#include <span>

#include "allocators/kit/tracing/address.hpp"

namespace heapstress::kit {

/// A unit of tracing work in one word: an address in the low 48 bits, and above it a count of slots.
/// With a count it is a run of slots. Without, it is whatever its user queues singly: an object or a slot.
class Task {
 public:
  /// Longer arrays are split, so that several workers can share them.
  static constexpr size_t kMaxSlots = 512;

  Task() = default;
  explicit Task(const void* single) : bits_(address_of(single)) {}
  explicit Task(std::span<hs_ref> slots) : bits_(address_of(slots.data()) | slots.size() << kCountShift) {}

  bool is_run() const { return bits_ >> kCountShift != 0; }
  std::span<hs_ref> run() const { return {slot_at(bits_ & kAddressMask), bits_ >> kCountShift}; }
  hs_ref object() const { return object_at(bits_); }
  hs_ref* slot() const { return slot_at(bits_); }

 private:
  static constexpr unsigned kCountShift = 48;
  static constexpr uint64_t kAddressMask = (uint64_t{1} << kCountShift) - 1;

  uint64_t bits_;
};

inline std::span<hs_ref> slots_of(hs_ref object) { return {hs_slots(object), hs_slot_count(object)}; }

/// Passes all but the first run of a long array to `defer`, and returns the first.
template <typename Defer>
std::span<hs_ref> split_into_runs(std::span<hs_ref> slots, Defer defer) {
  while (slots.size() > Task::kMaxSlots) {
    defer(Task(slots.last(Task::kMaxSlots)));
    slots = slots.first(slots.size() - Task::kMaxSlots);
  }
  return slots;
}

}  // namespace heapstress::kit

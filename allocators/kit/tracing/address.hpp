// Addresses as numbers, and the few conversions that every tracing collector needs.
#pragma once

#include <heapstress/object.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace heapstress::kit {

using Address = std::uintptr_t;

inline constexpr size_t kWordBytes = 8;
inline constexpr size_t kMinObjectBytes = sizeof(hs_object);
inline constexpr size_t kCacheLineBytes = 64;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline hs_ref object_at(Address address) { return reinterpret_cast<hs_ref>(address); }
inline hs_ref* slot_at(Address address) { return reinterpret_cast<hs_ref*>(address); }
inline Address end_of(const hs_object* object) { return address_of(object) + hs_object_bytes(object); }

/// Some heap memory: [start, end). Null if start is zero.
struct Range {
  Address start = 0, end = 0;

  explicit operator bool() const { return start != 0; }
  size_t bytes() const { return end - start; }
  bool contains(const void* pointer) const { return address_of(pointer) - start < bytes(); }
};

inline void zero(Range range) { std::memset(object_at(range.start), 0, range.bytes()); }

/// As memmove, with each slot accessed whole.
inline void move_slots(const hs_ref* from, hs_ref* to, size_t count) {
  if (address_of(to) < address_of(from)) {
    for (size_t index = 0; index < count; ++index) hs_slot_write(to + index, hs_slot_read(from + index));
  } else {
    for (size_t index = count; index-- > 0;) hs_slot_write(to + index, hs_slot_read(from + index));
  }
}

/// Fills a new object of the same shape.
inline void copy_contents(hs_ref original, hs_ref copy) {
  move_slots(hs_slots(original), hs_slots(copy), hs_slot_count(copy));
  std::memcpy(hs_payload(copy), hs_payload(original), hs_shape_payload_words(copy->shape) * kWordBytes);
}

constexpr size_t round_down(size_t value, size_t unit) { return value / unit * unit; }
constexpr size_t divide_up(size_t value, size_t unit) { return (value + unit - 1) / unit; }
constexpr size_t round_up(size_t value, size_t unit) { return divide_up(value, unit) * unit; }

/// Makes unused space walkable as one dead object without slots. `bytes` is at least kMinObjectBytes.
inline void write_filler(Address start, size_t bytes) {
  *object_at(start) = {0, hs_make_shape(0, static_cast<uint32_t>((bytes - kMinObjectBytes) / kWordBytes))};
}

}  // namespace heapstress::kit

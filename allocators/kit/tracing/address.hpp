// Addresses as numbers, and the few conversions that every tracing collector needs.
#pragma once

#include <heapstress/object.h>

#include <cstddef>
#include <cstdint>

namespace heapstress::kit {

using Address = std::uintptr_t;

inline constexpr size_t kWordBytes = 8;
inline constexpr size_t kMinObjectBytes = sizeof(hs_object);
inline constexpr size_t kCacheLineBytes = 64;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline hs_ref object_at(Address address) { return reinterpret_cast<hs_ref>(address); }
inline hs_ref* slot_at(Address address) { return reinterpret_cast<hs_ref*>(address); }
inline Address end_of(const hs_object* object) { return address_of(object) + hs_object_bytes(object); }

constexpr size_t round_down(size_t value, size_t unit) { return value / unit * unit; }
constexpr size_t divide_up(size_t value, size_t unit) { return (value + unit - 1) / unit; }
constexpr size_t round_up(size_t value, size_t unit) { return divide_up(value, unit) * unit; }

/// Makes unused space walkable as one dead object without slots. `bytes` is at least kMinObjectBytes.
inline void write_filler(Address start, size_t bytes) {
  *object_at(start) = {0, hs_make_shape(0, static_cast<uint32_t>((bytes - kMinObjectBytes) / kWordBytes))};
}

}  // namespace heapstress::kit

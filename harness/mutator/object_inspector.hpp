#pragma once

#include <string>

#include "harness/mutator/heap_access.hpp"
#include "harness/shadow/heap_fault.hpp"

namespace heapstress {

// Compares real objects with their shadow records. It trusts no reference: where the plugin states its
// heap's bounds, a wild one is a finding and not a crash. Each check throws a HeapFault.
class ObjectInspector {
 public:
  ObjectInspector(const HeapAccess& access, const ShadowHeap& shadow) : access_(access), shadow_(shadow) {}

  void set_bounds(uintptr_t start, uintptr_t end);

  const HeapAccess& access() const { return access_; }

  // Whether `ref` is that object, or both are null.
  bool is(hs_ref ref, ShadowIndex object) const {
    if (object == 0) return ref == nullptr;
    const hs_shape shape = shadow_[object].shape;
    return is_readable(ref, hs_shape_bytes(shape)) && access_.shape(ref) == shape &&
           access_.payload(ref, shape, 0, 1)[0] == shadow_.id_of(object);
  }

  // The record of whatever object `ref` is, or null.
  ShadowIndex identify(hs_ref ref) const;

  // For a reference that `is` not the expected object. `place` says where it came from.
  [[noreturn]] void reject(const char* kind, const std::string& place, hs_ref found, ShadowIndex expected,
                           ShadowIndex subject) const;
  [[noreturn]] void reject_slot(ShadowIndex holder, uint32_t slot, hs_ref found, ShadowIndex expected) const;
  [[noreturn]] void reject_root(const Root& root, hs_ref found) const;
  std::string describe(hs_ref ref) const;

  void check_is_new(hs_ref ref, hs_shape shape, bool must_be_zero) const;
  // `ref` is the object, or a fresh clone of it.
  void check_payload(hs_ref ref, ShadowIndex object) const;
  void check_string_value(hs_ref string, ShadowIndex object) const;
  void check_identity_hash(const hs_hash_table& table, hs_ref ref, ShadowIndex object, uint32_t* hash) const;

 private:
  bool is_readable(hs_ref ref, uint64_t bytes) const {
    const auto address = reinterpret_cast<uintptr_t>(ref);
    if (!access_.is_direct()) return ref != nullptr;
    return address % 8 == 0 && address >= start_ && address < end_ && bytes <= end_ - address;
  }

  const HeapAccess& access_;
  const ShadowHeap& shadow_;
  uintptr_t start_ = 4096;
  uintptr_t end_ = uintptr_t{1} << 48;
};

}  // namespace heapstress

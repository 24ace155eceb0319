#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <string>

#include "harness/mutator/heap_access.hpp"
#include "harness/shadow/heap_fault.hpp"

namespace heapstress {

// Compares real objects with their shadow records. It trusts no reference: where the plugin states its
// heap's bounds, a wild one is a finding and not a crash. Each check throws a HeapFault.
class ObjectInspector {
 public:
  ObjectInspector(const HeapAccess& access, const ShadowHeap& shadow)
      : access_(&access), shadow_(shadow), records_(shadow.records()) {}

  void set_bounds(uintptr_t start, uintptr_t end);

  const HeapAccess& access() const { return *access_; }
  ShadowRecords records() const { return records_; }
  void use(const HeapAccess& access) { access_ = &access; }

  // Whether `ref` is that object, or both are null.
  [[gnu::always_inline]] bool is(hs_ref ref, ShadowIndex object) const {
    if (object == 0) return ref == nullptr;
    return (access_->is_direct() && shows_id_of(ref, object)) || is_by_calls(ref, object);
  }
  // The same for an address, but false for null and for all else that has no id.
  [[gnu::always_inline]] bool shows_id_of(hs_ref ref, ShadowIndex object) const {
    const hs_shape shape = records_[object].shape;
    return hs_shape_payload_words(shape) != 0 && is_in_heap(ref, hs_shape_bytes(shape)) &&
           ref->shape == shape &&
           reinterpret_cast<const uint64_t*>(hs_slots(ref))[hs_shape_slot_count(shape)] ==
               records_.id_of(object);
  }

  // For a size that fits the heap. The rotation makes a misaligned offset huge.
  bool is_in_heap(hs_ref ref, uint64_t bytes) const {
    return std::rotr(reinterpret_cast<uintptr_t>(ref) - start_, 3) <= span_words_ - bytes / 8;
  }

  // The record of whatever object `ref` is, or null.
  [[gnu::noinline]] ShadowIndex identify(hs_ref ref) const;

  // Whether `ref` could be a value without an id, which identify cannot name.
  bool may_be_anonymous(hs_ref ref) const;

  // For a reference that `is` not the expected object. `place` says where it came from.
  [[noreturn, gnu::noinline]] void reject(const char* kind, const std::string& place, hs_ref found,
                                          ShadowIndex expected, ShadowIndex victim) const;
  [[noreturn, gnu::noinline]] void reject_slot(ShadowIndex holder, uint32_t slot, hs_ref found,
                                               ShadowIndex expected) const;
  [[noreturn, gnu::noinline]] void reject_root(const Root& root, hs_ref found) const;
  std::string describe(hs_ref ref) const;

  inline void check_is_new(hs_ref ref, hs_shape shape, bool must_be_zero) const;
  // `ref` is the object, or a fresh clone of it.
  inline void check_payload(hs_ref ref, ShadowIndex object) const;
  // For what the finalizer queue has yielded: checks that its finalizer was due, and notes that it has run.
  ShadowIndex run_finalizer(hs_ref taken, bool is_reachability_known) const;
  // The value that was last written to the word, which is not the id. The part around it is checked too.
  uint64_t read_checked(hs_ref ref, ShadowIndex object, uint32_t word) const;
  void check_string_value(hs_ref string, ShadowIndex object) const;
  void check_identity_hash(const hs_hash_table& table, hs_ref ref, ShadowIndex object, uint32_t* hash) const;

 private:
  [[gnu::noinline]] bool is_by_calls(hs_ref ref, ShadowIndex object) const;
  bool is_readable(hs_ref ref, uint64_t bytes) const {
    return access_->is_direct() ? bytes / 8 <= span_words_ && is_in_heap(ref, bytes) : ref != nullptr;
  }

  [[noreturn, gnu::noinline]] static void reject_new(const char* kind, hs_ref ref, hs_shape shape,
                                                     const std::string& problem);
  [[noreturn, gnu::noinline]] static void reject_dirty(hs_ref ref, hs_shape shape,
                                                       std::span<const uint64_t> words);
  [[noreturn, gnu::noinline]] void reject_payload(ShadowIndex object, std::span<const uint64_t> words) const;

  const HeapAccess* access_;
  const ShadowHeap& shadow_;
  const ShadowRecords records_;
  uintptr_t start_ = 4096;
  uint64_t span_words_ = ((uint64_t{1} << 48) - start_) / 8;
};

[[gnu::always_inline]] inline void ObjectInspector::check_is_new(hs_ref ref, hs_shape shape,
                                                                 bool must_be_zero) const {
  if (!is_readable(ref, hs_shape_bytes(shape)))
    reject_new("misplaced-object", ref, shape, "is misaligned, or outside the heap");
  if (access_->shape(ref) != shape)
    reject_new("corrupted-object", ref, shape, "has another shape than was asked for");
  if (!must_be_zero) return;
  // Under handles a slot costs a call, and the first checkpoint or load looks at it anyway.
  const auto words = access_->is_direct() ? std::span(reinterpret_cast<uint64_t*>(hs_slots(ref)),
                                                      hs_shape_bytes(shape) / 8 - 2)
                                          : access_->payload(ref, shape, 0, hs_shape_payload_words(shape));
  uint64_t any_bits = 0;
  for (const uint64_t word : words) any_bits |= word;
  if (any_bits != 0) reject_dirty(ref, shape, words);
}

[[gnu::always_inline]] inline void ObjectInspector::check_payload(hs_ref ref, ShadowIndex object) const {
  const ShadowObject& record = records_[object];
  if (!record.has_id()) [[unlikely]] {
    return;
  }
  const uint64_t id = records_.id_of(object);
  const auto words = access_->payload(ref, record.shape, 0, hs_shape_payload_words(record.shape));
  uint32_t digest = 0;
  for (uint32_t word = 1; word < words.size(); ++word)
    digest += digest_term(words[word] ^ payload_pattern(id, word), word);
  if (digest != record.payload_digest || words[0] != id) reject_payload(object, words);
}

}  // namespace heapstress

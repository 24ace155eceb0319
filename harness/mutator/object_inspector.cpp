#include "harness/mutator/object_inspector.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/plugin/heap.hpp"

namespace heapstress {

void ObjectInspector::set_bounds(uintptr_t start, uintptr_t end) {
  if (end == 0) return;
  start_ = std::max(start_, start / 8 * 8);
  span_words_ = (end - start_) / 8;
}

ShadowIndex ObjectInspector::identify(hs_ref ref) const {
  if (!is_readable(ref, sizeof(hs_object))) return 0;
  const hs_shape shape = access_->shape(ref);
  if (hs_shape_payload_words(shape) == 0 || hs_shape_slot_count(shape) > HS_SHAPE_MAX_COUNT ||
      !is_readable(ref, hs_shape_bytes(shape))) {
    return 0;
  }
  const ShadowIndex object = shadow_.find(access_->payload(ref, shape, 0, 1)[0]);
  return object != 0 && shadow_[object].shape == shape ? object : 0;
}

// A bare object has only its shape to show here. The walk also finds one that is at two places, or shares
// one.
bool ObjectInspector::is_by_calls(hs_ref ref, ShadowIndex object) const {
  const ShadowObject& record = shadow_[object];
  if (record.constant) return ref == record.constant_word() && (!Heap::is_outside(ref) || ref->shape == 0);
  if (record.has_id() && access_->shortcuts() != nullptr && ref != nullptr) {
    return access_->shortcuts()->first_payload_word(access_->thread(), ref, record.shape) ==
           shadow_.id_of(object);
  }
  if (record.has_id()) return identify(ref) == object;
  return is_readable(ref, hs_shape_bytes(record.shape)) && access_->shape(ref) == record.shape;
}

bool ObjectInspector::may_be_anonymous(hs_ref ref) const {
  if (!shadow_.has_anonymous_values()) return false;
  if (access_->is_direct() && (reinterpret_cast<uintptr_t>(ref) % 2 != 0 || Heap::is_outside(ref)))
    return true;
  return is_readable(ref, sizeof(hs_object)) && access_->shape(ref) <= HS_SHAPE_MAX_COUNT;
}

std::string ObjectInspector::describe(hs_ref ref) const {
  const void* address = ref;
  if (ref == nullptr) return "null";
  if (!is_readable(ref, sizeof(hs_object)))
    return fmt::format("{}, which is no address in the heap", address);
  if (const ShadowIndex object = identify(ref); object != 0) return describe_object(shadow_, object);
  return fmt::format("{}, where no live object is (the shape word reads {:#x})", address,
                     access_->shape(ref));
}

void ObjectInspector::reject(const char* kind, const std::string& place, hs_ref found, ShadowIndex expected,
                             ShadowIndex victim) const {
  throw HeapFault{kind,
                  fmt::format("{} should hold {}, but holds {}.", place, describe_object(shadow_, expected),
                              describe(found)),
                  victim, expected};
}

void ObjectInspector::reject_slot(ShadowIndex holder, uint32_t slot, hs_ref found,
                                  ShadowIndex expected) const {
  reject("stale-edge", fmt::format("Slot {} of {}", slot, describe_object(shadow_, holder)), found, expected,
         holder);
}

void ObjectInspector::reject_root(const Root& root, hs_ref found) const {
  reject(root.place == Root::Place::kPin ? "broken-pin" : "lost-object", "The root in " + root.name(), found,
         root.object, root.object);
}

void ObjectInspector::reject_new(const char* kind, hs_ref ref, hs_shape shape, const std::string& problem) {
  throw HeapFault{kind,
                  fmt::format("A new object of {} slots and {} bytes at {} {}.", hs_shape_slot_count(shape),
                              hs_shape_bytes(shape), static_cast<const void*>(ref), problem)};
}

void ObjectInspector::reject_dirty(hs_ref ref, hs_shape shape, std::span<const uint64_t> words) {
  size_t dirty = 0;
  while (dirty + 1 < words.size() && words[dirty] == 0) ++dirty;
  reject_new("not-zeroed", ref, shape,
             fmt::format("has {:#x} in word {} after its header", words[dirty], dirty));
}

ShadowIndex ObjectInspector::run_finalizer(hs_ref taken, bool is_reachability_known) const {
  const ShadowIndex object = identify(taken);
  const auto reject = [&](const char* problem) {
    throw HeapFault{"wrong-finalizer",
                    fmt::format("The finalizer queue yielded {}{}.", describe(taken), problem), object};
  };
  if (object == 0) reject("");
  const FinalizerState state = std::atomic_ref(records()[object].finalizer).exchange(FinalizerState::kRun);
  if (state == FinalizerState::kRun) reject(" for the second time");
  if (state == FinalizerState::kNone) reject(", which has no finalizer");
  if (state == FinalizerState::kRegistered && is_reachability_known) reject(", which is reachable");
  return object;
}

void ObjectInspector::reject_payload(ShadowIndex object, std::span<const uint64_t> words) const {
  const uint64_t id = shadow_.id_of(object);
  std::string detail = "it differs from what was written";
  // Only in an object that was never written is each word known.
  for (uint32_t word = words.size(); shadow_[object].payload_digest == 0 && word-- > 1;) {
    if (words[word] == payload_pattern(id, word)) continue;
    detail = fmt::format("word {} of {} is {:#x}, not {:#x}", word, words.size(), words[word],
                         payload_pattern(id, word));
    if (word == 1 || words[word - 1] == payload_pattern(id, word - 1)) break;
  }
  throw HeapFault{"corrupted-object",
                  fmt::format("The payload of {} has changed: {}.", describe_object(shadow_, object), detail),
                  object};
}

uint64_t ObjectInspector::read_checked(hs_ref ref, ShadowIndex object, uint32_t word) const {
  const ShadowObject& record = shadow_[object];
  const uint64_t id = shadow_.id_of(object);
  const uint32_t all_words = hs_shape_payload_words(record.shape);
  const uint32_t part = word / kWordsInPayloadPart;
  const uint32_t first = std::max(1U, part * kWordsInPayloadPart);
  const auto words = access_->payload(ref, record.shape, first,
                                      std::min(all_words, (part + 1) * kWordsInPayloadPart) - first);
  uint32_t digest = 0;
  for (uint32_t index = 0; index < words.size(); ++index)
    digest += digest_term(words[index] ^ payload_pattern(id, first + index), first + index);
  if (digest != (all_words <= kWordsInPayloadPart ? record.payload_digest : record.part_digests()[part])) {
    reject_payload(object, access_->payload(ref, record.shape, 0, all_words));
  }
  return words[word - first] ^ payload_pattern(id, word);
}

void ObjectInspector::check_string_value(hs_ref string, ShadowIndex object) const {
  const uint32_t contents = shadow_[object].string_contents();
  const hs_shape shape = hs_make_shape(0, string_value_words(contents));
  hs_object* const value = access_->load(string, 0);
  bool intact = is_readable(value, hs_shape_bytes(shape)) && access_->shape(value) == shape;
  if (intact) {
    uint32_t index = 0;
    for (const uint64_t word : access_->payload(value, shape, 0, string_value_words(contents))) {
      intact = intact && word == string_value_word(contents, index++);
    }
  }
  access_->release(value);
  if (!intact) {
    throw HeapFault{
        "corrupted-object",
        fmt::format("The value of {} is lost, or has other contents.", describe_object(shadow_, object)),
        object};
  }
}

void ObjectInspector::check_identity_hash(const hs_hash_table& table, hs_ref ref, ShadowIndex object,
                                          uint32_t* hash) const {
  *hash = table.identity_hash(access_->thread(), ref);
  const uint32_t first_hash = shadow_.agree_on_hash(object, *hash);
  if (first_hash != *hash) {
    throw HeapFault{"hash-changed",
                    fmt::format("The identity hash of {} was {:#x}, and now is {:#x}.",
                                describe_object(shadow_, object), first_hash, *hash),
                    object};
  }
}

}  // namespace heapstress

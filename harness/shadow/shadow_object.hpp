// What the harness knows of one object. It lives outside the heap, and keeps nothing alive.
//
// The real object's first payload word is its id: the epoch of its birth, and the index of this record.
// A record is reused only in a later epoch, so no id is ever used twice. Every other payload word is stored
// XOR a pattern that follows from the id, so a word that nobody wrote can be recomputed; `payload_digest`
// accounts for those that were written. A long payload also has a digest for each part, so that a read can be
// checked in constant time.
//
// A bare object has no payload, and so no id. It is known only by its shape and by the edges that lead to it.
#pragma once

#include <heapstress/object.h>

#include <cstdint>

#include "harness/base/random.hpp"

namespace heapstress {

using ShadowIndex = uint32_t;  // zero is null

enum class FinalizerState : uint8_t {
  kNone,
  kRegistered,
  kMayBeQueued,  // it has been unreachable since it was registered
  kRun
};

constexpr uint32_t kWordsInPayloadPart = 64;

// Zero for a payload that is short enough to be checked whole.
inline uint32_t payload_part_count(hs_shape shape) {
  const uint32_t words = hs_shape_payload_words(shape);
  return words <= kWordsInPayloadPart ? 0 : (words + kWordsInPayloadPart - 1) / kWordsInPayloadPart;
}

struct ShadowObject {
  uint32_t birth_epoch;
  uint32_t kept_epoch;  // of the last checkpoint that kept it
  hs_shape shape;       // of the real object, so the id word counts
  uint64_t sighting;    // the heap checker's note of where it saw the object
  // A sequence lock, odd while the owner changes a slot. A racing reader compares exactly if it is unchanged.
  uint32_t version;
  uint32_t payload_digest;
  uint32_t identity_hash;  // zero until taken
  uint16_t owner;
  // Its slots hold the XOR of all exchanges, which in any order fold to the last value.
  bool contended : 1;
  // Each slot has a writer of its own: slot N that of thread N modulo their number. It has no sequence lock.
  bool shared : 1;
  // No object of the heap, but an immediate or an outside object: a word that the collector must leave as it
  // is.
  bool constant : 1;
  FinalizerState finalizer;

  bool has_id() const { return hs_shape_payload_words(shape) != 0; }
  bool is_string() const { return (shape & HS_SHAPE_STRING) != 0; }
  // A string's value is part of the string, so its slot is not an edge, and holds the contents instead.
  uint32_t edge_count() const { return is_string() ? 0 : hs_shape_slot_count(shape); }
  hs_ref constant_word() const { return *reinterpret_cast<const hs_ref*>(this + 1); }
  uint32_t string_contents() const { return slots()[0]; }

  ShadowIndex* slots() { return reinterpret_cast<ShadowIndex*>(this + 1); }
  const ShadowIndex* slots() const { return reinterpret_cast<const ShadowIndex*>(this + 1); }
  uint32_t* part_digests() { return slots() + hs_shape_slot_count(shape); }
  const uint32_t* part_digests() const { return slots() + hs_shape_slot_count(shape); }
  ShadowIndex read_slot(uint32_t slot) const { return __atomic_load_n(slots() + slot, __ATOMIC_ACQUIRE); }
  void write_slot(uint32_t slot, ShadowIndex value) {
    __atomic_store_n(slots() + slot, value, __ATOMIC_RELEASE);
  }

  uint32_t read_version() const { return __atomic_load_n(&version, __ATOMIC_ACQUIRE); }
  // A plain store, because a fence here would hide one that a barrier lacks.
  void advance_version() { __atomic_store_n(&version, version + 1, __ATOMIC_RELEASE); }
};

constexpr uint64_t payload_pattern(uint64_t id, uint32_t word) {
  return id * 0xD6E8FEB86659FD93 + word * 0x9E3779B97F4A7C15;
}

// The digest is the sum of these over all words.
constexpr uint32_t digest_term(uint64_t value, uint32_t word) {
  if (value == 0) return 0;
  const uint64_t product = (value ^ value >> 32) * (0xBF58476D1CE4E5B9 + uint64_t{word} * 0x3C6EF372FE94F82A);
  return static_cast<uint32_t>(product >> 32) | 1;
}

// Four neighbouring contents differ only in their last word, which a careless comparison would miss.
constexpr uint32_t string_value_words(uint32_t contents) { return 1 + (contents >> 2) % 24; }

constexpr uint64_t string_value_word(uint32_t contents, uint32_t word) {
  const bool is_last = word + 1 == string_value_words(contents);
  return mix(uint64_t{contents >> 2} << 8 | word) + (is_last ? contents & 3 : 0) + 1;
}

}  // namespace heapstress

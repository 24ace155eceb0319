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

#include <atomic>
#include <cstdint>
#include <cstring>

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

// Which walk last kept a record, and where it saw the object. It is one word, so that racing walkers agree on
// it by one exchange.
class Sighting {
 public:
  // A place is an address in words, or a number from kFirstSeen up. A new record's is zero.
  static constexpr uint64_t kKeptUnseen = 1, kFirstSeen = 2;

  Sighting() = default;
  Sighting(uint32_t walk, uint64_t place, bool is_watched)
      : bits_(uint64_t{walk} << kWalkShift | place << kPlaceShift | (is_watched ? 1 : 0)) {}

  // Modulo 2^18, which only a record that has long been free can reach.
  uint32_t walks_before(uint32_t walk) const {
    return ((uint64_t{walk} << kWalkShift | kBelowWalk) - bits_) >> kWalkShift;
  }
  uint64_t place() const { return (bits_ & kBelowWalk) >> kPlaceShift; }
  uintptr_t address() const { return place() * 8; }
  // See watched_changes.hpp.
  bool is_watched() const { return (bits_ & 1) != 0; }

 private:
  static constexpr uint32_t kPlaceShift = 1, kWalkShift = 46;
  static constexpr uint64_t kBelowWalk = (uint64_t{1} << kWalkShift) - 1;

  uint64_t bits_ = 0;
};

struct ShadowObject {
  static constexpr uint32_t kNoOwner = (1 << 13) - 1;

  hs_shape shape;  // of the real object, so the id word counts
  alignas(8) Sighting sighting;
  uint32_t birth_epoch;
  // A sequence lock, odd while the owner changes a slot. A racing reader compares exactly if it is unchanged.
  uint32_t version;
  uint32_t payload_digest;
  uint16_t owner : 13;
  // Its slots hold the XOR of all exchanges, which in any order fold to the last value.
  bool contended : 1;
  // Each slot has a writer of its own: slot N that of thread N modulo their number. It has no sequence lock.
  bool shared : 1;
  // No object of the heap, but an immediate or an outside object: a word that the collector must leave as it
  // is.
  bool constant : 1;
  bool is_hashed;  // the shadow heap has its identity hash
  FinalizerState finalizer;

  Sighting read_sighting() { return std::atomic_ref(sighting).load(std::memory_order_relaxed); }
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
  void write_version(uint32_t value) { __atomic_store_n(&version, value, __ATOMIC_RELEASE); }
  void advance_version() { write_version(version + 1); }

  static uint32_t words_after_header(hs_shape of_shape) {
    return (hs_shape_slot_count(of_shape) + payload_part_count(of_shape) + 1) / 2;
  }
  // With null slots.
  [[gnu::always_inline]] void start(hs_shape new_shape, uint32_t epoch, uint32_t thread) {
    *this = {.shape = new_shape, .birth_epoch = epoch, .owner = static_cast<uint16_t>(thread)};
    const uint32_t words = words_after_header(new_shape);
    if (words == 1) {
      std::memset(slots(), 0, 8);
    } else if (words > 1) {
      std::memset(slots(), 0, size_t{8} * words);
    }
  }
};

// Finds the records of a shadow heap. Code that is run for every operation keeps a copy.
class ShadowRecords {
 public:
  explicit ShadowRecords(uint64_t* words) : words_(words) {}

  ShadowObject& operator[](ShadowIndex index) const {
    return *reinterpret_cast<ShadowObject*>(words_ + index);
  }
  uint64_t id_of(ShadowIndex index) const { return uint64_t{(*this)[index].birth_epoch} << 32 | index; }

 private:
  uint64_t* words_;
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

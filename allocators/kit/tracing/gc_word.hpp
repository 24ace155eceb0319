// What our collectors keep in an object's first word.
//
//   bits     in place                         copied
//   0        0                                1
//   1        copy failed: it stays here       the rest is the address of the copy
//   2-5      age
//   6-39     destination while compacting
//   40-63    identity hash, or zero
//
// Only copying displaces the hash, and the copy has it by then. So no header is ever saved aside.
#pragma once

#include <atomic>

#include "allocators/kit/tracing/address.hpp"

namespace heapstress::kit {

class GcWord {
 public:
  static constexpr unsigned kMaxAge = 15;
  /// The largest heap whose word offsets fit the destination field.
  static constexpr size_t kMaxHeapBytes = size_t{1} << 37;

  constexpr explicit GcWord(uint64_t bits) : bits_(bits) {}
  constexpr uint64_t bits() const { return bits_; }

  static GcWord load(hs_ref object) { return GcWord(cell(object).load(std::memory_order_acquire)); }
  void store(hs_ref object) const { cell(object).store(bits_, std::memory_order_relaxed); }
  /// On failure, `expected` becomes what another thread put there.
  static bool replace(hs_ref object, GcWord& expected, GcWord desired) {
    return cell(object).compare_exchange_strong(expected.bits_, desired.bits_, std::memory_order_acq_rel);
  }

  static GcWord copied_to(hs_ref copy) { return GcWord(address_of(copy) | kCopied); }
  constexpr GcWord with_failed_copy() const { return GcWord(bits_ | kCopyFailed); }
  constexpr GcWord without_failed_copy() const { return GcWord(bits_ & ~kCopyFailed); }
  constexpr bool is_copied() const { return (bits_ & kCopied) != 0; }

  /// Copied, or known to stay in place.
  constexpr bool is_forwarded() const { return (bits_ & (kCopied | kCopyFailed)) != 0; }
  hs_ref forwardee(hs_ref self) const { return is_copied() ? object_at(bits_ - kCopied) : self; }

  constexpr unsigned age() const { return field(kAgeShift, kAgeBits); }

  constexpr GcWord older() const { return age() < kMaxAge ? GcWord(bits_ + (1U << kAgeShift)) : *this; }

  GcWord with_destination(Address heap_start, Address destination) const {
    return with_field(kDestinationShift, kDestinationBits, (destination - heap_start) / kWordBytes);
  }
  hs_ref destination(Address heap_start) const {
    return object_at(heap_start + field(kDestinationShift, kDestinationBits) * kWordBytes);
  }
  constexpr GcWord without_destination() const { return with_field(kDestinationShift, kDestinationBits, 0); }

  constexpr uint32_t hash() const { return field(kHashShift, kHashBits); }
  constexpr GcWord with_hash(uint32_t hash) const { return with_field(kHashShift, kHashBits, hash); }

 private:
  static constexpr uint64_t kCopied = 1, kCopyFailed = 2;
  static constexpr unsigned kAgeShift = 2, kAgeBits = 4;
  static constexpr unsigned kDestinationShift = 6, kDestinationBits = 34;
  static constexpr unsigned kHashShift = 40, kHashBits = 24;

  static std::atomic_ref<uint64_t> cell(hs_ref object) { return std::atomic_ref(object->gc_word); }
  static constexpr uint64_t mask(unsigned width) { return (uint64_t{1} << width) - 1; }
  constexpr uint64_t field(unsigned shift, unsigned width) const { return bits_ >> shift & mask(width); }
  constexpr GcWord with_field(unsigned shift, unsigned width, uint64_t value) const {
    return GcWord((bits_ & ~(mask(width) << shift)) | (value & mask(width)) << shift);
  }

  uint64_t bits_;
};

/// One mutator's source of identity hashes. They do not depend on addresses, so a replay repeats them.
class IdentityHasher {
 public:
  explicit IdentityHasher(uint32_t thread_index) : state_(uint64_t{thread_index} << 32) {}

  uint32_t hash_of(hs_ref object) {
    GcWord word = GcWord::load(object);
    while (word.hash() == 0) {
      const GcWord hashed = word.with_hash(next());
      if (GcWord::replace(object, word, hashed)) word = hashed;
    }
    return word.hash();
  }

 private:
  uint32_t next() { return (++state_ * 0x9e3779b97f4a7c15) >> 40; }

  uint64_t state_;
};

}  // namespace heapstress::kit

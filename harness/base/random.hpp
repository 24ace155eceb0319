#pragma once

#include <cstdint>

namespace heapstress {

// The finalizer of splitmix64.
constexpr uint64_t mix(uint64_t z) {
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

// The seed of one of several independent streams.
constexpr uint64_t derive_seed(uint64_t seed, uint64_t stream) { return mix(mix(seed) + stream + 1); }

// splitmix64 with its own range reduction, so that a seed means the same with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() { return mix(state_ += 0x9E3779B97F4A7C15); }
  uint32_t below(uint32_t bound) { return static_cast<uint32_t>(((next() >> 32) * bound) >> 32); }
  uint32_t between(uint32_t lowest, uint32_t highest) { return lowest + below(highest - lowest + 1); }
  bool one_in(uint32_t count) { return below(count) == 0; }

  // In 0..highest, with every order of magnitude about as likely.
  uint32_t skewed(uint32_t highest) {
    const uint32_t bits = below(32 - __builtin_clz(highest | 1)) + 1;
    const uint64_t bound = uint64_t{1} << bits;
    return below(bound > highest ? highest + 1 : static_cast<uint32_t>(bound));
  }

 private:
  uint64_t state_;
};

}  // namespace heapstress

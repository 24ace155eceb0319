#pragma once

#include <chrono>
#include <cstdint>

namespace heapstress {

// CLOCK_MONOTONIC, the clock of every event and time limit.
inline uint64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline double seconds_since(uint64_t start_ns) { return static_cast<double>(now_ns() - start_ns) / 1e9; }

}  // namespace heapstress

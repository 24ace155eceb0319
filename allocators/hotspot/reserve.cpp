#include "allocators/hotspot/reserve.hpp"

#include <atomic>
#include <mutex>
#include <vector>

namespace heapstress::hotspot::reserve {
namespace {

// Small enough to fit wherever the workload's objects do, and never to be a large object.
constexpr jsize kArrayBytes = 16 * 1024;

std::mutex reserve_mutex;
std::vector<jobject> arrays;
size_t wanted_arrays = 0;
std::atomic<bool> is_whole = false;

void make_arrays() {
  while (arrays.size() < wanted_arrays) {
    arrays.push_back(env().NewGlobalRef(checked(env().NewByteArray(kArrayBytes))));
  }
  is_whole = true;
}

}  // namespace

void set_aside(uint64_t bytes) {
  wanted_arrays = bytes / kArrayBytes;
  restore();
}

void restore() {
  if (is_whole.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(reserve_mutex);
  make_arrays();
}

void lend_to(const std::function<void()>& work) {
  const cycle_control::PossibleStall stall;
  const std::lock_guard lock(reserve_mutex);
  is_whole = false;
  for (jobject array : std::exchange(arrays, {})) env().DeleteGlobalRef(array);
  work();
}

void take_back_early() {
  try {
    make_arrays();
  } catch (const OutOfMemory&) {
    // The next allocation tries again.
  }
}

}  // namespace heapstress::hotspot::reserve

#include "allocators/hotspot/reserve.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/whitebox.hpp"

namespace heapstress::hotspot::reserve {
namespace {

// Small enough to fit wherever the workload's objects do, and never to be a large object.
constexpr jsize kArrayBytes = 16 * 1024;
constexpr uint64_t kMetaspaceReserveBytes = 2 << 20;

WhiteBoxHook<Local> size_flag("getSizeTVMFlag", "(Ljava/lang/String;)Ljava/lang/Long;");
WhiteBoxHook<void> set_size_flag("setSizeTVMFlag", "(Ljava/lang/String;J)V");
Method<jlong> long_value("java/lang/Long", "longValue", "()J");

std::mutex reserve_mutex;
std::vector<jobject> arrays;
size_t wanted_arrays = 0;
std::atomic<bool> is_whole = false;

jobject metaspace_limit_name = nullptr;  // null while no metaspace is set aside
uint64_t users_metaspace_limit_bytes = 0;

// Below what is committed, the JVM would take the limit for none. Its compilers may commit more meanwhile.
void lower_metaspace_limit() {
  uint64_t limit_bytes = users_metaspace_limit_bytes - kMetaspaceReserveBytes;
  for (;;) {
    set_size_flag(metaspace_limit_name, limit_bytes);
    const uint64_t committed_bytes = metaspace_committed();
    if (committed_bytes <= limit_bytes) return;
    limit_bytes = committed_bytes;
  }
}

void make_whole() {
  if (metaspace_limit_name != nullptr) lower_metaspace_limit();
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

void set_aside_metaspace() {
  const std::lock_guard lock(reserve_mutex);
  const Local limit_name = java_string("MaxMetaspaceSize");
  const jlong limit_bytes = long_value(size_flag(limit_name));
  if (limit_bytes < 0) return;  // unlimited
  users_metaspace_limit_bytes = limit_bytes;
  metaspace_limit_name = env().NewGlobalRef(limit_name);
  // The JVM refuses a limit below the first threshold.
  const Local threshold_name = java_string("MetaspaceSize");
  set_size_flag(threshold_name, std::min<uint64_t>(long_value(size_flag(threshold_name)),
                                                   users_metaspace_limit_bytes - kMetaspaceReserveBytes));
  lower_metaspace_limit();
}

void restore() {
  if (is_whole.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(reserve_mutex);
  make_whole();
}

void lend_to(const std::function<void()>& work) {
  const cycle_control::PossibleStall stall;
  const std::lock_guard lock(reserve_mutex);
  is_whole = false;
  for (jobject array : std::exchange(arrays, {})) env().DeleteGlobalRef(array);
  if (metaspace_limit_name != nullptr) set_size_flag(metaspace_limit_name, users_metaspace_limit_bytes);
  work();
}

void take_back_early() {
  try {
    make_whole();
  } catch (const OutOfMemory&) {
    // The next allocation tries again.
  }
}

}  // namespace heapstress::hotspot::reserve

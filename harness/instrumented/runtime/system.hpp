// The system as it really is, beneath the functions that this library stands in for.
#pragma once

#include <dlfcn.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <cstdint>
#include <ctime>

#define HS_EXPORTED extern "C" [[gnu::visibility("default")]]
#define HS_CALLER reinterpret_cast<uintptr_t>(__builtin_return_address(0))
// The C library's own function of this name.
#define HS_REAL(name)                                                                  \
  ([] {                                                                                \
    static constinit std::atomic<void*> found = nullptr;                               \
    if (found.load(std::memory_order_relaxed) == nullptr)                              \
      found = ::heapstress::instrumented::find_real(#name);                            \
    return reinterpret_cast<decltype(&::name)>(found.load(std::memory_order_relaxed)); \
  }())

namespace heapstress::instrumented {

constexpr int64_t kNsPerSecond = 1'000'000'000;
constexpr int64_t kNsPerMs = 1'000'000;

inline void* find_real(const char* name) {
  // Without a version, some releases of glibc give the condition variables of twenty years ago.
  void* versioned = __builtin_strncmp(name, "pthread_cond_", 13) == 0 &&
                            __builtin_strcmp(name, "pthread_cond_clockwait") != 0
                        ? dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2")
                        : nullptr;
  return versioned != nullptr ? versioned : dlsym(RTLD_NEXT, name);
}

// Returns minus the error number on failure, and leaves errno alone.
inline long system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) {
  register long fourth asm("r10") = d;
  register long fifth asm("r8") = e;
  register long sixth asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
               : "rcx", "r11", "memory");
  return number;
}

inline void futex_wait(std::atomic<uint32_t>& word, uint32_t expected) {
  system_call(SYS_futex, reinterpret_cast<long>(&word), FUTEX_WAIT_PRIVATE, expected);
}

inline void futex_wake(std::atomic<uint32_t>& word) {
  system_call(SYS_futex, reinterpret_cast<long>(&word), FUTEX_WAKE_PRIVATE, 1);
}

// Saturates, since "for ever" is often spelled as the largest time.
inline int64_t to_ns(const timespec& time) {
  constexpr int64_t kMostSeconds = 4'000'000'000;
  return time.tv_sec > kMostSeconds ? kMostSeconds * kNsPerSecond : time.tv_sec * kNsPerSecond + time.tv_nsec;
}

inline timespec to_timespec(int64_t ns) { return {ns / kNsPerSecond, ns % kNsPerSecond}; }

inline int64_t real_now_ns(clockid_t clock) {
  timespec now{};
  system_call(SYS_clock_gettime, clock, reinterpret_cast<long>(&now));
  return to_ns(now);
}

inline void really_sleep(int64_t ns) {
  const timespec length = to_timespec(ns);
  system_call(SYS_nanosleep, reinterpret_cast<long>(&length));
}

class FutexLock {
 public:
  void lock() {
    uint32_t expected = kOpen;
    if (state_.compare_exchange_strong(expected, kTaken)) return;
    while (state_.exchange(kAwaited) != kOpen) futex_wait(state_, kAwaited);
  }

  void unlock() {
    if (state_.exchange(kOpen) == kAwaited) futex_wake(state_);
  }

 private:
  static constexpr uint32_t kOpen = 0, kTaken = 1, kAwaited = 2;
  std::atomic<uint32_t> state_ = kOpen;
};

}  // namespace heapstress::instrumented

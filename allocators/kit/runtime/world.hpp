// The host's stop-the-world service, and what debug builds need in order to assert who may touch what.
#pragma once

#include <heapstress/host.h>

#include <atomic>
#include <cassert>
#include <mutex>
#include <optional>
#include <thread>

namespace heapstress::kit {

#ifdef NDEBUG
inline constexpr bool kAsserts = false;
#else
inline constexpr bool kAsserts = true;
#endif

/// While one lives, no mutator or concurrent thread touches the heap: they are parked, or there are none.
class StoppedWorld {
 public:
  StoppedWorld() { note(true); }
  ~StoppedWorld() { note(false); }
  StoppedWorld(const StoppedWorld&) = delete;
  StoppedWorld& operator=(const StoppedWorld&) = delete;

 private:
  friend bool world_is_stopped();

  static void note([[maybe_unused]] bool is_stopped) {
    assert(exists_.exchange(is_stopped, std::memory_order_relaxed) != is_stopped);
  }

  // A process has one heap. Accesses are relaxed, so that they hide no race from a sanitizer.
  static inline std::atomic<bool> exists_ = false;
};

/// For assertions only.
inline bool world_is_stopped() { return StoppedWorld::exists_.load(std::memory_order_relaxed); }

/// Stops the world for its lifetime. It is false if another thread's stop came first.
class WorldStop {
 public:
  explicit WorldStop(const hs_world& world) : world_(world) {
    if (world.try_stop() != 0) stopped_.emplace();
  }
  ~WorldStop() {
    if (!stopped_) return;
    stopped_.reset();
    world_.resume();
  }

  explicit operator bool() const { return stopped_.has_value(); }

 private:
  const hs_world& world_;
  std::optional<StoppedWorld> stopped_;
};

/// A safepoint. Sits out other threads' stops until it gets its own.
template <typename Work>
auto with_world_stopped(const hs_world& world, Work work) {
  while (true) {
    if (const WorldStop stop(world); stop) return work();
  }
}

inline void poll(const hs_world& world) {
  if (__atomic_load_n(world.stop_requested, __ATOMIC_RELAXED) != 0) world.yield();
}

inline void run_blocking(const hs_world& world, void (*body)(void*), void* data) {
  world.leave();
  body(data);
  world.join();
}

/// A mutex that knows its holder, in a build that asserts.
class Mutex {
 public:
  void lock() {
    mutex_.lock();
    if constexpr (kAsserts) holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }
  void unlock() {
    if constexpr (kAsserts) holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }
  /// For assertions only.
  bool is_held() const { return holder_.load(std::memory_order_relaxed) == std::this_thread::get_id(); }

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_{};
};

}  // namespace heapstress::kit

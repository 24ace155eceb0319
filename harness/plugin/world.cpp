// Stopping the world with one mutex.
//
// `running` counts joined threads that are not parked. A stop is granted to one thread at a time, and is
// complete when that thread is the only one running. No thread starts to run while a stop is requested.
// The end of a stop makes all that waited for it run again, before they have even woken, so a thread that
// stops the world in a loop cannot starve them.
// Every hand-over passes through the mutex, which gives the ordering that the ABI promises.

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "harness/plugin/heap.hpp"

namespace heapstress {
namespace {

class World {
 public:
  const uint32_t* stop_requested() const { return &stop_requested_; }

  uint64_t ended_stops() const { return ended_stops_; }

  void join() {
    std::unique_lock lock(mutex_);
    start_running(lock);
  }

  void leave() {
    const std::lock_guard lock(mutex_);
    stop_running();
  }

  void yield() {
    if (std::atomic_ref(stop_requested_).load(std::memory_order_relaxed) == 0) return;
    std::unique_lock lock(mutex_);
    stop_running();
    start_running(lock);
  }

  bool try_stop() {
    std::unique_lock lock(mutex_);
    if (stop_requested_ != 0) {
      stop_running();
      start_running(lock);
      return false;
    }
    std::atomic_ref(stop_requested_).store(1, std::memory_order_relaxed);
    others_parked_.wait(lock, [&] { return running_ == 1; });
    return true;
  }

  void resume() {
    {
      const std::lock_guard lock(mutex_);
      std::atomic_ref(stop_requested_).store(0, std::memory_order_relaxed);
      running_ += std::exchange(waiting_, 0);
      ++ended_stops_;
    }
    resumed_.notify_all();
  }

 private:
  void start_running(std::unique_lock<std::mutex>& lock) {
    if (stop_requested_ == 0) {
      ++running_;
      return;
    }
    ++waiting_;
    resumed_.wait(lock, [&, seen = ended_stops()] { return ended_stops_ != seen; });
  }

  void stop_running() {
    if (--running_ == 1 && stop_requested_ != 0) others_parked_.notify_one();
  }

  // Every mutator polls this, so it has a cache line to itself.
  alignas(64) uint32_t stop_requested_ = 0;
  alignas(64) std::mutex mutex_;
  std::condition_variable others_parked_, resumed_;
  uint32_t running_ = 0, waiting_ = 0;
  std::atomic<uint64_t> ended_stops_ = 0;
};

// Never destroyed: threads are still parked in it when a failed run exits.
World& the_world() {
  static World& world = *new World;
  return world;
}

}  // namespace

uint64_t world_stops() { return the_world().ended_stops(); }

const hs_world& world_service() {
  static World& world = the_world();
  static const hs_world kService = {.size = sizeof(hs_world),
                                    .stop_requested = world.stop_requested(),
                                    .join = [] { world.join(); },
                                    .leave = [] { world.leave(); },
                                    .yield = [] { world.yield(); },
                                    .try_stop = [] { return world.try_stop() ? 1 : 0; },
                                    .resume = [] { world.resume(); }};
  return kService;
}

}  // namespace heapstress

// G1's uses of the host's stop-the-world service.
#pragma once

#include <heapstress/host.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "allocators/kit/runtime/world.hpp"

namespace heapstress::g1 {

/// A first-come, first-served lock that a mutator holds in order to stop the world. Without it, one thread
/// could lose every race for a pause, and wake each time to find eden full again. Locking is a safepoint.
class PauseTurn {
 public:
  explicit PauseTurn(const hs_world& world) : world_(world) {}

  void lock();
  void unlock();

 private:
  const hs_world& world_;
  std::mutex mutex_;
  std::deque<std::condition_variable*> queue_;  // the first has the turn
};

/// Runs bounded steps of concurrent work on a thread of its own, and lets pauses in between them.
class ServiceThread {
 public:
  /// `step` is called while joined to the world, and returns false once there is nothing to do.
  ServiceThread(const hs_host& host, std::string name, std::function<bool()> step);
  /// The caller is not joined to the world.
  ~ServiceThread();

  void wake();

 private:
  void serve();
  bool wait_until_woken();

  const hs_host& host_;
  const std::string name_;
  const std::function<bool()> step_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace heapstress::g1

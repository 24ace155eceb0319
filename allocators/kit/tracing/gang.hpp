// A fixed set of threads that run one task at a time.
//
// The caller is worker 0 and starts at once. Each other worker number goes to whichever thread claims it
// first, and the caller claims those that are left when it is done. So a short task never waits for a
// sleeping thread to be scheduled. The price is that a task must not wait for another worker to start:
// where a barrier is needed, run two tasks.
#pragma once

#include <heapstress/host.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace heapstress::kit {

class Gang {
 public:
  using Task = std::function<void(unsigned worker)>;
  static constexpr unsigned kMaxSize = 256;

  /// Starts size - 1 threads, named "<name>#<number>" through `name_thread` unless that is null.
  Gang(unsigned size, const char* name, void (*name_thread)(const char*));
  ~Gang();

  unsigned size() const { return size_; }

  /// Calls task(0) to task(workers - 1), once each, and returns when all have returned.
  void run(unsigned workers, const Task& task);
  void run(const Task& task) { run(size_, task); }

  /// Calls body(worker, index) for each index below `count`, sharing the indexes out one by one.
  void for_each_index(size_t count, const std::function<void(unsigned worker, size_t index)>& body);

 private:
  void serve();
  void run_unclaimed(std::unique_lock<std::mutex>& lock);
  void stop();

  const unsigned size_;
  std::mutex mutex_;
  std::condition_variable task_posted_, task_finished_;
  const Task* task_ = nullptr;
  unsigned workers_ = 0, next_worker_ = 0;
  std::atomic<unsigned> running_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

/// Hands out each index below a limit once.
class IndexClaimer {
 public:
  explicit IndexClaimer(size_t limit = 0) : limit_(limit) {}

  void reset(size_t limit) {
    limit_ = limit;
    next_.store(0, std::memory_order_relaxed);
  }

  std::optional<size_t> claim() {
    if (next_.load(std::memory_order_relaxed) >= limit_) return std::nullopt;
    const size_t index = next_.fetch_add(1, std::memory_order_relaxed);
    return index < limit_ ? std::optional(index) : std::nullopt;
  }

 private:
  std::atomic<size_t> next_ = 0;
  size_t limit_;
};

/// Polls for some tens of microseconds, which is about what sleeping and being woken would cost.
template <typename Condition>
bool spin_until(Condition condition) {
  constexpr int kPolls = 1000;
  for (int poll = 0; poll < kPolls; ++poll) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  return false;
}

/// One for each processor that this process may run on, up to eight. Beyond that, more help less and less.
unsigned default_worker_count();

}  // namespace heapstress::kit

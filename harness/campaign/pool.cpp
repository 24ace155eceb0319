// Threads take turns at the source. The one whose turn it is holds `turn_` while its job waits for room, so
// jobs start in order, and a large or exclusive one cannot be starved.

#include "harness/campaign/pool.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

namespace heapstress {
namespace {

class Pool {
 public:
  Pool(const JobSource& next, const Capacity& capacity) : next_(next), capacity_(capacity) {}

  void run() {
    std::vector<std::jthread> others(capacity_.jobs - 1);
    for (std::jthread& thread : others) thread = std::jthread([this] { work(); });
    work();
    others.clear();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void work() {
    std::optional<Job> job;
    try {
      while ((job = admit())) {
        job->run();
        release(std::exchange(job, std::nullopt), nullptr);
      }
    } catch (...) {
      release(job, std::current_exception());
    }
  }

  std::optional<Job> admit() {
    const std::lock_guard turn(turn_);
    std::optional<Job> job = next_();
    if (!job) return job;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || running_ == 0 || fits_beside_others(job->needs); });
    if (failure_) return std::nullopt;
    if (running_++ == 0 && capacity_.jobs > 1) idle_free_bytes_ = capacity_.free_bytes();
    promised_bytes_ += job->needs.memory_bytes;
    is_exclusive_ = job->needs.exclusive;
    return job;
  }

  // Running jobs may not have touched their memory yet, so what is free now is only one of two limits.
  bool fits_beside_others(const JobNeeds& needs) const {
    return !needs.exclusive && !is_exclusive_ && promised_bytes_ + needs.memory_bytes <= idle_free_bytes_ &&
           needs.memory_bytes <= capacity_.free_bytes();
  }

  void release(const std::optional<Job>& job, const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    if (job) {
      --running_;
      promised_bytes_ -= job->needs.memory_bytes;
    }
    if (!failure_) failure_ = failure;
    changed_.notify_all();
  }

  const JobSource& next_;
  const Capacity& capacity_;
  std::mutex turn_;

  std::mutex mutex_;
  std::condition_variable changed_;
  unsigned running_ = 0;
  bool is_exclusive_ = false;     // the job that started last
  uint64_t idle_free_bytes_ = 0;  // free when no job last ran
  uint64_t promised_bytes_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

void run_jobs(const JobSource& next, const Capacity& capacity) { Pool(next, capacity).run(); }

void run_jobs(std::vector<Job> jobs, Capacity capacity) {
  std::stable_partition(jobs.begin(), jobs.end(), [](const Job& job) { return !job.needs.exclusive; });
  capacity.jobs = std::clamp<uint64_t>(jobs.size(), 1, capacity.jobs);
  size_t taken = 0;
  run_jobs([&] { return taken < jobs.size() ? std::optional(std::move(jobs[taken++])) : std::nullopt; },
           capacity);
}

}  // namespace heapstress

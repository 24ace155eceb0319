#include "suites/engine/scheduler.hpp"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <numeric>
#include <optional>
#include <thread>

#include "harness/base/units.hpp"

namespace heapstress::suites {
namespace {

// The number after the word `label`, or with no label the file's first word.
std::optional<uint64_t> read_figure(const std::filesystem::path& path, std::string_view label = "") {
  std::ifstream file(path);
  for (std::string word; word != label && file >> word;) continue;
  uint64_t figure = 0;
  return file >> figure ? std::optional(figure) : std::nullopt;
}

// The least room under a memory limit, from this process's control group up to the root.
uint64_t control_group_room_bytes() {
  std::ifstream groups("/proc/self/cgroup");
  std::string line;
  while (std::getline(groups, line) && !line.starts_with("0::")) continue;
  uint64_t room = UINT64_MAX;
  std::filesystem::path folder = "/sys/fs/cgroup";
  for (const auto& part : "." / std::filesystem::path(line.empty() ? "" : line.substr(3)).relative_path()) {
    folder /= part;
    if (const auto limit = read_figure(folder / "memory.max")) {
      room =
          std::min(room, *limit - std::min(*limit, read_figure(folder / "memory.stat", "anon").value_or(0)));
    }
  }
  return room;
}

class JobQueue {
 public:
  JobQueue(const std::vector<JobNeeds>& jobs, const Capacity& capacity)
      : jobs_(jobs), capacity_(capacity), order_(jobs.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::stable_partition(order_.begin(), order_.end(), [&](size_t job) { return !jobs[job].exclusive; });
  }

  void work(const std::function<void(size_t)>& run) {
    while (const std::optional<size_t> job = admit()) {
      std::exception_ptr failure;
      try {
        run(*job);
      } catch (...) {
        failure = std::current_exception();
      }
      release(*job, failure);
    }
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::optional<size_t> admit() {
    std::unique_lock lock(mutex_);
    const auto is_over = [&] { return failure_ || next_ == order_.size(); };
    changed_.wait(lock,
                  [&] { return is_over() || running_ == 0 || fits_beside_others(jobs_[order_[next_]]); });
    if (is_over()) return std::nullopt;
    if (running_++ == 0) idle_free_bytes_ = capacity_.free_bytes();
    promised_bytes_ += jobs_[order_[next_]].memory_bytes;
    return order_[next_++];
  }

  // Running jobs may not have touched their memory yet, so what is free now is only one of two limits.
  bool fits_beside_others(const JobNeeds& job) const {
    return !job.exclusive && promised_bytes_ + job.memory_bytes <= idle_free_bytes_ &&
           job.memory_bytes <= capacity_.free_bytes();
  }

  void release(size_t job, const std::exception_ptr& failure) {
    const std::lock_guard lock(mutex_);
    --running_;
    promised_bytes_ -= jobs_[job].memory_bytes;
    if (!failure_) failure_ = failure;
    changed_.notify_all();
  }

  const std::vector<JobNeeds>& jobs_;
  const Capacity& capacity_;
  std::vector<size_t> order_;

  std::mutex mutex_;
  std::condition_variable changed_;
  size_t next_ = 0;
  unsigned running_ = 0;
  uint64_t idle_free_bytes_ = 0;  // free when no job last ran
  uint64_t promised_bytes_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

unsigned usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

uint64_t free_memory_bytes() {
  return std::min(read_figure("/proc/meminfo", "MemAvailable:").value_or(0) * kKiB,
                  control_group_room_bytes());
}

void run_scheduled(const std::vector<JobNeeds>& jobs, const Capacity& capacity,
                   const std::function<void(size_t)>& run) {
  JobQueue queue(jobs, capacity);
  std::vector<std::jthread> threads(std::min<size_t>(capacity.jobs, jobs.size()));
  for (std::jthread& thread : threads) thread = std::jthread([&] { queue.work(run); });
  threads.clear();
  queue.rethrow_failure();
}

}  // namespace heapstress::suites

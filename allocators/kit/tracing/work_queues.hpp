// Work stealing for a gang.
//
// Each worker keeps its tasks on a private stack, which costs no atomic operation. Now and then it looks at
// its deque, and if thieves have emptied that, moves its oldest tasks there: in a depth-first trace they
// lead to the most work. A worker's part of a phase is
//
//   queues.enter();
//   ... claim roots, push tasks ...
//   do { while (queues.next(worker, task)) process(task); } while (!queues.offer_termination());
//
// Workers may enter late, or one after another (see Gang). None goes idle with a task of its own left, so
// all work is done once every worker has returned.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "allocators/kit/tracing/steal_deque.hpp"
#include "allocators/kit/tracing/task.hpp"

namespace heapstress::kit {

class WorkQueue {
 public:
  WorkQueue();

  void push(Task task) {
    if (top_ == limit_) [[unlikely]]
      make_room();
    *top_++ = task;
  }

  /// The newest task. False if the worker has none left.
  bool pop(Task& task) {
    if (top_ == bottom_) [[unlikely]]
      return pop_shared(task);
    task = *--top_;
    if (--pops_until_sharing_ == 0) [[unlikely]]
      share();
    return true;
  }

  size_t private_size() const { return top_ - bottom_; }

 private:
  friend class WorkQueues;
  static constexpr size_t kSharedCapacity = 256;
  static constexpr uint32_t kPopsBetweenSharing = 64;

  void make_room();
  void share();
  bool pop_shared(Task& task);

  std::vector<Task> storage_;
  Task *bottom_, *top_, *limit_;
  uint32_t pops_until_sharing_ = kPopsBetweenSharing;
  StealDeque<Task, kSharedCapacity> shared_;
};

class WorkQueues {
 public:
  explicit WorkQueues(unsigned workers) : queues_(workers) {}

  size_t worker_count() const { return queues_.size(); }
  WorkQueue& of(unsigned worker) { return queues_[worker]; }

  /// Call before claiming any work, so that idle workers wait for what it may lead to.
  void enter() { active_.fetch_add(1); }
  bool steal(unsigned thief, Task& task);
  bool next(unsigned worker, Task& task) { return of(worker).pop(task) || steal(worker, task); }
  /// For a worker without tasks. Waits until all are idle (true), or there is something to steal (false).
  bool offer_termination();
  /// For a worker without tasks that will not look for more. True if it was the last.
  bool leave();

 private:
  bool anything_to_steal() const;

  std::vector<WorkQueue> queues_;
  alignas(kCacheLineBytes) std::atomic<unsigned> active_ = 0;
  std::mutex mutex_;
  std::condition_variable all_idle_;
};

}  // namespace heapstress::kit

#include "allocators/kit/tracing/gang.hpp"

#include <sched.h>

#include <string>

namespace heapstress::kit {

Gang::Gang(unsigned size, const char* name, void (*name_thread)(const char*)) : size_(size) {
  try {
    for (unsigned number = 1; number < size; ++number) {
      threads_.emplace_back([this, name_thread, label = std::string(name) + "#" + std::to_string(number)] {
        if (name_thread != nullptr) name_thread(label.c_str());
        serve();
      });
    }
  } catch (...) {
    stop();
    throw;
  }
}

Gang::~Gang() { stop(); }

void Gang::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  task_posted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Gang::run(unsigned workers, const Task& task) {
  if (workers <= 1) return task(0);
  std::unique_lock lock(mutex_);
  task_ = &task;
  workers_ = workers;
  next_worker_ = 1;
  lock.unlock();
  task_posted_.notify_all();
  task(0);

  lock.lock();
  run_unclaimed(lock);
  lock.unlock();
  const auto all_returned = [this] { return running_.load(std::memory_order_acquire) == 0; };
  if (spin_until(all_returned)) return;
  lock.lock();
  task_finished_.wait(lock, all_returned);
}

void Gang::for_each_index(size_t count, const std::function<void(unsigned, size_t)>& body) {
  IndexClaimer indexes(count);
  run(static_cast<unsigned>(std::min<size_t>(size_, count)), [&](unsigned worker) {
    while (const auto index = indexes.claim()) body(worker, *index);
  });
}

void Gang::serve() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    run_unclaimed(lock);
    task_finished_.notify_one();
    task_posted_.wait(lock, [this] { return stopping_ || next_worker_ < workers_; });
  }
}

void Gang::run_unclaimed(std::unique_lock<std::mutex>& lock) {
  while (next_worker_ < workers_) {
    const unsigned worker = next_worker_++;
    const Task& task = *task_;
    running_.fetch_add(1, std::memory_order_relaxed);
    lock.unlock();
    task(worker);
    lock.lock();
    running_.fetch_sub(1, std::memory_order_release);
  }
}

unsigned default_worker_count() {
  cpu_set_t allowed;
  const unsigned processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  return std::min(Gang::kMaxSize, processors <= 8 ? processors : 8 + (processors - 8) * 5 / 8);
}

}  // namespace heapstress::kit

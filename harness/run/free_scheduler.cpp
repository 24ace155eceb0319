// `running_` counts the threads that may be inside an operation. A checkpoint belongs to the thread that
// asked for it, and begins when that thread is the only one running. No thread starts to run during one.

#include <condition_variable>
#include <future>
#include <mutex>
#include <stdexcept>

#include "harness/mutator/mutator.hpp"
#include "harness/run/scheduler.hpp"

namespace heapstress {
namespace {

class FreeScheduler final : public Scheduler {
 public:
  FreeScheduler(uint32_t threads, std::atomic<uint32_t>& attention)
      : attention_(attention), unfinished_(threads), running_(threads) {}

  void start(Mutator& mutator, uint32_t thread) override { barrier(mutator, thread); }

  void offer_turn(Mutator& mutator, uint32_t /*thread*/) override {
    if ((attention_.load(std::memory_order_relaxed) & kAttendCheckpoint) == 0) return;
    mutator.leave_heap_for([&] {
      std::unique_lock lock(mutex_);
      park_until(lock, [] { return true; });
    });
  }

  void hand_over(Mutator& /*mutator*/, uint32_t /*thread*/, uint32_t /*next*/) override {
    throw std::logic_error("free-running threads take no turns");
  }

  void barrier(Mutator& mutator, uint32_t /*thread*/) override {
    mutator.leave_heap_for([&] {
      std::unique_lock lock(mutex_);
      const uint64_t round = barrier_round_;
      ++at_barrier_;
      open_barrier_if_full();
      park_until(lock, [&] { return barrier_round_ != round; });
    });
  }

  void run_parked(const std::function<void()>& body) override {
    std::unique_lock lock(mutex_);
    stop_running();
    lock.unlock();
    std::packaged_task<void()> keeps_exception(body);
    keeps_exception();
    lock.lock();
    start_running_when(lock, [] { return true; });
    keeps_exception.get_future().get();
  }

  bool try_park_others(Mutator& mutator) override {
    bool granted = false;
    mutator.leave_heap_for([&] {
      std::unique_lock lock(mutex_);
      if (in_checkpoint_) return park_until(lock, [] { return true; });
      in_checkpoint_ = granted = true;
      attention_ |= kAttendCheckpoint;
      others_parked_.wait(lock, [&] { return running_ == 1; });
    });
    return granted;
  }

  void resume_others() override {
    const std::lock_guard lock(mutex_);
    in_checkpoint_ = false;
    attention_ &= ~uint32_t{kAttendCheckpoint};
    may_run_.notify_all();
  }

  bool finish(Mutator& mutator, uint32_t /*thread*/) override {
    bool is_last = false;
    mutator.leave_heap_for([&] {
      std::unique_lock lock(mutex_);
      is_last = --unfinished_ == 0;
      if (is_last) return;
      open_barrier_if_full();
      park_until(lock, [&] { return dismissed_; });
    });
    return is_last;
  }

  void dismiss() override {
    const std::lock_guard lock(mutex_);
    dismissed_ = true;
    may_run_.notify_all();
  }

 private:
  template <typename Condition>
  void park_until(std::unique_lock<std::mutex>& lock, Condition&& holds) {
    stop_running();
    start_running_when(lock, holds);
  }

  void stop_running() {
    if (--running_ == 1) others_parked_.notify_one();
  }

  template <typename Condition>
  void start_running_when(std::unique_lock<std::mutex>& lock, Condition&& holds) {
    may_run_.wait(lock, [&] { return !in_checkpoint_ && holds(); });
    ++running_;
  }

  void open_barrier_if_full() {
    if (at_barrier_ < unfinished_) return;
    at_barrier_ = 0;
    ++barrier_round_;
    may_run_.notify_all();
  }

  std::atomic<uint32_t>& attention_;
  std::mutex mutex_;
  std::condition_variable may_run_, others_parked_;
  uint32_t unfinished_, running_;
  uint32_t at_barrier_ = 0;
  uint64_t barrier_round_ = 0;
  bool in_checkpoint_ = false;
  bool dismissed_ = false;
};

}  // namespace

std::unique_ptr<Scheduler> make_free_scheduler(uint32_t threads, std::atomic<uint32_t>& attention) {
  return std::make_unique<FreeScheduler>(threads, attention);
}

}  // namespace heapstress

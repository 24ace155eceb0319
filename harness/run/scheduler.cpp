// The two schedulers: one lets threads run at once, and the other has them take turns by the seed.

#include "harness/run/scheduler.hpp"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "harness/base/random.hpp"
#include "harness/mutator/mutator.hpp"

namespace heapstress {
namespace {

// `running_` counts the threads that may be inside an operation. A checkpoint belongs to the thread that
// asked for it, and begins when that thread is the only one running. No thread starts to run during one.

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

// Threads pass a baton, and only its holder runs. A thread passes it from inside a blocking region, so the
// plugin sees one order of calls in every run with the same seed. The baton also guards this class's state.

class SeededScheduler final : public Scheduler {
 public:
  SeededScheduler(uint32_t threads, uint64_t seed) : random_(seed), wake_(threads) {
    longest_turn_ = 200 + random_.skewed(4000);
  }

  void start(Mutator& mutator, uint32_t thread) override {
    mutator.leave_heap_for([&] {
      std::unique_lock lock(mutex_);
      runnable_.push_back(thread);
      if (runnable_.size() == wake_.size()) {
        std::sort(runnable_.begin(), runnable_.end());
        give_baton_to(0);
      }
      wait_for_baton(lock, thread);
    });
  }

  void offer_turn(Mutator& mutator, uint32_t thread) override {
    if (operations_left_-- > 0) return;
    operations_left_ = random_.skewed(longest_turn_);
    hand_over(mutator, thread, any_runnable());
  }

  void hand_over(Mutator& mutator, uint32_t thread, uint32_t next) override {
    if (next == thread) return;
    mutator.leave_heap_for([&] {
      std::unique_lock lock(mutex_);
      give_baton_to(next);
      wait_for_baton(lock, thread);
    });
  }

  void barrier(Mutator& mutator, uint32_t thread) override {
    at_barrier_.push_back(thread);
    stop_running(thread);
    hand_over(mutator, thread, any_runnable());
  }

  void run_parked(const std::function<void()>& body) override { body(); }
  bool try_park_others(Mutator& /*mutator*/) override { return true; }
  void resume_others() override {}

  bool finish(Mutator& mutator, uint32_t thread) override {
    stop_running(thread);
    if (runnable_.empty()) return true;
    hand_over(mutator, thread, any_runnable());
    return false;
  }

  void dismiss() override {
    const std::lock_guard lock(mutex_);
    dismissed_ = true;
    for (auto& wake : wake_) wake.notify_one();
  }

 private:
  uint32_t any_runnable() { return runnable_[random_.below(runnable_.size())]; }

  void stop_running(uint32_t thread) {
    std::erase(runnable_, thread);
    if (runnable_.empty()) runnable_.swap(at_barrier_);
  }

  void give_baton_to(uint32_t thread) {
    holder_ = thread;
    wake_[thread].notify_one();
  }

  void wait_for_baton(std::unique_lock<std::mutex>& lock, uint32_t thread) {
    wake_[thread].wait(lock, [&] { return holder_ == thread || dismissed_; });
  }

  Random random_;
  uint32_t longest_turn_;
  uint32_t operations_left_ = 0;
  std::vector<uint32_t> runnable_, at_barrier_;

  std::mutex mutex_;
  std::vector<std::condition_variable> wake_;
  uint32_t holder_ = UINT32_MAX;
  bool dismissed_ = false;
};

}  // namespace

std::unique_ptr<Scheduler> make_free_scheduler(uint32_t threads, std::atomic<uint32_t>& attention) {
  return std::make_unique<FreeScheduler>(threads, attention);
}

std::unique_ptr<Scheduler> make_seeded_scheduler(uint32_t threads, uint64_t seed) {
  return std::make_unique<SeededScheduler>(threads, seed);
}

}  // namespace heapstress

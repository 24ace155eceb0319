// Threads pass a baton, and only its holder runs. A thread passes it from inside a blocking region, so the
// plugin sees one order of calls in every run with the same seed. The baton also guards this class's state.

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "harness/base/random.hpp"
#include "harness/mutator/mutator.hpp"
#include "harness/run/scheduler.hpp"

namespace heapstress {
namespace {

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

std::unique_ptr<Scheduler> make_seeded_scheduler(uint32_t threads, uint64_t seed) {
  return std::make_unique<SeededScheduler>(threads, seed);
}

}  // namespace heapstress

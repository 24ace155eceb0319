#include "allocators/kit/tracing/work_queues.hpp"

#include <chrono>

#include "allocators/kit/tracing/gang.hpp"

namespace heapstress::kit {
namespace {
constexpr size_t kInitialStackTasks = 2048;
constexpr std::chrono::microseconds kIdleNap{200};
}  // namespace

WorkQueue::WorkQueue()
    : storage_(kInitialStackTasks),
      bottom_(storage_.data()),
      top_(bottom_),
      limit_(bottom_ + storage_.size()) {}

void WorkQueue::make_room() {
  const size_t size = private_size();
  if (bottom_ != storage_.data()) std::copy(bottom_, top_, storage_.data());
  if (size > storage_.size() / 2) storage_.resize(storage_.size() * 2);
  bottom_ = storage_.data();
  top_ = bottom_ + size;
  limit_ = bottom_ + storage_.size();
}

void WorkQueue::share() {
  pops_until_sharing_ = kPopsBetweenSharing;
  if (!shared_.looks_empty()) return;
  for (size_t count = (private_size() + 1) / 2; count > 0 && shared_.push(*bottom_); --count) ++bottom_;
}

bool WorkQueue::pop_shared(Task& task) {
  const std::optional<Task> popped = shared_.pop();
  if (popped) task = *popped;
  return popped.has_value();
}

bool WorkQueues::steal(unsigned thief, Task& task) {
  for (size_t distance = 1; distance < queues_.size(); ++distance) {
    if (const auto stolen = queues_[(thief + distance) % queues_.size()].shared_.steal()) {
      task = *stolen;
      return true;
    }
  }
  return false;
}

bool WorkQueues::anything_to_steal() const {
  return std::ranges::any_of(queues_, [](const WorkQueue& queue) { return !queue.shared_.looks_empty(); });
}

bool WorkQueues::leave() {
  if (active_.fetch_sub(1) != 1) return false;
  const std::lock_guard lock(mutex_);
  all_idle_.notify_all();
  return true;
}

bool WorkQueues::offer_termination() {
  if (leave()) return true;
  const auto wait_is_over = [this] { return active_.load() == 0 || anything_to_steal(); };
  if (!spin_until(wait_is_over)) {
    // Sharing wakes nobody, which keeps it cheap, so a sleeper looks for itself now and then.
    std::unique_lock lock(mutex_);
    while (!wait_is_over()) all_idle_.wait_for(lock, kIdleNap);
  }
  if (active_.load() == 0) return true;
  enter();
  return false;
}

}  // namespace heapstress::kit

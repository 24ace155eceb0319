#include "allocators/g1/world.hpp"

#include <utility>

namespace heapstress::g1 {

void PauseTurn::lock() {
  std::condition_variable turn_has_come;
  std::unique_lock guard(mutex_);
  queue_.push_back(&turn_has_come);
  if (queue_.size() == 1) return;
  world_.leave();
  turn_has_come.wait(guard, [&] { return queue_.front() == &turn_has_come; });
  guard.unlock();
  world_.join();
}

void PauseTurn::unlock() {
  const std::lock_guard guard(mutex_);
  queue_.pop_front();
  if (!queue_.empty()) queue_.front()->notify_one();
}

ServiceThread::ServiceThread(const hs_host& host, std::string name, std::function<bool()> step)
    : host_(host), name_(std::move(name)), step_(std::move(step)), thread_([this] { serve(); }) {}

ServiceThread::~ServiceThread() {
  stopping_ = true;
  wake();
  thread_.join();
}

void ServiceThread::wake() {
  {
    const std::lock_guard lock(mutex_);
    woken_ = true;
  }
  changed_.notify_one();
}

bool ServiceThread::wait_until_woken() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return woken_ || stopping_; });
  woken_ = false;
  return !stopping_;
}

void ServiceThread::serve() {
  host_.name_thread(name_.c_str());
  while (wait_until_woken()) {
    host_.world->join();
    while (!stopping_ && step_()) kit::poll(*host_.world);
    host_.world->leave();
  }
}

}  // namespace heapstress::g1

// What other threads may read of a mutator while it runs.
#pragma once

#include <atomic>
#include <cstdint>

namespace heapstress {

// A count that one thread raises and any may read.
class Tally {
 public:
  void add(uint64_t amount) { value_.store(read() + amount, std::memory_order_relaxed); }
  uint64_t read() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

// What a mutator is waiting for in the plugin, as "an allocation", or null while it runs the workload.
using Awaited = std::atomic<const char*>;

// Sets that for the length of a scope.
class Awaiting {
 public:
  Awaiting(Awaited& awaited, const char* what)
      : awaited_(awaited), outer_(awaited.load(std::memory_order_relaxed)) {
    awaited_.store(what, std::memory_order_relaxed);
  }
  ~Awaiting() { awaited_.store(outer_, std::memory_order_relaxed); }
  Awaiting(const Awaiting&) = delete;
  Awaiting& operator=(const Awaiting&) = delete;

 private:
  Awaited& awaited_;
  const char* const outer_;
};

}  // namespace heapstress

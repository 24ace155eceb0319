#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "allocators/g1/situations.hpp"
#include "allocators/kit/runtime/world.hpp"
#include "allocators/kit/tracing/mark_bitmap.hpp"
#include "allocators/kit/tracing/task.hpp"

namespace heapstress::g1 {

/// A marked object, or a run of its slots, that is still to be scanned.
using Grey = kit::Task;

/// The grey objects that no worker holds. Those that overflow the stack are noted in a bitmap, and come
/// back from there once the stack is empty. Any thread may use it.
class MarkStack {
 public:
  MarkStack(kit::Address heap_start, size_t heap_bytes, Situations& situations);

  /// Forgets every entry.
  void reset(size_t capacity);
  size_t capacity() const { return capacity_; }
  size_t size() const { return size_.load(std::memory_order_relaxed); }

  /// Since the reset. With the world stopped.
  uint64_t lock_count() const { return lock_count_; }

  void push(std::span<const Grey> entries);
  /// Moves some entries to `into`, and returns how many: at least one unless there are none.
  size_t pop(std::span<Grey> into, unsigned sharing_workers);

 private:
  void overflow(hs_ref object);
  void recover_overflow();

  Situations& situations_;
  kit::Mutex mutex_;
  std::vector<Grey> entries_;
  size_t capacity_ = 0;
  uint64_t lock_count_ = 0;
  std::atomic<size_t> size_ = 0;  // of the stack and the overflow together

  kit::MarkBitmap overflowed_;
  size_t overflowed_count_ = 0;
  kit::Address overflow_start_ = UINTPTR_MAX, overflow_limit_ = 0;
  kit::Address finger_ = 0;  // recovery goes round the heap from here
};

}  // namespace heapstress::g1

#include "allocators/g1/marking/mark_stack.hpp"

#include <algorithm>

namespace heapstress::g1 {

MarkStack::MarkStack(kit::Address heap_start, size_t heap_bytes, Situations& situations)
    : situations_(situations), overflowed_(heap_start, heap_bytes) {}

void MarkStack::reset(size_t capacity) {
  if (overflowed_count_ > 0) overflowed_.clear(overflow_start_, overflow_limit_);
  entries_.clear();
  capacity_ = capacity;
  size_ = overflowed_count_ = lock_count_ = 0;
  overflow_start_ = UINTPTR_MAX;
  overflow_limit_ = finger_ = 0;
}

void MarkStack::push(std::span<const Grey> entries) {
  if (entries.empty()) return;
  const std::lock_guard lock(mutex_);
  ++lock_count_;
  for (const Grey& entry : entries) {
    // The bitmap holds only objects, and starting an array afresh each time might never end.
    if (entries_.size() < capacity_ || entry.is_run()) {
      entries_.push_back(entry);
    } else {
      overflow(entry.object());
    }
  }
  size_ = entries_.size() + overflowed_count_;
}

size_t MarkStack::pop(std::span<Grey> into, unsigned sharing_workers) {
  if (size() == 0) return 0;
  const std::lock_guard lock(mutex_);
  ++lock_count_;
  if (entries_.empty()) recover_overflow();
  const size_t count = std::min(into.size(), kit::divide_up(entries_.size(), sharing_workers));
  std::ranges::copy(std::span(entries_).last(count), into.begin());
  entries_.resize(entries_.size() - count);
  size_ = entries_.size() + overflowed_count_;
  return count;
}

void MarkStack::overflow(hs_ref object) {
  assert(mutex_.is_held());
  situations_.add(Situation::kMarkStackOverflow);
  overflowed_count_ += overflowed_.mark(object);
  overflow_start_ = std::min(overflow_start_, kit::address_of(object));
  overflow_limit_ = std::max(overflow_limit_, kit::address_of(object) + kit::kWordBytes);
}

void MarkStack::recover_overflow() {
  assert(mutex_.is_held());
  constexpr size_t kMostAtOnce = 1024;
  while (overflowed_count_ > 0 && entries_.size() < std::min(capacity_, kMostAtOnce)) {
    finger_ = overflowed_.next_marked(std::max(finger_, overflow_start_), overflow_limit_);
    if (finger_ == overflow_limit_) {
      finger_ = 0;
      continue;
    }
    overflowed_.unmark(kit::object_at(finger_));
    --overflowed_count_;
    entries_.emplace_back(kit::object_at(finger_));
  }
}

}  // namespace heapstress::g1

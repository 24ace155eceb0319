#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "allocators/kit/tracing/card_table.hpp"

namespace heapstress::g1 {

using CardBuffer = std::vector<kit::Card>;

/// Buffers of dirty cards that any thread may add to or take from.
class CardLog {
 public:
  /// Moves the cards out of `buffer`.
  void add(CardBuffer& buffer) {
    if (buffer.empty()) return;
    const std::lock_guard lock(mutex_);
    card_count_ += buffer.size();
    buffers_.push_back(std::exchange(buffer, {}));
  }

  /// Empty if the log is.
  CardBuffer take() {
    const std::lock_guard lock(mutex_);
    if (buffers_.empty()) return {};
    CardBuffer buffer = std::move(buffers_.back());
    buffers_.pop_back();
    card_count_ -= buffer.size();
    return buffer;
  }

  void remove_if(const std::function<bool(kit::Card)>& is_stale) {
    const std::lock_guard lock(mutex_);
    for (CardBuffer& buffer : buffers_) card_count_ -= std::erase_if(buffer, is_stale);
    std::erase_if(buffers_, [](const CardBuffer& buffer) { return buffer.empty(); });
  }

  size_t card_count() const { return card_count_.load(std::memory_order_relaxed); }

 private:
  std::mutex mutex_;
  std::vector<CardBuffer> buffers_;
  std::atomic<size_t> card_count_ = 0;
};

}  // namespace heapstress::g1

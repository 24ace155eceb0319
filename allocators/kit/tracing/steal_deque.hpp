// The bounded deque of Chase and Lev, "Dynamic Circular Work-Stealing Deque" (SPAA 2005).
//
// The owner pushes and pops at the bottom; thieves take from the top. The two race only for the last
// element, and settle it with a compare-and-swap on `top_`. The ordering that the algorithm needs comes from
// sequentially consistent accesses and not from fences, which ThreadSanitizer cannot follow.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "allocators/kit/tracing/address.hpp"

namespace heapstress::kit {

template <typename T, size_t Capacity>
class StealDeque {
 public:
  /// For the owner. False if the deque is full.
  bool push(T value) {
    const int64_t bottom = bottom_.load(std::memory_order_relaxed);
    if (bottom - top_.load(std::memory_order_acquire) >= static_cast<int64_t>(Capacity)) return false;
    cell(bottom).store(value, std::memory_order_relaxed);
    bottom_.store(bottom + 1, std::memory_order_release);
    return true;
  }

  /// For the owner. Empty only if the deque is.
  std::optional<T> pop() {
    if (looks_empty()) return std::nullopt;
    const int64_t last = bottom_.load(std::memory_order_relaxed) - 1;
    bottom_.store(last);
    int64_t top = top_.load();
    if (top < last) return cell(last).load(std::memory_order_relaxed);
    const bool won = top == last && top_.compare_exchange_strong(top, top + 1);
    bottom_.store(last + 1);
    return won ? std::optional(cell(last).load(std::memory_order_relaxed)) : std::nullopt;
  }

  /// For any thread. May also be empty after losing a race.
  std::optional<T> steal() {
    int64_t top = top_.load();
    if (top >= bottom_.load()) return std::nullopt;
    const T value = cell(top).load(std::memory_order_relaxed);
    return top_.compare_exchange_strong(top, top + 1) ? std::optional(value) : std::nullopt;
  }

  /// For the owner, true is certain. For others it is a hint.
  bool looks_empty() const {
    return top_.load(std::memory_order_relaxed) >= bottom_.load(std::memory_order_relaxed);
  }

 private:
  std::atomic<T>& cell(int64_t position) { return cells_[static_cast<size_t>(position) % Capacity]; }

  alignas(kCacheLineBytes) std::atomic<int64_t> top_ = 0;
  std::atomic<int64_t> bottom_ = 0;
  alignas(kCacheLineBytes) std::array<std::atomic<T>, Capacity> cells_{};
};

}  // namespace heapstress::kit

#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace heapstress {

// The indexes by which the plugin knows guests: threads that attach for a while, as Mutator::on_new_thread
// starts them. They come after those of the workload's own threads, each of which has one to use again and
// again. ABI 1.0 let a plugin assume that no index is used twice, so there a run has a limited stock.
class GuestIndexes {
 public:
  GuestIndexes(uint32_t own_threads, bool has_guests, bool may_reuse)
      : own_threads_(own_threads),
        count_(!has_guests ? 0
               : may_reuse ? own_threads
                           : kStock),
        may_reuse_(may_reuse) {}

  uint32_t all_threads() const { return own_threads_ + count_; }
  bool are_reserved() const { return count_ != 0; }

  // Nothing once the stock is used up.
  std::optional<uint32_t> take(uint32_t own_thread) {
    const uint64_t number = may_reuse_ ? own_thread : taken_++;
    return number < count_ ? std::optional<uint32_t>(own_threads_ + number) : std::nullopt;
  }

 private:
  static constexpr uint32_t kStock = 64;

  const uint32_t own_threads_, count_;
  const bool may_reuse_;
  std::atomic<uint64_t> taken_ = 0;
};

}  // namespace heapstress

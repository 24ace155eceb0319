#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "harness/base/mapped_memory.hpp"

namespace heapstress {

// A bounded lock-free queue of records of any length, for many producers and one consumer at a time.
class RecordQueue {
 public:
  using Record = std::span<const uint64_t>;

  // `capacity_words` is a power of two. A record takes one word more than its length.
  explicit RecordQueue(uint32_t capacity_words);

  // False if there is no room.
  bool try_push(Record record) noexcept;
  // Consumes, in order, every record whose push began before the call.
  void drain(const std::function<void(Record)>& consume);

 private:
  uint64_t& word(uint32_t position) const { return memory_.as<uint64_t>()[position & (capacity_words_ - 1)]; }
  uint32_t take_record(uint32_t position);

  const uint32_t capacity_words_;
  MappedMemory memory_;
  std::vector<uint64_t> taken_;
  alignas(64) std::atomic<uint64_t> ends_{0};
};

}  // namespace heapstress

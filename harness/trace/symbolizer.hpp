#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "harness/model/finding.hpp"

struct backtrace_state;

namespace heapstress {

// Stores the calling thread's return addresses, from `innermost` outwards, and returns how many. Takes no
// lock and allocates nothing, once it has been called for the first time.
size_t capture_stack(const void* innermost, std::span<uint64_t> addresses) noexcept;

// Names the return addresses of this process, inlined frames included. For one thread at a time. Debug
// information is read at the first call.
class Symbolizer {
 public:
  std::shared_ptr<const Stack> symbolize(std::span<const uint64_t> return_addresses);

 private:
  const Stack& frames_at(uint64_t return_address);
  backtrace_state* current_state();

  backtrace_state* state_ = nullptr;  // libbacktrace cannot free one
  uint64_t libraries_loaded_ = 0;     // when the state was made
  std::unordered_map<uint64_t, Stack> frames_by_address_;
  std::map<std::vector<uint64_t>, std::shared_ptr<const Stack>> stacks_;
};

}  // namespace heapstress

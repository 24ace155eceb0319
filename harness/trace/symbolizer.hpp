#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "harness/model/finding.hpp"

namespace heapstress {

class DebugInfo;

// Stores the calling thread's return addresses, from `innermost` outwards, and returns how many. Takes no
// lock and allocates nothing, once it has been called for the first time.
size_t capture_stack(const void* innermost, std::span<uint64_t> addresses) noexcept;

// Names the return addresses of this process, inlined frames included. For one thread at a time.
class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();
  std::shared_ptr<const Stack> symbolize(std::span<const uint64_t> return_addresses);

 private:
  std::unique_ptr<DebugInfo> debug_info_;
  uint64_t libraries_loaded_ = 0;  // when that was made
  std::map<std::vector<uint64_t>, std::shared_ptr<const Stack>> stacks_;
};

}  // namespace heapstress

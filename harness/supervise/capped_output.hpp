#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace heapstress {

// Keeps the first and the last half of `max_bytes` of a stream. Zero keeps all.
class CappedOutput {
 public:
  explicit CappedOutput(size_t max_bytes)
      : half_bytes_(max_bytes == 0 ? SIZE_MAX / 2 : (max_bytes + 1) / 2) {}

  void append(std::string_view bytes);
  std::string text() const;  // with a line that says how much was left out, if anything was

 private:
  const size_t half_bytes_;
  uint64_t total_bytes_ = 0;
  std::string head_;
  std::string tail_;
};

}  // namespace heapstress

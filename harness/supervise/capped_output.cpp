#include "harness/supervise/capped_output.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace heapstress {

void CappedOutput::append(std::string_view bytes) {
  total_bytes_ += bytes.size();
  const size_t for_head = std::min(bytes.size(), half_bytes_ - head_.size());
  head_ += bytes.substr(0, for_head);
  tail_ += bytes.substr(for_head);
  // Trimming only at twice the size keeps the copying linear.
  if (tail_.size() > 2 * half_bytes_) tail_.erase(0, tail_.size() - half_bytes_);
}

std::string CappedOutput::text() const {
  if (total_bytes_ <= 2 * half_bytes_) return head_ + tail_;
  return fmt::format("{}\n[... {} bytes left out ...]\n{}", head_, total_bytes_ - 2 * half_bytes_,
                     tail_.substr(tail_.size() - half_bytes_));
}

}  // namespace heapstress

#include "harness/malloc/worker/footprint_series.hpp"

#include <fmt/core.h>

namespace heapstress::subject {

void FootprintSeries::add(double seconds, uint64_t resident_bytes, uint64_t live_bytes) {
  constexpr size_t kMostSamples = 200;
  if (resident_bytes == 0) return;  // a process that has ended has no pages
  const auto higher = [](const Sample& first, const Sample& second) {
    return second.resident_bytes > first.resident_bytes ? second : first;
  };
  if (offered_ == stride_ * kMostSamples) {
    for (size_t index = 0; index < kMostSamples / 2; ++index) {
      samples_[index] = higher(samples_[2 * index], samples_[2 * index + 1]);
    }
    samples_.resize(kMostSamples / 2);
    stride_ *= 2;
  }
  const Sample sample{seconds, resident_bytes, live_bytes};
  if (offered_++ % stride_ == 0) samples_.push_back(sample);
  samples_.back() = higher(samples_.back(), sample);
}

std::string FootprintSeries::json() const {
  std::string rows;
  for (const Sample& sample : samples_) {
    rows +=
        fmt::format(R"({}{{"seconds":{:.3f},"resident_bytes":{},"live_bytes":{}}})",
                    rows.empty() ? "\n" : ",\n", sample.seconds, sample.resident_bytes, sample.live_bytes);
  }
  return fmt::format("{{\"format\":1,\"samples\":[{}]}}\n", rows);
}

}  // namespace heapstress::subject

#include "allocators/kit/runtime/metaspace_threshold.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "allocators/kit/tracing/address.hpp"

namespace heapstress::kit {
namespace {

constexpr uint64_t kDefaultThresholdBytes = 21 << 20;
constexpr uint64_t kDefaultLimitBytes = 1 << 30;
constexpr uint64_t kLargestLimitBytes = uint64_t{64} << 30;
constexpr uint64_t kSmallStepBytes = 256 << 10;
constexpr uint64_t kLargeStepBytes = 4 << 20;

constexpr hs_option kMetaspaceOptions[] = {
    {"MetaspaceSize", HS_OPTION_SIZE, "committed metaspace at which loaders are first unloaded (21m)"},
    {"MaxMetaspaceSize", HS_OPTION_SIZE, "most that the metaspace may commit (1g)"},
    {"MinMetaspaceFreeRatio", HS_OPTION_NUMBER, "percent free below which the threshold rises (40)"},
    {"MaxMetaspaceFreeRatio", HS_OPTION_NUMBER, "percent free above which the threshold falls (70)"}};

uint64_t whole_granules(uint64_t bytes) { return round_up(bytes, kMetaspaceGranuleBytes); }

}  // namespace

std::span<const hs_option> MetaspaceThreshold::options() { return kMetaspaceOptions; }

MetaspaceThreshold::MetaspaceThreshold(const Options& options)
    : limit_bytes_(round_down(options.number("MaxMetaspaceSize", kDefaultLimitBytes,
                                             2 * kMetaspaceGranuleBytes, kLargestLimitBytes),
                              kMetaspaceGranuleBytes)),
      initial_bytes_(
          whole_granules(std::min(options.number("MetaspaceSize", kDefaultThresholdBytes), limit_bytes_))),
      min_free_percent_(options.number("MinMetaspaceFreeRatio", 40, 0, 99)),
      max_free_percent_(options.number("MaxMetaspaceFreeRatio", 70, 0, 100)),
      bytes_(initial_bytes_) {
  if (const uint64_t given_bytes = options.number("MetaspaceSize", 0);
      given_bytes > options.number("MaxMetaspaceSize", UINT64_MAX)) {
    throw OptionError(fmt::format("-XX:MetaspaceSize={} exceeds -XX:MaxMetaspaceSize={}",
                                  flag_size(given_bytes), flag_size(options.number("MaxMetaspaceSize", 0))));
  }
  if (min_free_percent_ > max_free_percent_) {
    throw OptionError(fmt::format("-XX:MinMetaspaceFreeRatio={} exceeds -XX:MaxMetaspaceFreeRatio={}",
                                  min_free_percent_, max_free_percent_));
  }
}

void MetaspaceThreshold::expand_for(uint64_t request_bytes) {
  uint64_t step_bytes = whole_granules(request_bytes) + kSmallStepBytes;
  if (request_bytes <= kLargeStepBytes) step_bytes = kLargeStepBytes;
  if (request_bytes <= kSmallStepBytes) step_bytes = kSmallStepBytes;
  bytes_ = std::min(bytes_ + step_bytes, limit_bytes_);
}

void MetaspaceThreshold::resize_after_unloading(uint64_t committed_bytes) {
  const uint64_t shrink_percent = std::exchange(shrink_percent_, 0);
  const uint64_t least_bytes = size_with_free_share(committed_bytes, min_free_percent_);
  const uint64_t most_bytes = size_with_free_share(committed_bytes, max_free_percent_);
  if (bytes_ < least_bytes) {
    if (least_bytes - bytes_ >= kSmallStepBytes) bytes_ = least_bytes;
  } else if (bytes_ > most_bytes) {
    const uint64_t step_bytes =
        round_down((bytes_ - most_bytes) * shrink_percent / 100, kMetaspaceGranuleBytes);
    if (step_bytes >= kSmallStepBytes) bytes_ -= step_bytes;
    shrink_percent_ = shrink_percent == 0 ? 10 : std::min<uint64_t>(4 * shrink_percent, 100);
  }
}

uint64_t MetaspaceThreshold::size_with_free_share(uint64_t committed_bytes, uint64_t free_percent) const {
  if (free_percent == 100) return limit_bytes_;
  return std::clamp(whole_granules(committed_bytes * 100 / (100 - free_percent)), initial_bytes_,
                    limit_bytes_);
}

}  // namespace heapstress::kit

#include "allocators/kit/report/jdk8_log.hpp"

#include <strings.h>

namespace heapstress::kit {
namespace {

Jdk8Log::Level jdk8_level(const Options& options) {
  if (!options.is_set("G1LogLevel")) {
    if (options.enabled("PrintGCDetails")) return Jdk8Log::Level::kFiner;
    return options.enabled("PrintGC") ? Jdk8Log::Level::kFine : Jdk8Log::Level::kNone;
  }
  const std::string given(options.text("G1LogLevel"));
  constexpr std::array kNames{"none", "fine", "finer", "finest"};
  for (size_t level = 0; level < kNames.size(); ++level) {
    if (strcasecmp(given.c_str(), kNames[level]) == 0) return static_cast<Jdk8Log::Level>(level);
  }
  throw OptionError(fmt::format("-XX:G1LogLevel={} is not one of none, fine, finer and finest", given));
}

// A unit is used from a hundred of it upwards.
std::pair<uint64_t, char> unit_for(uint64_t bytes) {
  constexpr std::string_view kLetters = "BKMG";
  size_t index = 0;
  while (index + 1 < kLetters.size() && bytes >= uint64_t{100} << 10 * (index + 1)) ++index;
  return {uint64_t{1} << 10 * index, kLetters[index]};
}

}  // namespace

std::string whole_size(uint64_t bytes) {
  const auto [unit_bytes, letter] = unit_for(bytes);
  return fmt::format("{}{}", bytes / unit_bytes, letter);
}

std::string decimal_size(uint64_t bytes) {
  const auto [unit_bytes, letter] = unit_for(bytes);
  return fmt::format("{:.1f}{}", static_cast<double>(bytes) / static_cast<double>(unit_bytes), letter);
}

std::string secs(const Span& time) { return fmt::format("{:.7f} secs", in_seconds(time.duration_ns)); }

std::string kibibyte_change(uint64_t before_bytes, uint64_t after_bytes, uint64_t capacity_bytes) {
  return fmt::format("{}K->{}K({}K)", in_kibibytes(before_bytes), in_kibibytes(after_bytes),
                     in_kibibytes(capacity_bytes));
}

std::string metaspace_change(const Stamp& stamp) {
  const MetaspaceSizes& after = stamp.metaspace_after.total;
  return fmt::format(", [Metaspace: {}]", kibibyte_change(stamp.metaspace_before.total.used_bytes,
                                                          after.used_bytes, after.reserved_bytes));
}

std::string cpu_line(const Stamp& stamp) {
  return fmt::format(" [Times: user={:.2f} sys={:.2f}, real={:.2f} secs] \n", in_seconds(stamp.cpu.user_ns),
                     in_seconds(stamp.cpu.system_ns), in_seconds(stamp.time.duration_ns));
}

Jdk8Log::Jdk8Log(LogOutput& output, const Options& options)
    : output_(output),
      level_(jdk8_level(options)),
      has_time_stamps_(options.enabled("PrintGCTimeStamps")),
      deduplicates_(options.enabled("UseStringDeduplication")) {}

void Jdk8Log::deduplicated(const DedupResult& result, const DedupResult& totals, Span time) {
  concurrent_line(fmt::format("string-deduplication, {}->{}({}), avg {:.1f}%, {}",
                              decimal_size(result.inspected_bytes),
                              decimal_size(result.inspected_bytes - result.shared_bytes),
                              decimal_size(result.shared_bytes), totals.shared_percent(), secs(time)));
}

void Jdk8Log::write(uint64_t time_ns, std::string_view text) {
  if (is_on()) LogOutput::Entry(output_).text().append(time_stamp(time_ns)).append(text);
}

void Jdk8Log::concurrent_line(std::string_view text) {
  write(output_.now_ns(), fmt::format("[GC concurrent-{}]\n", text));
}

std::string Jdk8Log::time_stamp(uint64_t time_ns) const {
  return has_time_stamps_ ? fmt::format("{:.3f}: ", in_seconds(output_.uptime_ns(time_ns))) : "";
}

}  // namespace heapstress::kit

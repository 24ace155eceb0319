#include "harness/base/units.hpp"

#include <fmt/format.h>

#include <cctype>
#include <charconv>
#include <optional>

#include "harness/base/errors.hpp"

namespace heapstress {
namespace {

// Takes the leading number off `text`.
template <typename Number>
std::optional<Number> take_number(std::string_view& text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

}  // namespace

uint64_t parse_count(std::string_view text, std::string_view what) {
  std::string_view rest = text;
  const auto value = take_number<uint64_t>(rest);
  if (value && rest.empty()) return *value;
  throw UsageError(fmt::format("{}: '{}' is not a whole number from 0 to 2^64-1", what, text));
}

uint64_t parse_count_in(std::string_view text, std::string_view what, uint64_t lowest, uint64_t highest) {
  const uint64_t count = parse_count(text, what);
  if (count < lowest) throw UsageError(fmt::format("{}: must be at least {}, not {}", what, lowest, count));
  if (count > highest) throw UsageError(fmt::format("{}: must be at most {}, not {}", what, highest, count));
  return count;
}

uint64_t parse_size_bytes(std::string_view text, std::string_view what) {
  std::string_view unit = text;
  const auto value = take_number<uint64_t>(unit);
  if (value && unit.empty()) return *value;
  if (value && unit.size() == 1) {
    const size_t power = std::string_view("kmgt").find(static_cast<char>(std::tolower(unit[0])));
    if (power != std::string_view::npos) {
      const size_t shift = 10 * (power + 1);
      if (*value <= UINT64_MAX >> shift) return *value << shift;
    }
  }
  throw UsageError(
      fmt::format("{}: '{}' is not a size; write a whole number with k, m, g or t, as in 32m", what, text));
}

double parse_duration_seconds(std::string_view text, std::string_view what) {
  constexpr double kLongestSeconds = 366 * 86400.0;
  constexpr std::pair<std::string_view, double> kUnits[] = {{"", 1},   {"ms", 1e-3}, {"s", 1},
                                                            {"m", 60}, {"h", 3600},  {"d", 86400}};
  std::string_view unit = text;
  const auto value = take_number<double>(unit);
  for (const auto& [name, seconds] : kUnits) {
    if (value && unit == name && *value >= 0 && *value * seconds <= kLongestSeconds) return *value * seconds;
  }
  throw UsageError(
      fmt::format("{}: '{}' is not a time of up to a year; write 500ms, 10s, 20m or 8h", what, text));
}

std::string format_bytes(uint64_t bytes) {
  const auto in = [&](uint64_t unit) { return static_cast<double>(bytes) / static_cast<double>(unit); };
  if (bytes >= kGiB) return fmt::format("{:.1f} GiB", in(kGiB));
  if (bytes >= kMiB) return fmt::format("{:.1f} MiB", in(kMiB));
  if (bytes >= kKiB) return fmt::format("{:.1f} KiB", in(kKiB));
  return fmt::format("{} bytes", bytes);
}

}  // namespace heapstress

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace heapstress {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kGiB = 1024 * kMiB;

// Each throws a UsageError that quotes `what`, the option being read.
uint64_t parse_count(std::string_view text, std::string_view what);
uint64_t parse_count_in(std::string_view text, std::string_view what, uint64_t lowest, uint64_t highest);
uint64_t parse_size_bytes(std::string_view text, std::string_view what);      // 512, 4k, 32M, 1g
double parse_duration_seconds(std::string_view text, std::string_view what);  // 10, 250ms, 1.5s, 20m, 8h

std::string format_bytes(uint64_t bytes);  // "1.5 MiB"

}  // namespace heapstress

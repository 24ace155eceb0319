#include "harness/model/case_result.hpp"

#include <algorithm>

namespace heapstress {
namespace {

// The counts that are extremes, and not amounts of work.
constexpr std::string_view kMaxima[] = {"pause_max_ns", "footprint_max_bytes", "max_size_served_bytes",
                                        "max_alignment_served_bytes"};

}  // namespace

uint64_t count_in(const Counts& counts, const std::string& name) {
  const auto count = counts.find(name);
  return count != counts.end() ? count->second : 0;
}

void add_counts(Counts& sum, const Counts& more) {
  for (const auto& [name, count] : more) {
    uint64_t& total = sum[name];
    total = std::ranges::count(kMaxima, name) != 0 ? std::max(total, count) : total + count;
  }
}

const Finding* deciding_finding(const CaseResult& result) {
  const auto found = std::ranges::find_if(result.findings, is_fault);
  return found == result.findings.end() ? nullptr : &*found;
}

}  // namespace heapstress

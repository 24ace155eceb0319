#include "harness/instrumented/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "harness/base/files.hpp"
#include "harness/instrumented/loaded_runtime.hpp"
#include "harness/trace/symbolizer.hpp"

namespace heapstress {
namespace {

// The rest of a wholly instrumented library is start-up code and stubs.
constexpr uint64_t kWhollyInstrumentedPercent = 90;

// Line tables place some edges of the C++ library's functions in their callers' files.
bool is_worth_naming(const std::string& function) {
  return !function.empty() && !function.starts_with("std::") && !function.starts_with("_M_") &&
         !function.starts_with("_S_") && !function.starts_with("__g");
}

// Inlining copies an edge many times, so edges count by their source line, and functions by their name.
struct Tally {
  Symbolizer symbolizer;
  uint64_t code_bytes = 0, instrumented_bytes = 0;
  std::map<std::string, bool> lines, functions;

  void add(const instrumented::FunctionCoverage& function) {
    code_bytes += function.bytes;
    if (!function.edges.empty()) instrumented_bytes += function.bytes;
    const instrumented::Runtime& runtime = *find_runtime();
    for (const uint64_t& edge : function.edges) {
      const bool is_reached = runtime.reached_edges()[runtime.site_of_edge(edge)];
      const auto stack = symbolizer.symbolize({&edge, 1});
      const Frame& innermost = stack->front();
      if (is_allocators_own(innermost))
        lines[innermost.line != 0 ? fmt::format("{}:{}", innermost.file, innermost.line)
                                  : std::to_string(edge)] |= is_reached;
      for (const Frame& frame : *stack) {
        if (is_allocators_own(frame) && is_worth_naming(frame.function))
          functions[frame.function] |= is_reached;
      }
    }
  }
};

}  // namespace

void save_reached_edges(const std::filesystem::path& case_folder, CaseReporter& reporter) {
  const std::span<const bool> reached = find_runtime()->reached_edges();
  std::string numbers;
  for (uint32_t site = 0; site < reached.size(); ++site) {
    if (reached[site]) numbers.append(reinterpret_cast<const char*>(&site), sizeof site);
  }
  write_file(case_folder / "edges.bin", numbers);
  reporter.add_file(kEdgesRole, "edges.bin");
}

void summarize_coverage(const std::filesystem::path& edges_file, const std::filesystem::path& case_folder,
                        CaseReporter& reporter) {
  const instrumented::Runtime& runtime = *find_runtime();
  const std::string numbers = read_file(edges_file);
  for (size_t offset = 0; offset + sizeof(uint32_t) <= numbers.size(); offset += sizeof(uint32_t)) {
    uint32_t site = 0;
    std::memcpy(&site, &numbers[offset], sizeof site);
    if (site < runtime.reached_edges().size()) runtime.reached_edges()[site] = true;
  }
  Tally tally;
  runtime.visit_functions([](const auto& function, void* data) { static_cast<Tally*>(data)->add(function); },
                          &tally);

  const uint64_t instrumented_percent =
      100 * tally.instrumented_bytes / std::max<uint64_t>(tally.code_bytes, 1);
  if (instrumented_percent < kWhollyInstrumentedPercent)
    reporter.identify("partial", fmt::format("only {}% of the code is instrumented", instrumented_percent));
  if (tally.lines.empty()) return;

  const uint64_t reached = std::ranges::count_if(tally.lines, [](const auto& line) { return line.second; });
  std::string unreached;
  for (const auto& [name, is_reached] : tally.functions) {
    if (!is_reached) unreached += name + '\n';
  }
  write_file(case_folder / "unreached.txt", unreached);
  reporter.add_file(kUnreachedRole, "unreached.txt");
  reporter.update_counts({{"edges", tally.lines.size()}, {"edges_reached", reached}});
  reporter.identify("coverage",
                    fmt::format("{}% of {} edges", 100 * reached / tally.lines.size(), tally.lines.size()));
}

}  // namespace heapstress

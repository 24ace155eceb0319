#include "harness/instrumented/coverage.hpp"

#include <fmt/format.h>

#include <algorithm>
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

std::vector<uint32_t> read_sites(const std::filesystem::path& file) {
  const std::string bytes = read_file(file);
  std::vector<uint32_t> sites(bytes.size() / sizeof(uint32_t));
  std::copy_n(bytes.data(), sites.size() * sizeof(uint32_t), reinterpret_cast<char*>(sites.data()));
  return sites;
}

}  // namespace

void write_sites(const std::filesystem::path& file, std::span<const uint32_t> sites) {
  write_file(file, {reinterpret_cast<const char*>(sites.data()), sites.size_bytes()});
}

void save_reached_edges(const std::filesystem::path& case_folder, CaseReporter& reporter) {
  std::vector<uint32_t> sites;
  const auto add = [&](std::span<const bool> reached, uint32_t first_number) {
    for (uint32_t site = 0; site < reached.size(); ++site) {
      if (reached[site]) sites.push_back(first_number + site);
    }
  };
  add(find_runtime()->reached_edges(), 0);
  add(find_runtime()->met_pairs(), kFirstPairNumber);
  write_sites(case_folder / "edges.bin", sites);
  reporter.add_file(kEdgesRole, "edges.bin");
}

std::vector<uint32_t> take_reached_sites(CaseResult& result) {
  const auto file = result.files.extract(kEdgesRole);
  if (!file) return {};
  std::vector<uint32_t> sites = read_sites(file.mapped());
  std::filesystem::remove(file.mapped());
  return sites;
}

void summarize_coverage(const std::filesystem::path& edges_file, const std::filesystem::path& case_folder,
                        CaseReporter& reporter) {
  const instrumented::Runtime& runtime = *find_runtime();
  for (const uint32_t site : read_sites(edges_file)) {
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

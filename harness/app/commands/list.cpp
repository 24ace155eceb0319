#include <fmt/core.h>

#include "harness/app/allocator_choice.hpp"
#include "harness/supervise/run_case.hpp"
#include "harness/worker/checker_list.hpp"
#include "stressors/catalog.hpp"
#include "stressors/malloc/catalogue.hpp"

namespace heapstress {
namespace {

void print_list_entry(std::string_view name, std::string_view summary) {
  fmt::print("  {:<26}{}\n", name, summary);
}

void print_list_words(std::string_view label, const auto& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : ", ") + word;
  if (!line.empty()) fmt::print("      {}: {}\n", label, line);
}

void list_plugin(const std::string& name, bool with_flags) {
  const AllocatorInfo info = describe_allocator(name);
  print_list_entry(info.name, info.summary);
  print_list_words("capabilities", info.capabilities);
  if (!with_flags) return;
  for (const AllocatorOption& option : info.options)
    fmt::print("      {:<46} {}\n", option.spelling, option.help);
}

void list_allocators() {
  fmt::print("Allocators ('heapstress list -a NAME' adds the flags):\n");
  for (const std::string& name : bundled_plugins()) {
    try {
      list_plugin(name, false);
    } catch (const FileError& error) {
      print_list_entry(name, fmt::format("unusable: {}", error.what()));
    }
  }
  print_list_entry("glibc", "the C library's malloc; any other malloc library goes by its path");
}

void list_workloads(std::string_view title, Catalog catalog) {
  fmt::print("\n{}:\n", title);
  for (const Stressor& stressor : all_in(catalog)) {
    print_list_entry(stressor.name, stressor.summary);
    print_list_words("needs", stressor.needs);
    for (const StressorOption& option : stressor.options) {
      fmt::print("      {:<28} {}\n", fmt::format("--{} {}", option.name, option.default_value), option.help);
    }
  }
}

void list_malloc_workloads() {
  fmt::print("\nStressors for malloc libraries ('--option deep=1' makes them denser):\n");
  for (const MallocWorkload& workload : malloc_workloads()) {
    print_list_entry(workload.name, fmt::format("{}: {}", workload.fault_kind, workload.summary));
  }
}

int run_list_command(const Arguments& arguments) {
  std::string allocator;
  OptionParser parser;
  parser.add_text("allocator,a", "NAME", allocator, "list only this allocator, with its -X flags");
  const ParsedArguments parsed = parser.parse(arguments);
  for (const Arguments& extra : {parsed.operands, parsed.allocator_flags}) {
    if (!extra.empty()) throw UsageError(fmt::format("list takes no '{}'; -a names one allocator", extra[0]));
  }

  if (allocator.empty()) {
    list_allocators();
    list_workloads("Stressors, with their options' defaults", Catalog::kStressors);
    list_malloc_workloads();
    list_workloads("Benchmarks", Catalog::kBenchmarks);
    fmt::print("\nCheckers:\n");
    for (const CheckerSummary& checker : kCheckers) print_list_entry(checker.name, checker.summary);
  } else if (const auto choice = choose_allocator(allocator, {}); choice.kind == AllocatorKind::kPlugin) {
    list_plugin(choice.name, true);
  } else {
    print_list_entry(allocator, "no plugin, so it is tested as a malloc library");
  }
  return kExitPassed;
}

const CommandRegistration kListCommand({"list", "", "List allocators, stressors and checkers", R"(
    heapstress list
    heapstress list -a ./my-collector.so)",
                                        run_list_command});

}  // namespace
}  // namespace heapstress

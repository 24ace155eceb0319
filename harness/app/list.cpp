#include <fmt/format.h>

#include "harness/app/command.hpp"
#include "harness/campaign/allocator.hpp"
#include "stressors/malloc/catalogue.hpp"

namespace heapstress {
namespace {

void print_list_entry(std::string_view name, std::string_view summary, std::string_view label = "",
                      const Arguments& words = {}) {
  fmt::print("  {:<26}{}\n", name, summary);
  if (!words.empty()) fmt::print("      {}: {}\n", label, join(words, ", "));
}

void list_allocator(const Options& options, const std::string& name, bool with_flags) {
  if (find_allocator(name).is_malloc) {
    return print_list_entry(name, name == "glibc"
                                      ? "the C library's malloc; any other malloc library goes by its path"
                                      : "no plugin, so it is tested as a malloc library");
  }
  const AllocatorInfo& info = describe_allocator(with_allocator(options.common, name));
  print_list_entry(info.name, info.summary, "capabilities",
                   {info.capabilities.begin(), info.capabilities.end()});
  if (!with_flags) return;
  for (const AllocatorOption& option : info.options)
    fmt::print("      {:<46} {}\n", option.spelling, option.help);
}

void list_workloads(std::string_view title, const std::vector<StressorInfo>& workloads) {
  fmt::print("\n{}:\n", title);
  for (const StressorInfo& stressor : workloads) {
    print_list_entry(stressor.name, stressor.summary, "needs", stressor.needs);
    for (const StressorOption& option : stressor.options) {
      fmt::print("      {:<28} {}\n", fmt::format("--{} {}", option.name, option.default_value), option.help);
    }
  }
}

int run_list_command(const Options& options) {
  if (!options.operands.empty()) {
    throw UsageError(fmt::format("list takes no '{}'; -a names one allocator", options.operands[0]));
  }
  if (!options.allocators.empty()) {
    for (const std::string& name : allocator_names(options.allocators)) list_allocator(options, name, true);
    return kExitPassed;
  }
  const Catalogue& catalogue = catalogue_with(options.common.extensions);
  fmt::print("Allocators ('heapstress list -a NAME' adds the flags):\n");
  for (const std::string& name : allocator_names({"all"})) {
    try {
      list_allocator(options, name, false);
    } catch (const FileError& error) {
      print_list_entry(name, fmt::format("unusable: {}", error.what()));
    }
  }
  list_workloads("Stressors, with their options' defaults", catalogue.stressors);
  fmt::print("\nStressors for malloc libraries ('--option deep=1' makes them denser):\n");
  for (const MallocWorkload& workload : malloc_workloads()) print_list_entry(workload.name, workload.summary);
  list_workloads("Benchmarks", catalogue.benchmarks);
  fmt::print("\nCheckers of collectors:\n");
  for (const CheckerInfo& checker : catalogue.checkers)
    print_list_entry(checker.name, checker.summary, "needs", checker.needs);
  return kExitPassed;
}

const CommandRegistration kListCommand({"list", kInList, "", "List allocators, stressors and checkers", R"(
    heapstress list
    heapstress list -a ./my-collector.so
    heapstress list --load ./my-stressors.so)",
                                        run_list_command});

}  // namespace
}  // namespace heapstress

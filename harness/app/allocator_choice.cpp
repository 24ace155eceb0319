#include "harness/app/allocator_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "harness/base/installation.hpp"
#include "harness/base/suggestion.hpp"
#include "harness/supervise/library_file.hpp"

namespace heapstress {
namespace {

const std::map<std::string, std::string, std::less<>> kCollectorsByFlag = {{"UseG1GC", "g1"},
                                                                           {"UseParallelGC", "parallel"}};
const std::map<std::string, std::string> kPackagesOfOptionalPlugins = {{"boehm", "libgc-dev"},
                                                                       {"hotspot", "default-jdk-headless"}};

// "UseG1GC" for -XX:+UseG1GC and -XX:-UseG1GC, and "" for a flag that is no switch.
std::string_view switch_name(std::string_view flag) {
  return flag.starts_with("-XX:+") || flag.starts_with("-XX:-") ? flag.substr(5) : "";
}

bool is_for_the_launcher(const std::string& flag) {
  const std::string_view name = switch_name(flag);
  return kCollectorsByFlag.contains(name) || name == "UnlockDiagnosticVMOptions" ||
         name == "UnlockExperimentalVMOptions";
}

// For each of our collectors that the flags mention, the last flag that does.
std::map<std::string, std::string> collector_flags(const Arguments& flags) {
  std::map<std::string, std::string> last;
  for (const std::string& flag : flags) {
    const auto collector = kCollectorsByFlag.find(switch_name(flag));
    if (collector != kCollectorsByFlag.end()) last[collector->second] = flag;
  }
  return last;
}

bool turns_on(const std::string& flag) { return flag.starts_with("-XX:+"); }

std::string collector_chosen_by(const Arguments& flags) {
  auto last = collector_flags(flags);
  if (turns_on(last["g1"]) && turns_on(last["parallel"])) {
    throw UsageError("-XX:+UseG1GC and -XX:+UseParallelGC contradict each other");
  }
  return turns_on(last["parallel"]) ? "parallel" : "g1";
}

void refuse_contradicting_flags(const std::string& allocator, const Arguments& flags) {
  for (const auto& [collector, flag] : collector_flags(flags)) {
    if (turns_on(flag) != (collector == allocator)) {
      throw UsageError(fmt::format("{} contradicts the allocator {}", flag, allocator));
    }
  }
}

bool looks_like_path(const std::string& allocator) {
  return allocator.find('/') != std::string::npos || allocator.ends_with(".so") ||
         allocator.find(".so.") != std::string::npos;
}

AllocatorChoice choose_library(const std::string& typed) {
  // Only "." is dropped: ".." after a symbolic link does not mean what it seems to.
  std::filesystem::path path;
  for (const auto& part : std::filesystem::absolute(typed)) {
    if (part != ".") path /= part;
  }
  return {inspect_library(path).is_plugin ? AllocatorKind::kPlugin : AllocatorKind::kMalloc, path, path};
}

AllocatorChoice choose_bundled(const std::string& name) {
  if (name == "glibc") return {AllocatorKind::kMalloc, name};
  const auto path = installation::plugin_folder() / (name + ".so");
  if (std::filesystem::exists(path)) return {AllocatorKind::kPlugin, name, path};
  if (const auto package = kPackagesOfOptionalPlugins.find(name);
      package != kPackagesOfOptionalPlugins.end()) {
    throw FileError(
        fmt::format("the {} plugin was not built; install {} and build again", name, package->second));
  }
  Arguments names = bundled_plugins();
  names.emplace_back("glibc");
  const std::string hint = suggestion(name, names);
  throw UsageError(
      fmt::format("unknown allocator '{}'{}", name,
                  hint.empty() ? "; give a name from 'heapstress list' or a library's path" : hint));
}

}  // namespace

void add_allocator_option(OptionParser& parser, std::string& allocator) {
  parser.add_text(
      "allocator,a", "NAME", allocator,
      "g1 (the default), parallel, semispace, boehm, hotspot, glibc, or the path of a plugin or a "
      "malloc library. Arguments that start with -X go to it.");
}

AllocatorChoice choose_allocator(const std::string& allocator, const Arguments& flags) {
  const std::string by_flags = collector_chosen_by(flags);
  const std::string& name = allocator.empty() ? by_flags : allocator;
  AllocatorChoice choice = looks_like_path(name) ? choose_library(name) : choose_bundled(name);
  choice.flags = flags;
  if (choice.kind == AllocatorKind::kMalloc && !flags.empty()) {
    throw UsageError(fmt::format("{}: {} is a malloc library, and takes no -X flags", flags.front(), name));
  }
  // A JVM, or someone's plugin, may itself hold several collectors to choose from.
  if (name != "hotspot" && !looks_like_path(name)) {
    refuse_contradicting_flags(name, flags);
    std::erase_if(choice.flags, is_for_the_launcher);
  }
  return choice;
}

Arguments bundled_plugins() {
  Arguments names;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(installation::plugin_folder(), no_folder)) {
    if (entry.is_regular_file() && entry.path().extension() == ".so") names.push_back(entry.path().stem());
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace heapstress

#include "suites/selftest/fault_list.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/text.hpp"

namespace heapstress {
namespace {

constexpr int kFaultListFormat = 1;

void read_fault_list(const std::filesystem::path& file, std::vector<KnownFault>& faults) {
  try {
    const auto list = nlohmann::json::parse(read_file(file));
    if (list.at("format") != kFaultListFormat) {
      throw FileError(fmt::format("{} is not in format {}", file.string(), kFaultListFormat));
    }
    for (const auto& entry : list.at("faults")) {
      const std::string name = entry.at("name");
      faults.push_back({name, entry.at("kind"), entry.at("sound"), entry.at("needs_concurrency"),
                        entry.at("summary"), file.parent_path() / (name + ".so")});
    }
  } catch (const nlohmann::json::exception& error) {
    throw FileError(fmt::format("{} is no list of faults: {}", file.string(), error.what()));
  }
}

// Collectors first, and G2 before G10.
bool has_earlier_kind(const KnownFault& first, const KnownFault& second) {
  if (first.kind[0] != second.kind[0]) return first.kind[0] > second.kind[0];
  return strverscmp(first.kind.c_str(), second.kind.c_str()) < 0;
}

bool matches(const std::string& pattern, const KnownFault& fault) {
  return fnmatch(pattern.c_str(), fault.name.c_str(), FNM_CASEFOLD) == 0 ||
         fnmatch(pattern.c_str(), fault.kind.c_str(), FNM_CASEFOLD) == 0;
}

[[noreturn]] void refuse_pattern(const std::string& pattern, const std::vector<KnownFault>& faults) {
  std::vector<std::string> names(faults.size());
  std::ranges::transform(faults, names.begin(), &KnownFault::name);
  const std::string hint = suggestion(pattern, names);
  throw UsageError(fmt::format("no fault has the name or kind '{}'{}", pattern,
                               hint.empty() ? "; 'heapstress selftest --list' shows them" : hint));
}

}  // namespace

std::vector<KnownFault> installed_faults() {
  const auto folder = installation::plugin_folder() / "faulty";
  std::vector<std::filesystem::path> files{std::filesystem::directory_iterator(folder), {}};
  std::ranges::sort(files);
  std::vector<KnownFault> faults;
  for (const auto& file : files) {
    if (file.string().ends_with(".faults.json")) read_fault_list(file, faults);
  }
  if (faults.empty()) throw FileError(fmt::format("{} lists no faulty allocators", folder.string()));
  std::ranges::stable_sort(faults, has_earlier_kind);
  return faults;
}

std::vector<KnownFault> select_faults(const std::vector<KnownFault>& faults,
                                      const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    if (std::ranges::none_of(faults, [&](const KnownFault& fault) { return matches(pattern, fault); })) {
      refuse_pattern(pattern, faults);
    }
  }
  std::vector<KnownFault> selected = faults;
  std::erase_if(selected, [&](const KnownFault& fault) {
    return !patterns.empty() && std::ranges::none_of(patterns, [&](const std::string& pattern) {
      return matches(pattern, fault);
    });
  });
  return selected;
}

}  // namespace heapstress

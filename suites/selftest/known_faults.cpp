#include "suites/selftest/known_faults.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>
#include <optional>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/text.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/supervise/process.hpp"
#include "suites/certify/certification.hpp"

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
                        entry.at("summary"), file.parent_path() / (name + ".so"),
                        entry.value("caught_by", ""), entry.value("missed", false)});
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
  const std::string hint = suggestion(pattern, names_from(faults, &KnownFault::name));
  throw UsageError(fmt::format("no fault has the name or kind '{}'{}", pattern,
                               hint.empty() ? "; 'heapstress selftest --list' shows them" : hint));
}

// These fail a case too, but they blame the workload, so they are no catch.
bool blames_allocator(const Finding& finding) {
  return finding.grade != Grade::kNote && finding.kind != "out-of-memory";
}

// The cases that passed are thousands in all, and prove nothing.
void remove_case_folders(const ResultFolder& results, const std::string& prefix, const std::string& kept_id) {
  for (const auto& entry : std::filesystem::directory_iterator(results.path() / "cases")) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name != kept_id) std::filesystem::remove_all(entry.path());
  }
}

CaseResult judge_failure(CaseResult failure, const std::string& case_name) {
  const auto finding = std::ranges::find_if(failure.findings, blames_allocator);
  if (finding == failure.findings.end()) {
    failure.verdict = Verdict::kError;
    failure.reason = fmt::format("{} failed without blaming the allocator {}", case_name, failure.reason);
  } else {
    failure.verdict = Verdict::kPassed;
    failure.reason = fmt::format("{} in {}", finding->kind, case_name);
  }
  return failure;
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

CaseResult try_to_catch(const KnownFault& fault, Campaign& campaign) {
  const uint64_t seed = campaign.options().common.seed;
  CertificationRequest request{.common = with_allocator({.seed = seed}, fault.library),
                               .fail_fast = true,
                               .case_id_prefix = fault.name + ".",
                               .first_workload = fault.caught_by};
  // These faults are the ones that the other requirements miss.
  if (find_allocator(request.common.allocator).is_instrumented) request.only_requirements = {"schedules"};
  const uint64_t start_ns = now_ns();
  std::optional<CaseResult> failure;
  uint64_t cases = 0;
  double seconds = 0;
  certify(request, campaign, [&](const CaseResult& result, Shown) {
    if (failure && failure->verdict != Verdict::kError) return;
    ++cases;
    seconds = seconds_since(start_ns);
    if (is_failure(result.verdict)) failure = result;
  });
  remove_case_folders(campaign.folder(), request.case_id_prefix, failure ? failure->id : "");

  CaseResult result{.allocator = request.common.allocator};
  if (failure) {
    result = judge_failure(*failure, failure->id.substr(request.case_id_prefix.size()));
  } else {
    result.verdict = interrupted() ? Verdict::kNotRun : Verdict::kFailed;
    result.reason = interrupted() ? "interrupted" : fmt::format("not caught in {} cases", cases);
    if (fault.needs_concurrency && usable_cores() == 1 && !interrupted()) {
      result.verdict = Verdict::kNotRun;
      result.reason = "untested: one processor did not show this race";
    }
    result.rerun = heapstress_command({"selftest", fault.name, "--seed", std::to_string(seed)});
  }
  result.id = fault.name;
  result.seed = seed;
  result.seconds = seconds;
  result.counts["certification_cases"] = cases;
  result.keywords = {fault.kind, fault.sound};
  if (fault.needs_concurrency) result.keywords.emplace_back("concurrent");
  return result;
}

}  // namespace heapstress

#include "suites/certify/assessment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "harness/model/finding_kinds.hpp"
#include "harness/model/model_json.hpp"

namespace heapstress {
namespace {

constexpr std::string_view kSituationPrefix = "situation.";

bool is_fault(const Finding& finding) { return finding.grade != Grade::kNote; }

bool claims(const Requirement& requirement, const Finding& finding) {
  const FindingKind* kind = find_finding_kind(finding.kind);
  return kind != nullptr &&
         (kind->collector_requirement == requirement.name || kind->malloc_requirement == requirement.name);
}

bool has_case(const Requirement& requirement, const std::string& id) {
  return std::ranges::count(requirement.cases, id, &CaseSpec::id) != 0;
}

void lower_status(RequirementResult& result, RequirementStatus status, const std::string& reason = "") {
  if (status <= result.status) return;
  result.status = status;
  result.reason = reason;
}

void add_work(RequirementResult& requirement, const CaseResult& result) {
  requirement.case_ids.push_back(result.id);
  requirement.seeds.push_back(result.seed);
  requirement.seconds += result.seconds;
  for (const auto& [name, count] : result.counts) {
    uint64_t& total = requirement.work[name];
    total = name.find("max") == std::string::npos ? total + count : std::max(total, count);
  }
  const std::string reason = fmt::format("{}: {}", result.id, result.reason);
  if (result.verdict == Verdict::kSkipped) {
    lower_status(requirement, RequirementStatus::kUnsupported, reason);
  } else if (result.verdict != Verdict::kPassed && std::ranges::none_of(result.findings, is_fault)) {
    lower_status(requirement, RequirementStatus::kUntested, reason);
  }
}

std::vector<std::string> unreached_situations(const std::map<std::string, CaseResult>& results) {
  Counts totals;
  for (const auto& entry : results) {
    for (const auto& [name, count] : entry.second.counts) totals[name] += count;
  }
  std::vector<std::string> names;
  for (const auto& [name, total] : totals) {
    if (total == 0 && name.starts_with(kSituationPrefix))
      names.push_back(name.substr(kSituationPrefix.size()));
  }
  return names;
}

}  // namespace

std::string missing_capability(const Requirement& requirement, const std::set<std::string>& capabilities) {
  for (const std::string& needed : requirement.capabilities) {
    if (!capabilities.contains(needed)) return needed;
  }
  return "";
}

bool Assessment::breaks_unwaived(const Finding& finding) const {
  return is_fault(finding) && !allowed_kinds_.contains(finding.kind);
}

CaseResult Assessment::add(CaseResult result, bool fold) {
  CaseResult& kept = results_[result.id] = result;
  const bool waived =
      std::ranges::any_of(result.findings, is_fault) &&
      std::ranges::none_of(result.findings, [this](auto& finding) { return breaks_unwaived(finding); });
  if (fold) {
    fold_repeats(result);
    for (Finding& finding : kept.findings) {
      if (!finding.reproducer.empty()) finding = first_sightings_.at(fault_name(finding)).second;
    }
  }
  if (waived) {
    result.reason = fmt::format("{}, but waived by --allow", name_of(result.verdict));
    result.verdict = Verdict::kPassed;
  }
  return result;
}

// All entries build on malloc, so its fault explains one of the same kind in any other.
std::string Assessment::fault_name(const Finding& finding) const {
  const std::string in_malloc = finding.kind + "-malloc";
  return first_sightings_.contains(in_malloc) ? in_malloc
                                              : std::filesystem::path(finding.reproducer).stem().string();
}

void Assessment::fold_repeats(CaseResult& result) {
  std::erase_if(result.findings, [&](const Finding& finding) {
    if (finding.reproducer.empty()) return false;
    const auto [first, is_new] = first_sightings_.try_emplace(fault_name(finding), result.id, finding);
    if (!is_new && is_fault(finding)) {
      result.reason += fmt::format("{}repeats the {} finding of {}", result.reason.empty() ? "" : "; ",
                                   finding.kind, first->second.first);
    }
    return !is_new;
  });
}

RequirementResult Assessment::assess(const Requirement& requirement, const Profile& profile) const {
  RequirementResult standing{requirement.name, requirement.description};
  if (requirement.cases.empty()) lower_status(standing, RequirementStatus::kUnsupported, "no case tests it");
  for (const CaseSpec& spec : requirement.cases) {
    const auto result = results_.find(spec.id);
    if (result != results_.end()) {
      add_work(standing, result->second);
    } else {
      lower_status(standing, RequirementStatus::kUntested, "the run ended early");
    }
  }
  for (const auto& entry : results_) {
    for (const Finding& finding : entry.second.findings) {
      const bool claimed = std::ranges::any_of(profile, [&](auto& other) { return claims(other, finding); });
      const bool belongs = claimed ? claims(requirement, finding) : has_case(requirement, entry.first);
      if (!belongs || std::ranges::count(standing.findings, finding.message, &Finding::message) != 0)
        continue;
      standing.findings.push_back(finding);
      if (is_fault(finding)) lower_status(standing, RequirementStatus::kBroken);
    }
  }
  standing.waived =
      standing.status == RequirementStatus::kBroken &&
      std::ranges::none_of(standing.findings, [this](auto& finding) { return breaks_unwaived(finding); });
  return standing;
}

void Assessment::complete(Certificate& certificate, const Profile& profile,
                          const std::set<std::string>& capabilities) const {
  for (const Requirement& requirement : profile) {
    const std::string missing = missing_capability(requirement, capabilities);
    certificate.requirements.push_back(missing.empty()
                                           ? assess(requirement, profile)
                                           : RequirementResult{requirement.name, requirement.description,
                                                               RequirementStatus::kUnsupported,
                                                               fmt::format("needs '{}'", missing)});
  }
  for (const std::string& kind : allowed_kinds_) {
    std::set<std::string> messages;
    for (const auto& entry : results_) {
      for (const Finding& finding : entry.second.findings) {
        if (finding.kind == kind) messages.insert(finding.message);
      }
    }
    certificate.waivers.push_back({kind, messages.size()});
  }
  certificate.never_reached = unreached_situations(results_);
}

}  // namespace heapstress

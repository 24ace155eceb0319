// A requirement is broken by the findings that belong to it: those of a kind that it claims, from any case,
// and those of unclaimed kinds from its own cases. Short of that, it is met only if each of its cases ran to
// its end. So a case that another requirement's fault cut short leaves it untested, whatever is waived.

#include "suites/certify/assessment.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/model/finding.hpp"
#include "harness/model/model_json.hpp"
#include "reports/history/ledger.hpp"

namespace heapstress {
namespace {

void lower_status(RequirementResult& result, RequirementStatus status, const std::string& reason = "") {
  if (status <= result.status) return;
  result.status = status;
  result.reason = reason;
}

bool covers(const Waiver& waiver, const Finding& finding, const Requirement& requirement) {
  return (waiver.kind.empty() || waiver.kind == finding.kind) &&
         (waiver.requirement.empty() || waiver.requirement == requirement.name);
}

// Of the counts with this prefix, the rest of the names of those that are zero, or of those that are not.
Arguments counted(const Counts& totals, std::string_view prefix, bool is_reached) {
  Arguments names;
  for (const auto& [name, total] : totals) {
    if (name.starts_with(prefix) && (total != 0) == is_reached) names.push_back(name.substr(prefix.size()));
  }
  return names;
}

}  // namespace

const Requirement* find_requirement(const Profile& profile, const std::string& name) {
  const auto found =
      std::ranges::find_if(profile, [wanted = lower_case(name)](const Requirement& requirement) {
        const std::string whole = lower_case(requirement.name);
        return whole == wanted || std::ranges::count(split_words(whole), wanted) != 0;
      });
  return found == profile.end() ? nullptr : &*found;
}

std::string missing_capability(const Requirement& requirement, const std::set<std::string>& capabilities) {
  for (const std::string& needed : requirement.capabilities) {
    const auto is_offered = [&](std::string_view one) { return capabilities.contains(std::string(one)); };
    if (std::ranges::none_of(split(needed, '|'), is_offered)) return needed;
  }
  return "";
}

Assessment::Assessment(Profile profile, bool is_malloc, const Arguments& waivers)
    : profile_(std::move(profile)), is_malloc_(is_malloc) {
  for (const std::string& text : std::set(waivers.begin(), waivers.end()))
    waivers_.push_back(parse_waiver(text));
}

Waiver Assessment::parse_waiver(const std::string& text) const {
  Arguments kinds, names;
  for (const FindingKind& kind : finding_kinds()) {
    if ((is_malloc_ ? kind.malloc_requirement : kind.collector_requirement) != FindingKind::kNever)
      kinds.emplace_back(kind.name);
  }
  for (const Requirement& requirement : profile_) {
    kinds.insert(kinds.end(), requirement.finding_kinds.begin(), requirement.finding_kinds.end());
    names.push_back(requirement.name);
  }
  const size_t colon = text.find(':');
  const std::string kind = text.substr(0, colon);
  const bool is_kind = std::ranges::count(kinds, kind) != 0;
  if (is_kind && colon == std::string::npos) return {.kind = kind};
  const std::string name = text.substr(colon + 1);
  const Requirement* requirement = find_requirement(profile_, name);
  if (requirement != nullptr && (is_kind || colon == std::string::npos))
    return {is_kind ? kind : "", requirement->name};
  if (is_kind)
    throw UsageError(fmt::format("--allow: '{}' is no requirement{}", name, suggestion(name, names)));
  kinds.insert(kinds.end(), names.begin(), names.end());
  throw UsageError(fmt::format("--allow: '{}' is no kind of finding for {}, and no requirement{}", kind,
                               is_malloc_ ? "a malloc library" : "a collector", suggestion(kind, kinds)));
}

const Requirement* Assessment::claimant_of(const std::string& kind) const {
  const FindingKind* known = find_finding_kind(kind);
  const auto claimant = std::ranges::find_if(profile_, [&](const Requirement& requirement) {
    if (known == nullptr) return std::ranges::count(requirement.finding_kinds, kind) != 0;
    return requirement.name == (is_malloc_ ? known->malloc_requirement : known->collector_requirement);
  });
  return claimant == profile_.end() ? nullptr : &*claimant;
}

bool Assessment::belongs(const Finding& finding, const std::string& case_id,
                         const Requirement& requirement) const {
  const Requirement* claimant = claimant_of(finding.kind);
  return claimant != nullptr ? claimant == &requirement
                             : std::ranges::count(requirement.cases, case_id, &CaseSpec::id) != 0;
}

bool Assessment::is_waived(const Finding& finding, const Requirement& requirement) const {
  return std::ranges::any_of(waivers_,
                             [&](const Waiver& waiver) { return covers(waiver, finding, requirement); });
}

bool Assessment::is_waived(const CaseResult& result) const {
  for (const Finding& finding : result.findings) {
    for (const Requirement& requirement : profile_) {
      if (is_fault(finding) && belongs(finding, result.id, requirement) && !is_waived(finding, requirement))
        return false;
    }
  }
  return deciding_finding(result) != nullptr;
}

Arguments Assessment::waived_kinds() const {
  Arguments kinds;
  const auto add_if_waived = [&](const std::string& kind) {
    static const Requirement kAny;
    const Requirement* claimant = claimant_of(kind);
    if (is_waived({.kind = kind}, claimant != nullptr ? *claimant : kAny)) kinds.push_back(kind);
  };
  for (const FindingKind& kind : finding_kinds()) add_if_waived(std::string(kind.name));
  for (const Requirement& requirement : profile_)
    std::ranges::for_each(requirement.finding_kinds, add_if_waived);
  return kinds;
}

// The malloc worker says when a fault ended its workload; a fault with no program of its own ended the
// worker. A collector's case ends at its first fault, unless a checker found it and its kind is waived.
bool Assessment::ran_to_its_end(const CaseResult& result) const {
  if (is_malloc_ && result.counts.contains("cut_short")) return false;
  const auto ends_it = [&](const Finding& finding) {
    return is_fault(finding) &&
           (!is_malloc_ || finding.reproducer.empty() || finding.reproducer.ends_with(".replay"));
  };
  return std::cmp_less_equal(std::ranges::count_if(result.findings, ends_it),
                             count_in(result.counts, "tolerated_findings"));
}

Shown Assessment::add(CaseResult& result) {
  CaseResult& kept = results_[result.id] = result;
  const bool is_whole = ran_to_its_end(result);
  const bool waived = is_waived(result);
  const size_t known_faults = first_sightings_.size();
  fold_repeats(result);
  const bool only_repeats = deciding_finding(kept) != nullptr && first_sightings_.size() == known_faults;
  if (is_malloc_) {
    for (Finding& finding : kept.findings) {
      if (!finding.reproducer.empty()) finding = first_sightings_.at(fault_name(finding)).second;
    }
  }
  if (waived) result.reason = fmt::format("{}, but waived by --allow", name_of(result.verdict));
  // One bug is one failure, where it did not keep this case from its own work.
  if (waived || (only_repeats && is_whole)) result.verdict = Verdict::kPassed;
  return only_repeats ? Shown::kBriefly : Shown::kWhole;
}

// A malloc library's fault is known by the name of its reproducer. All entries build on malloc, so its fault
// explains one of the same kind in any other.
std::string Assessment::fault_name(const Finding& finding) const {
  if (!is_malloc_) return signature_of(finding, "", "");
  const std::string in_malloc = finding.kind + "-malloc";
  return first_sightings_.contains(in_malloc) ? in_malloc
                                              : std::filesystem::path(finding.reproducer).stem().string();
}

// A collector's repeats stay in the result, as each has a replay file of its own.
void Assessment::fold_repeats(CaseResult& result) {
  std::set<std::string> repeats;
  std::erase_if(result.findings, [&](const Finding& finding) {
    if (finding.reproducer.empty()) return false;
    const auto [first, is_new] = first_sightings_.try_emplace(fault_name(finding), result.id, finding);
    if (is_fault(finding) && first->second.first != result.id) {
      repeats.insert(fmt::format("repeats the {} finding of {}", finding.kind, first->second.first));
    }
    return is_malloc_ && !is_new;
  });
  if (!repeats.empty()) result.reason = join({repeats.begin(), repeats.end()}, "; ");
}

RequirementResult Assessment::assess(const Requirement& requirement, const std::string& why_not_run) const {
  using enum RequirementStatus;
  RequirementResult standing{requirement.name, requirement.description};
  if (requirement.cases.empty()) lower_status(standing, kUnsupported, "no case tests it");
  for (const CaseSpec& spec : requirement.cases) {
    const auto found = results_.find(spec.id);
    if (found == results_.end()) {
      lower_status(standing, kUntested, why_not_run);
      continue;
    }
    const CaseResult& result = found->second;
    standing.case_ids.push_back(result.id);
    standing.seeds.push_back(result.seed);
    standing.seconds += result.seconds;
    add_counts(standing.work, result.counts);
    if (const Finding* fault = deciding_finding(result)) {
      if (!ran_to_its_end(result))
        lower_status(standing, kUntested, fmt::format("{} ended early, at {}", result.id, fault->kind));
    } else if (result.verdict != Verdict::kPassed) {
      lower_status(standing, result.verdict == Verdict::kSkipped ? kUnsupported : kUntested,
                   fmt::format("{}: {}", result.id, result.reason));
    }
  }

  const RequirementResult apart_from_findings = standing;
  bool is_all_waived = true, has_own_ending = false;
  for (const auto& [id, result] : results_) {
    for (const Finding& finding : result.findings) {
      if (!belongs(finding, id, requirement) ||
          std::ranges::count(standing.findings, finding.message, &Finding::message) != 0)
        continue;
      standing.findings.push_back(finding);
      if (!is_fault(finding)) continue;
      lower_status(standing, kBroken);
      is_all_waived = is_all_waived && is_waived(finding, requirement);
      has_own_ending = has_own_ending || !ran_to_its_end(result);
    }
  }
  standing.waived = standing.status == kBroken && is_all_waived;
  // A waiver covers what was found, and not what was never looked at.
  if (standing.waived && !has_own_ending && apart_from_findings.status == kUntested) {
    standing.status = kUntested;
    standing.reason = apart_from_findings.reason;
  }
  return standing;
}

void Assessment::complete(Certificate& certificate, const std::set<std::string>& capabilities,
                          const std::string& why_not_run) const {
  std::vector<std::set<std::string>> covered(waivers_.size());
  for (const Requirement& requirement : profile_) {
    RequirementResult standing = assess(requirement, why_not_run);
    // A finding breaks it even so, and must not vanish with it.
    if (const std::string missing = missing_capability(requirement, capabilities);
        !missing.empty() && standing.status != RequirementStatus::kBroken) {
      standing = {requirement.name, requirement.description, RequirementStatus::kUnsupported,
                  fmt::format("needs '{}'", missing)};
    }
    for (size_t index = 0; index < waivers_.size(); ++index) {
      for (const Finding& finding : standing.findings) {
        if (covers(waivers_[index], finding, requirement)) covered[index].insert(finding.message);
      }
    }
    certificate.requirements.push_back(std::move(standing));
  }
  certificate.waivers = waivers_;
  for (size_t index = 0; index < waivers_.size(); ++index)
    certificate.waivers[index].findings = covered[index].size();

  Counts totals;
  for (const auto& [id, result] : results_) {
    add_counts(totals, result.counts);
    certificate.identity.insert(result.identity.begin(), result.identity.end());
    for (const auto& [name, value] : result.environment) {
      if (value != kRubbishInMalloc) certificate.environment.emplace(name, value);
    }
  }
  certificate.never_reached = counted(totals, "situation.", false);
  certificate.combinations_reached = counted(totals, "combination.", true);
  certificate.combinations_not_reached = counted(totals, "combination.", false);
  certificate.largest_size_served_bytes = count_in(totals, "max_size_served_bytes");
  certificate.largest_alignment_served_bytes = count_in(totals, "max_alignment_served_bytes");
}

}  // namespace heapstress

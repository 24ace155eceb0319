#include "suites/certify/certification.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "harness/base/files.hpp"
#include "harness/base/random.hpp"
#include "harness/base/text.hpp"
#include "harness/base/units.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/instrumented/coverage.hpp"
#include "harness/instrumented/schedule_choice.hpp"
#include "harness/model/finding.hpp"
#include "harness/supervise/library_file.hpp"
#include "reports/certificate.hpp"
#include "suites/certify/assessment.hpp"
#include "suites/certify/profile.hpp"

namespace heapstress {
namespace {

// Writes the edges that any case has reached into `folder`, for the case that works out the coverage.
CaseSpec summarizing_case(const std::set<uint32_t>& edges, const std::filesystem::path& folder) {
  const std::filesystem::path file = absolute(folder / "cases" / "edges.bin");
  write_sites(file, std::vector(edges.begin(), edges.end()));
  return {.id = "coverage", .kind = CaseKind::kDescribe, .workload = file};
}

void add_coverage(const CaseResult& summary, Certificate& certificate) {
  certificate.identity.insert(summary.identity.begin(), summary.identity.end());
  const auto file = summary.files.find(kUnreachedRole);
  if (file == summary.files.end()) return;
  const std::string names = read_file(file->second);
  for (const std::string_view name : split(names, '\n')) {
    if (!name.empty()) certificate.unreached_functions.emplace_back(name);
  }
}

constexpr unsigned kUsualJobs = 2;
constexpr double kLoadTimeoutSeconds = 20;
// An allocator that has hung, or eaten memory, may do so in every case. The later ones stop it sooner.
constexpr double kRepeatStallSeconds = 2;
constexpr const char* kRepeatMallocStall = "500ms";
constexpr uint64_t kRepeatResidentBytes = 640 * kMiB;
constexpr std::string_view kOwnedEntryPrefix = "owns.";

std::string sha256_of(const std::string& path) {
  const std::string contents = read_file(path);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(contents.data()), contents.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

Certificate blank_certificate(const CertificationRequest& request, const RunResult& run) {
  const Allocator& allocator = find_allocator(request.common.allocator);
  return {.allocator = allocator.name,
          .kind = allocator.is_malloc ? "malloc" : "collector",
          .path = allocator.path,
          .sha256 = sha256_of(allocator.path),
          .build_id = inspect_library(allocator.path).build_id,
          .flags = request.common.flags,
          .extensions = request.common.extensions,
          .harness_version = run.version,
          .host = run.host,
          .started = run.started,
          .profile = request.depth == ProfileDepth::kQuick ? "quick" : "full",
          .seed = request.common.seed,
          .is_partial = !request.only_requirements.empty()};
}

// An outside stressor joins a requirement, or brings its own. An outside checker watches every case, and its
// requirement takes the first one's as evidence that it did.
void add_extensions(const CertificationRequest& request, const std::set<std::string>& capabilities,
                    Profile& profile) {
  constexpr uint64_t kRunsInFull = 18;
  const Catalogue& catalogue = catalogue_with(request.common.extensions);
  for (const StressorInfo& stressor : catalogue.stressors) {
    if (stressor.library.empty()) continue;
    const StressorRequirement& part = stressor.requirement;
    const std::string& name = part.name.empty() ? stressor.name : part.name;
    auto requirement = std::ranges::find(profile, name, &Requirement::name);
    if (requirement == profile.end()) {
      requirement = profile.insert(
          requirement,
          {name, part.description.empty() ? stressor.summary : part.description, stressor.needs});
    } else if (!missing_capability({.capabilities = stressor.needs}, capabilities).empty()) {
      continue;
    }
    for (uint64_t run = 0; run < (request.depth == ProfileDepth::kFull ? kRunsInFull : 1); ++run) {
      requirement->cases.push_back(
          {.id = run == 0 ? stressor.name : fmt::format("{}-{}", stressor.name, run + 1),
           .workload = stressor.name,
           .seed = derive_seed(~request.common.seed, run),
           .iterations = part.iterations,
           .modes = {.until_proved = part.iterations != 0}});
    }
  }
  for (const CheckerInfo& checker : catalogue.checkers) {
    if (checker.library.empty()) continue;
    profile.push_back({checker.name,
                       checker.summary,
                       checker.needs,
                       {profile.front().cases.front()},
                       checker.finding_kinds});
  }
}

// The requirements that --only names, or all.
Profile chosen_from(const Profile& profile, const Arguments& names) {
  Profile chosen = names.empty() ? profile : Profile();
  for (const std::string& name : names) {
    const Requirement* requirement = find_requirement(profile, name);
    if (requirement == nullptr) {
      const Arguments known = names_from(profile, &Requirement::name);
      throw UsageError(fmt::format("--only: '{}' is no requirement; those are {}", name, join(known, ", ")));
    }
    chosen.push_back(*requirement);
  }
  return chosen;
}

// The first case of every requirement, then the second, and so on.
std::vector<CaseSpec> in_rounds(const Profile& profile, const std::set<std::string>& capabilities) {
  size_t rounds = 0;
  for (const Requirement& requirement : profile) rounds = std::max(rounds, requirement.cases.size());
  std::vector<CaseSpec> specs;
  std::set<std::string> ids;
  for (size_t round = 0; round < rounds; ++round) {
    for (const Requirement& requirement : profile) {
      if (round >= requirement.cases.size() || !missing_capability(requirement, capabilities).empty())
        continue;
      if (ids.insert(requirement.cases[round].id).second) specs.push_back(requirement.cases[round]);
    }
  }
  return specs;
}

class Certifier {
 public:
  Certifier(const CertificationRequest& request, Campaign& campaign, const CaseHandler& on_case)
      : request_(request),
        campaign_(campaign),
        on_case_(on_case),
        certificate_(blank_certificate(request, campaign.result())) {}

  Certificate certify_malloc() {
    if (is_instrumented_) certificate_.identity[kInstrumentedPart] = "threads delayed at random";
    const Profile profile = malloc_profile(request_.depth, request_.common.seed, is_instrumented_);
    assessment_.emplace(profile, true, request_.waivers);
    std::vector<CaseSpec> specs = in_rounds(chosen_from(profile, request_.only_requirements), {});
    // The first case runs alone: a library that cannot get through one call would only fail all others alike.
    const CaseSpec& first = profile.front().cases.front();
    std::erase_if(specs, [&](const CaseSpec& spec) { return spec.id == first.id; });
    const CaseResult result = run_one(first, /*may_throw=*/true);
    record(first, result);
    for (const auto& [name, count] : result.counts) {
      if (name.starts_with(kOwnedEntryPrefix))
        certificate_.capabilities.push_back(name.substr(kOwnedEntryPrefix.size()));
    }
    if (count_in(result.counts, "frees") > 0) run_all(specs);
    return completed({});
  }

  Certificate certify_collector() {
    const CaseSpec load{.id = "load",
                        .kind = CaseKind::kDescribe,
                        .seed = request_.common.seed,
                        .timeout_seconds = kLoadTimeoutSeconds};
    if (const CaseResult loaded = run_one(load, /*may_throw=*/true); loaded.verdict != Verdict::kPassed) {
      // The waivers may name requirements of a profile that there now is none of.
      Arguments kinds = request_.waivers;
      std::erase_if(kinds, [](const std::string& kind) { return find_finding_kind(kind) == nullptr; });
      assessment_.emplace(Profile{{"load", "The plugin can be loaded and describes itself", {}, {load}}},
                          false, kinds);
      record(load, loaded);
      return completed({});
    }
    const AllocatorInfo& info = describe_allocator(request_.common);
    certificate_.capabilities.assign(info.capabilities.begin(), info.capabilities.end());
    Profile profile = collector_profile(info, request_.depth, request_.common.seed, request_.common.flags);
    if (is_instrumented_) profile = for_instrumented_build(profile, request_.depth, request_.common.seed);
    if (!request_.common.extensions.empty()) add_extensions(request_, info.capabilities, profile);
    if (info.capabilities.contains("jdk"))
      std::ranges::move(jvm_profile(request_.depth, request_.common.seed), std::back_inserter(profile));
    waived_kinds_ = assessment_.emplace(profile, false, request_.waivers).waived_kinds();
    std::vector<CaseSpec> specs =
        in_rounds(chosen_from(profile, request_.only_requirements), info.capabilities);
    // Whoever instruments a build is looking for races.
    std::stable_partition(specs.begin(), specs.end(),
                          [](const CaseSpec& spec) { return spec.id.starts_with(kScheduleCasePrefix); });
    run_all(specs);
    if (is_instrumented_ && !stopped_ && !campaign_.is_stopping())
      add_coverage(run_one(summarizing_case(edges_, campaign_.folder().path())), certificate_);
    return completed(info.capabilities);
  }

 private:
  CaseResult run_one(CaseSpec spec, bool may_throw = false) {
    const CaseSpec& common = request_.common;
    spec.id = request_.case_id_prefix + spec.id;
    spec.allocator = common.allocator;
    spec.flags.insert(spec.flags.end(), common.flags.begin(), common.flags.end());
    spec.options.insert(common.options.begin(), common.options.end());
    for (const auto& [name, value] : common.environment) spec.environment[name] = value;
    spec.extensions = common.extensions;
    spec.tolerated_kinds = waived_kinds_;
    if (common.timeout_seconds > 0) spec.timeout_seconds = spec.seconds + common.timeout_seconds;
    if (common.max_resident_bytes > 0) spec.max_resident_bytes = common.max_resident_bytes;
    if (has_run_away_ && spec.max_resident_bytes == 0) spec.max_resident_bytes = kRepeatResidentBytes;
    const bool is_hurried = has_hung_ && spec.kind != CaseKind::kMalloc;
    if (has_hung_ && !is_hurried) spec.options["stall"] = kRepeatMallocStall;
    if (is_hurried) spec.stall_seconds = kRepeatStallSeconds;

    // What the allocator refuses of a case, but not of the user's own flags, is the profile's shortfall.
    CaseResult result = campaign_.run_case(
        spec, {.cancelled = &stopped_,
               .refusal_verdict = may_throw ? std::nullopt : std::optional(Verdict::kNotRun),
               .refusal_baseline = &common});
    if (is_hurried && result.verdict == Verdict::kTimedOut && result.findings.size() == 1) {
      result.verdict = Verdict::kNotRun;
      result.reason = fmt::format("it stalled for {:g} s after another case had hung", kRepeatStallSeconds);
      result.findings.clear();
    }
    return result;
  }

  void compare_with_same_seed(CaseResult& result) {
    Counts& earlier = counts_by_seed_.try_emplace(result.seed, result.counts).first->second;
    for (const char* name : {"operations", "young", "mixed", "full", "marking_cycles"}) {
      if (earlier[name] == result.counts[name]) continue;
      result.verdict = Verdict::kFailed;
      result.findings.push_back(
          {.kind = "not-deterministic",
           .message =
               fmt::format("The plugin offers stepping, but '{}' was {} in one deterministic run, and {} "
                           "in another with the same seed.",
                           name, earlier[name], result.counts[name])});
      return;
    }
  }

  void record(const CaseSpec& spec, CaseResult result) {
    const std::lock_guard lock(mutex_);
    if (stopped_ && result.verdict == Verdict::kNotRun) return;
    result.id = spec.id;
    for (const uint32_t site : take_reached_sites(result)) edges_.insert(site);
    if (spec.modes.deterministic && result.verdict == Verdict::kPassed) compare_with_same_seed(result);
    if (result.counts.contains("stopped_for_stall")) has_hung_ = true;
    if (result.counts.contains("stopped_for_memory")) has_run_away_ = true;
    const Shown shown = assessment_->add(result);
    if (result.verdict == Verdict::kTimedOut && spec.kind != CaseKind::kMalloc) has_hung_ = true;
    if (request_.fail_fast && is_failure(result.verdict) && result.verdict != Verdict::kError)
      stopped_ = true;
    result.id = request_.case_id_prefix + spec.id;
    on_case_(result, shown);
  }

  void run_all(std::vector<CaseSpec> specs) {
    std::stable_partition(specs.begin(), specs.end(),
                          [&](const CaseSpec& spec) { return spec.workload == request_.first_workload; });
    std::vector<Job> jobs(specs.size());
    std::ranges::transform(specs, jobs.begin(), [this](const CaseSpec& spec) {
      return Job{{memory_needed_bytes(request_.common.flags)}, [this, &spec] {
                   if (!stopped_ && !campaign_.is_stopping()) record(spec, run_one(spec));
                 }};
    });
    run_jobs(std::move(jobs), campaign_.capacity(std::min(kUsualJobs, usable_cores())));
  }

  Certificate completed(const std::set<std::string>& capabilities) {
    const bool is_by_choice = certificate_.is_partial && !stopped_ && !campaign_.is_stopping();
    assessment_->complete(certificate_, capabilities,
                          is_by_choice ? "left out by --only" : "the run ended early");
    for (RequirementResult& requirement : certificate_.requirements) {
      for (Finding& finding : requirement.findings) {
        finding.reproducer =
            std::filesystem::path(finding.reproducer).lexically_relative(campaign_.folder().path());
      }
    }
    return certificate_;
  }

  const CertificationRequest& request_;
  Campaign& campaign_;
  const CaseHandler& on_case_;
  const bool is_instrumented_ = find_allocator(request_.common.allocator).is_instrumented;
  Arguments waived_kinds_;

  std::mutex mutex_;  // guards these three, and the calls of on_case_
  std::optional<Assessment> assessment_;
  std::map<uint64_t, Counts> counts_by_seed_;  // of deterministic cases
  std::set<uint32_t> edges_;

  Certificate certificate_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> has_hung_ = false;
  std::atomic<bool> has_run_away_ = false;
};

}  // namespace

Certificate certify(const CertificationRequest& request, Campaign& campaign, const CaseHandler& on_case) {
  Certifier certifier(request, campaign, on_case);
  if (find_allocator(request.common.allocator).is_malloc) return certifier.certify_malloc();
  if (!request.common.options.empty()) {
    throw UsageError(
        fmt::format("--symbol-prefix is for malloc libraries, and {} is a plugin", request.common.allocator));
  }
  return certifier.certify_collector();
}

}  // namespace heapstress

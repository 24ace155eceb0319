#include "suites/certify/certification.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "harness/base/clock.hpp"
#include "harness/base/files.hpp"
#include "harness/base/units.hpp"
#include "harness/model/finding_kinds.hpp"
#include "harness/supervise/interrupt.hpp"
#include "harness/supervise/library_file.hpp"
#include "suites/certify/assessment.hpp"

namespace heapstress {
namespace {

constexpr double kLoadTimeoutSeconds = 20;
// A malloc library that has hung, or eaten memory, may do so in every case. The later ones stop it sooner.
constexpr const char* kRepeatStall = "500ms";
constexpr uint64_t kRepeatResidentBytes = 640 * kMiB;
constexpr std::string_view kOwnedEntryPrefix = "owns.";

std::string path_of_glibc() {
  link_map* library = nullptr;
  dlinfo(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_LINKMAP, &library);
  return library->l_name;
}

std::string sha256_of(const std::string& path) {
  const std::string contents = read_file(path);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(contents.data()), contents.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

Certificate blank_certificate(const CertificationRequest& request, const RunResult& run) {
  const AllocatorChoice& allocator = request.allocator;
  const std::string path = allocator.path.empty() ? path_of_glibc() : allocator.path;
  return {.allocator = allocator.name,
          .kind = allocator.kind == AllocatorKind::kMalloc ? "malloc" : "collector",
          .path = path,
          .sha256 = sha256_of(path),
          .build_id = inspect_library(path).build_id,
          .flags = allocator.flags,
          .harness_version = run.version,
          .host = run.host,
          .started = run.started,
          .profile = request.depth == ProfileDepth::kQuick ? "quick" : "full",
          .seed = request.seed};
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
  Certifier(const CertificationRequest& request, ResultFolder& results, const CaseHandler& on_case)
      : request_(request),
        results_(results),
        on_case_(on_case),
        assessment_(request.allowed_kinds),
        certificate_(blank_certificate(request, results.result())) {}

  Certificate certify_malloc() {
    for (const std::string& kind : request_.allowed_kinds) {
      if (find_finding_kind(kind) == nullptr)
        throw UsageError(fmt::format("--allow: '{}' is no kind of finding", kind));
    }
    const Profile profile = malloc_profile(request_.depth, request_.seed);
    std::vector<CaseSpec> specs = in_rounds(profile, {});
    // The first case runs alone: a library that cannot get through one call would only fail all others alike.
    CaseResult first = run_one(specs.front());
    record(specs.front(), first);
    for (const auto& count : first.counts) {
      if (count.first.starts_with(kOwnedEntryPrefix))
        certificate_.capabilities.push_back(count.first.substr(kOwnedEntryPrefix.size()));
    }
    if (first.counts["frees"] > 0) run_all({specs.begin() + 1, specs.end()});
    return completed(profile, {});
  }

  Certificate certify_collector() {
    const CaseSpec load{.id = "load",
                        .kind = CaseKind::kDescribe,
                        .seed = request_.seed,
                        .timeout_seconds = kLoadTimeoutSeconds};
    if (const CaseResult loaded = run_one(load); loaded.verdict != Verdict::kPassed) {
      record(load, loaded);
      return completed({{"load", "The plugin can be loaded and describes itself", {}, {load}}}, {});
    }
    const AllocatorInfo info = describe_allocator(request_.allocator.name);
    certificate_.capabilities.assign(info.capabilities.begin(), info.capabilities.end());
    const Profile profile = collector_profile(info, request_.depth, request_.seed, request_.allocator.flags);
    run_all(in_rounds(profile, info.capabilities));
    return completed(profile, info.capabilities);
  }

 private:
  struct CutShort : std::exception {};

  CaseResult run_one(CaseSpec spec) {
    const std::string id = spec.id;
    spec.id = request_.case_id_prefix + id;
    spec.allocator = request_.allocator.name;
    spec.flags.insert(spec.flags.end(), request_.allocator.flags.begin(), request_.allocator.flags.end());
    if (!request_.symbol_prefix.empty()) spec.options["symbol-prefix"] = request_.symbol_prefix;
    if (request_.timeout_seconds > 0) spec.timeout_seconds = spec.seconds + request_.timeout_seconds;
    if (request_.max_resident_bytes > 0) spec.max_resident_bytes = request_.max_resident_bytes;
    if (has_stalled_) spec.options["stall"] = kRepeatStall;
    if (has_run_away_ && spec.max_resident_bytes == 0) spec.max_resident_bytes = kRepeatResidentBytes;
    const auto show = [&, start_ns = now_ns()](const Counts& counts) {
      if (stopped_) throw CutShort();  // unwinding ends the worker
      results_.show_progress(spec.id, seconds_since(start_ns), counts);
    };
    return results_.run(spec, {.on_progress = show});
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
    result.id = spec.id;
    if (spec.modes.deterministic && result.verdict == Verdict::kPassed) compare_with_same_seed(result);
    if (result.counts.contains("stopped_for_stall")) has_stalled_ = true;
    if (result.counts.contains("stopped_for_memory")) has_run_away_ = true;
    CaseResult shown = assessment_.add(std::move(result), spec.kind == CaseKind::kMalloc);
    shown.id = request_.case_id_prefix + spec.id;
    if (request_.stop_at_first_failure && is_failure(shown.verdict) && shown.verdict != Verdict::kError)
      stopped_ = true;
    on_case_(shown);
  }

  void run_all(const std::vector<CaseSpec>& specs) {
    std::atomic<size_t> next = 0;
    std::exception_ptr first_error;
    const auto work = [&] {
      try {
        for (size_t index = next++; index < specs.size() && !stopped_ && !interrupted(); index = next++) {
          record(specs[index], run_one(specs[index]));
        }
      } catch (...) {
        // Only the exception that stops the run counts; the others are its effects.
        if (!stopped_.exchange(true)) first_error = std::current_exception();
      }
    };
    std::vector<std::jthread> threads;
    for (uint64_t job = 0; job < request_.jobs; ++job) threads.emplace_back(work);
    threads.clear();
    if (first_error) std::rethrow_exception(first_error);
  }

  Certificate completed(const Profile& profile, const std::set<std::string>& capabilities) {
    assessment_.complete(certificate_, profile, capabilities);
    for (RequirementResult& requirement : certificate_.requirements) {
      for (Finding& finding : requirement.findings) {
        finding.reproducer = std::filesystem::path(finding.reproducer).lexically_relative(results_.path());
      }
    }
    return certificate_;
  }

  const CertificationRequest& request_;
  ResultFolder& results_;
  const CaseHandler& on_case_;
  std::mutex mutex_;  // guards assessment_ and the calls of on_case_
  Assessment assessment_;
  std::map<uint64_t, Counts> counts_by_seed_;  // of deterministic cases; guarded too
  Certificate certificate_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> has_stalled_ = false;
  std::atomic<bool> has_run_away_ = false;
};

}  // namespace

Certificate certify(const CertificationRequest& request, ResultFolder& results, const CaseHandler& on_case) {
  Certifier certifier(request, results, on_case);
  if (request.allocator.kind == AllocatorKind::kMalloc) return certifier.certify_malloc();
  if (!request.symbol_prefix.empty()) {
    throw UsageError(
        fmt::format("--symbol-prefix is for malloc libraries, and {} is a plugin", request.allocator.name));
  }
  return certifier.certify_collector();
}

}  // namespace heapstress

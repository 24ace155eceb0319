// The commands that take a few lines each: most only hand their options to a source of cases.

#include "harness/app/commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "checkers/recording/recording_check.hpp"
#include "harness/base/files.hpp"
#include "harness/base/units.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/model/model_json.hpp"
#include "stressors/malloc/catalogue.hpp"
#include "suites/certify/certification.hpp"
#include "suites/runner/test_runner.hpp"
#include "suites/selftest/known_faults.hpp"

namespace heapstress {
namespace {

void list_faults(const std::vector<KnownFault>& faults) {
  for (const KnownFault& fault : faults) {
    fmt::print("{:<4} {:<38} {}: {}{}{}\n", fault.kind, fault.name, fault.sound, fault.summary,
               fault.needs_concurrency ? " (concurrent)" : "", fault.is_missed ? " (missed)" : "");
  }
}

std::string selftest_summary(const std::vector<CaseResult>& cases) {
  std::vector<double> seconds;
  for (const CaseResult& result : cases) {
    if (result.verdict == Verdict::kPassed) seconds.push_back(result.seconds);
  }
  std::string summary = fmt::format("Caught {} of {} faults", seconds.size(), cases.size());
  if (seconds.empty()) return summary;
  std::ranges::sort(seconds);
  const double median = (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
  return summary + fmt::format("; median {:.2f} s, slowest {:.2f} s", median, seconds.back());
}

CaseSpec benchmark_case(const Options& options) {
  if (options.operands.size() != 1)
    throw UsageError("name one workload: eden, trees, remset, lru or humongous");
  const StressorInfo& workload =
      find_workload(catalogue_with({}).benchmarks, "benchmark", options.operands[0]);
  CaseSpec spec = options.common;
  spec.kind = CaseKind::kBenchmark;
  spec.id = spec.workload = workload.name;
  spec.seed = 0;
  spec.threads = std::max(spec.threads, 1U);
  if (spec.threads > 8 || !std::has_single_bit(spec.threads))
    throw UsageError("--threads: a benchmark takes 1, 2, 4 or 8");
  spec.checked = spec.modes.check_every_collection = options.verify;
  if (options.steps != 0) spec.options["steps"] = std::to_string(options.steps);
  if (options.scale != 1) {
    spec.options["scale"] = std::to_string(options.scale);
    spec.flags.insert(spec.flags.begin(), fmt::format("-Xmx{}m", options.scale * workload.heap_bytes / kMiB));
  }
  const std::string allocator = sole_allocator(options.allocators);
  if (!allocator.empty() && find_allocator(allocator).is_malloc) {
    throw UsageError(fmt::format("a benchmark needs a collector, and {} is a malloc library", allocator));
  }
  return with_allocator(spec, allocator);
}

std::string bench_line(const CaseSpec& spec, const Counts& counts) {
  return json_text(
      {{"workload", spec.workload},
       {"threads", spec.threads},
       {"seconds", static_cast<double>(counts.at("timed_ns")) / 1e9},
       {"allocations", counts.at("timed_allocations")},
       {"checksum", fmt::format("{:08x}{:08x}", counts.at("checksum_high"), counts.at("checksum_low"))},
       {"collections", counts.at("timed_collections")}});
}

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
  const CaseSpec spec = with_allocator(options.common, name);
  const AllocatorInfo& info = describe_allocator(spec);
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

}  // namespace

int run_stress_command(const Options& options) {
  const std::vector<CaseSpec> specs = stress_cases(options);
  Campaign campaign(options, standard_reports());
  campaign.print(fmt::format("Seed {}\n", options.common.seed));
  std::vector<Job> jobs(specs.size());
  std::ranges::transform(specs, jobs.begin(), [&](const CaseSpec& spec) {
    // A collector's log goes to standard output, as a JVM's does.
    return Job{{memory_needed_bytes(spec.flags)}, [&] {
                 if (!campaign.is_stopping()) campaign.add(campaign.run_case(spec, {.shows_output = true}));
               }};
  });
  run_jobs(std::move(jobs), campaign.capacity(1));
  return campaign.finish();
}

int run_certify_command(const Options& options) {
  Arguments named = options.allocators;
  named.insert(named.end(), options.operands.begin(), options.operands.end());
  if (named.size() != 1 || named[0].empty()) {
    throw UsageError("name one allocator: a name from 'heapstress list', or the path of a library");
  }
  const CertificationRequest request{
      .common = with_allocator(options.common, sole_allocator(named)),
      .depth = options.profile == "full" ? ProfileDepth::kFull : ProfileDepth::kQuick,
      .waivers = options.waivers,
      .only_requirements = options.only_requirements,
      .fail_fast = options.fail_fast};
  Campaign campaign(options, standard_reports());
  campaign.print(fmt::format("Seed {}\n", options.common.seed));
  const Certificate certificate =
      certify(request, campaign, [&](const CaseResult& result, Shown shown) { campaign.add(result, shown); });
  // No case need have failed, as when a crash at load is waived. Every report must still say "not certified".
  if (verdict_of(certificate) == Verdict::kNotRun) {
    campaign.add({.id = "certificate",
                  .allocator = certificate.allocator,
                  .seed = certificate.seed,
                  .reason = why_not_certified(certificate)},
                 Shown::kNot);
  }
  write_file(campaign.folder().path() / "certificate.json", certificate_json(certificate));
  campaign.print(certificate_table(certificate));
  return campaign.finish();
}

int run_selftest_command(const Options& options) {
  const std::vector<KnownFault> faults = select_faults(installed_faults(), options.operands);
  if (options.list_only) {
    list_faults(faults);
    return kExitPassed;
  }

  Campaign campaign(options, standard_reports());
  campaign.print(fmt::format("Seed {}\n", options.common.seed));
  for (const KnownFault& fault : faults) {
    if (campaign.is_stopping()) break;
    if (fault.is_missed && options.operands.empty()) {
      campaign.print(
          fmt::format("missed    {:<4} {:<38} known, and run only by name\n", fault.kind, fault.name));
      continue;
    }
    const CaseResult result = try_to_catch(fault, campaign);
    const bool is_caught = result.verdict == Verdict::kPassed;
    if (is_caught) {
      campaign.print(fmt::format("caught    {:<4} {:<38} {:5.2f} s  {}\n", fault.kind, fault.name,
                                 result.seconds, result.reason));
    }
    campaign.add(result, is_caught ? Shown::kNot : Shown::kWhole);
  }
  return campaign.finish(selftest_summary(campaign.result().cases));
}

int run_bench_command(const Options& options) {
  const CaseSpec spec = benchmark_case(options);
  Campaign campaign(options, standard_reports());
  CaseResult result = campaign.run_case(spec, {.shows_output = true});
  result.rerun = campaign.result().command_line;
  campaign.add(result);
  const int exit_code = campaign.finish();
  if (result.verdict == Verdict::kPassed) campaign.print(bench_line(spec, result.counts) + "\n");
  return exit_code;
}

int run_check_command(const Options& options) {
  if (options.operands.empty()) throw UsageError("name the recordings or GC logs to check");
  const auto print_if_asked = [&](const Event& event) {
    const auto names_event = [&](const std::string& type) {
      return type == "all" || type == event.type || "jdk." + type == event.type;
    };
    if (std::ranges::any_of(options.printed_events, names_event)) fmt::print("{}\n", event_json(event));
  };
  // All are read before the result folder is claimed, as they may lie in an earlier result there.
  const ScratchFolder scratch;
  std::vector<CaseResult> cases;
  for (const std::string& file : options.operands) {
    const auto chart_file = scratch.path() / std::to_string(cases.size());
    cases.push_back(check_recording(file, print_if_asked, chart_file));
    cases.back().rerun = heapstress_command({"check", file});
    if (cases.back().verdict != Verdict::kSkipped) cases.back().files["jfr"] = chart_file;
  }
  Campaign campaign(options, standard_reports());
  for (CaseResult& result : cases) {
    for (auto& [role, file] : result.files) {
      const auto kept =
          campaign.folder().make_case_folder(std::filesystem::path(result.id).filename()) / "events.jfr";
      std::filesystem::copy_file(file, kept);
      file = kept;
    }
    campaign.add(std::move(result));
  }
  return campaign.finish();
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

}  // namespace heapstress

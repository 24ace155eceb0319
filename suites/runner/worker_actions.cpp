// The actions that run in a worker: stressors and compiled tests.

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/model/case_spec.hpp"
#include "stressors/malloc/catalogue.hpp"
#include "suites/engine/text.hpp"
#include "suites/runner/action_run.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {
namespace {

// These only set up Java, or a launcher.
bool serves_only_java(const std::string& flag) {
  static const RE2 kPattern(
      R"(-D.*|-(ea|da|esa|dsa)(:.*)?|-server|--add-(opens|exports|modules|reads)=.*|--enable-(preview|native-access=.*)|)"
      R"(-Xmixed|-Xshare:(auto|off)|-Xverify:.*|-XX:FlightRecorderOptions[=:]stackdepth=\d+)");
  return RE2::FullMatch(flag, kPattern);
}

// True of every collector that does not declare the flag.
bool asks_for_what_happens_anyway(const std::string& flag) {
  static const RE2 kPattern(
      // Features that none of them has.
      R"(-XX:-(UseFastUnorderedTimeStamps|UseLargePages|UseTransparentHugePages|UseHugeTLBFS|UseSHM|UseNUMA|)"
      R"(UseNUMAInterleaving|UseGCOverheadLimit|UseCompressedOops|UseCompressedClassPointers|UseCompactObjectHeaders|)"
      R"(UseBiasedLocking|UsePerfData|UseSharedSpaces|AlwaysPreTouch|DisableExplicitGC|ExplicitGCInvokesConcurrent|)"
      R"(ScavengeBeforeFullGC|UseStringDeduplication|UseDynamicNumberOfGCThreads|G1UsePreventiveGC|Inline|)"
      R"(DoEscapeAnalysis|BackgroundCompilation|UseOnStackReplacement|UseCodeCacheFlushing|MethodFlushing|)"
      R"(CreateCoredumpOnCrash|HeapDumpOnOutOfMemoryError|CrashOnOutOfMemoryError|ExitOnOutOfMemoryError|)"
      R"(ZGenerational|Use(Serial|Z|Shenandoah|Epsilon|ConcMarkSweep)GC|(Print|Verify)\w+)|)"
      // What the harness does for all.
      R"(-XX:\+(FlightRecorder|WhiteBoxAPI|IgnoreUnrecognizedVMOptions)|-XX:ObjectAlignmentInBytes=8|)"
      R"(-XX:NativeMemoryTracking=off|-XX:CompileCommand=(quiet|(dontinline|exclude),.*))");
  return RE2::FullMatch(flag, kPattern);
}

bool is_hotspot_flag(const std::string& flag) {
  static const Arguments kWords = split_words(read_file(installation::data_folder() / "hotspot_flags.txt"));
  static const RE2 kLauncherFlag(
      R"(-X(int|comp|batch|rs|noclassgc|debug|ss\w+|check:jni|share:\w+|log(:.*)?|loggc:.*)|-verbose(:\w+)?|-(java)?agent.*)");
  std::string name;
  return RE2::FullMatch(flag, R"(-XX:[+-]?(\w+)(?:[=:].*)?)", &name) ? std::ranges::count(kWords, name) > 0
                                                                     : RE2::FullMatch(flag, kLauncherFlag);
}

// A declared flag is the plugin's to judge, with the others. What it has of -Xlog only the plugin knows.
bool is_unknown_to_allocator(const std::string& flag, const CaseSpec& spec, const AllocatorInfo& allocator) {
  const auto name_in = [](const std::string& spelling) {
    std::string name;
    RE2::PartialMatch(spelling, R"(^-XX:[+-]?(\w+))", &name);
    return name;
  };
  const std::string name = name_in(flag);
  const auto is_it = [&](const AllocatorOption& option) { return name_in(option.spelling) == name; };
  if (!name.empty() && (name == "MaxHeapSize" || std::ranges::any_of(allocator.options, is_it))) return false;
  try {
    try_allocator({.allocator = spec.allocator, .flags = {flag}, .environment = spec.environment});
    return false;
  } catch (const UsageError&) {
    return true;
  }
}

// For a case with the flags of a header from OpenJDK. Takes out each flag of HotSpot's that the allocator
// does not know and that asks for what happens anyway. Returns why the case must be skipped if one asks for
// something else, and otherwise "". A flag that HotSpot does not have either stays, to be refused.
std::string adapt_hotspot_flags(CaseSpec& spec) {
  std::erase(spec.flags, "-server");
  if (spec.kind == CaseKind::kMalloc || spec.flags.empty()) return "";
  const CaseSpec without_flags{.allocator = spec.allocator, .environment = spec.environment};
  const AllocatorInfo& allocator = describe_allocator(without_flags);
  std::ranges::replace(spec.flags, std::string("-verbose:gc"), std::string("-Xlog:gc"));
  if (allocator.capabilities.contains("jdk")) return "";
  std::string lacking;
  std::erase_if(spec.flags, [&](const std::string& flag) {
    if (serves_only_java(flag)) return true;
    if (!is_hotspot_flag(flag) || !is_unknown_to_allocator(flag, spec, allocator)) return false;
    if (asks_for_what_happens_anyway(flag)) return true;
    if (lacking.empty()) lacking = fmt::format("it asks for {}, which {} lacks", flag, allocator.name);
    return false;
  });
  return lacking;
}

// To the supervisor, zero means its own guess at a limit.
constexpr double kNoTimeoutSeconds = 366 * 86400.0;

uint64_t scaled(uint64_t count, double factor, uint64_t highest) {
  const double product = std::ceil(static_cast<double>(count) * factor);
  return product >= static_cast<double>(highest) ? highest : static_cast<uint64_t>(product);
}

// The run's numbers replace the action's, and the factors of both apply.
void apply_scale(const Options& own, const Options& run, CaseSpec& spec) {
  // A program that never asked for threads may not be written for them.
  if (run.common.threads != 0 && (spec.threads != 0 || spec.kind == CaseKind::kMalloc))
    spec.threads = run.common.threads;
  spec.threads = scaled(spec.threads, own.threads_factor * run.threads_factor, kMaxThreads);
  if (run.common.seconds > 0) spec.seconds = run.common.seconds;
  spec.iterations = scaled(run.common.iterations != 0 ? run.common.iterations : spec.iterations,
                           own.iterations_factor * run.iterations_factor, INT64_MAX);
}

// Extra work that the user asked for is no hang.
double timeout_of(const ActionRun& run, const CaseSpec& spec) {
  const Options& options = run.options;
  if (options.common.timeout_seconds > 0) return run.timeout_seconds();
  const double seconds =
      spec.timeout_seconds > 0 ? spec.timeout_seconds * options.timeout_factor : run.timeout_seconds();
  if (seconds == 0) return kNoTimeoutSeconds;
  return seconds * std::max(1.0, options.iterations_factor) * std::max(1.0, options.threads_factor) +
         spec.seconds;
}

// Takes the options that scale a program out of its arguments, of which all others are the program's own.
Arguments take_scaling_options(Arguments& arguments) {
  const Arguments spellings = option_spellings(kInProgramAction);
  const Arguments words = translate_stress_options(std::exchange(arguments, {}));
  Arguments taken;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string name = word->substr(0, word->find('='));
    const bool is_ours = std::ranges::count(spellings, name) != 0;
    (is_ours ? taken : arguments).push_back(*word);
    if (is_ours && *word == name && word + 1 != words.end()) taken.push_back(*++word);
  }
  return taken;
}

// Why the run's allocator cannot serve an action with these flags, or "".
std::string unsupported_because(const ActionRun& run, const Arguments& own_flags, bool needs_malloc) {
  if (const std::string& allocator = run.options.common.allocator;
      !allocator.empty() && find_allocator(allocator).is_malloc) {
    return needs_malloc ? "" : "it needs a collector, and this is a malloc library";
  }
  if (needs_malloc) return "it needs a malloc library, as in '-a glibc'";
  const std::string collector = suites::collector_in(own_flags);
  if (collector.empty() || platform_for(run.options).value("vm.gc." + collector, run.test) == "true")
    return "";
  return fmt::format("it asks for -XX:+Use{}GC, which this run does not offer", collector);
}

CaseResult run_in_worker(const ActionRun& run, const Options& own, CaseSpec spec,
                         const ProgramSource* program = nullptr) {
  spec.id = run.test.id;
  apply_scale(own, run.options, spec);
  spec.timeout_seconds = timeout_of(run, spec);
  return run.campaign.run_case(spec, {.folder = run.folder,
                                      .working_folder = run.scratch,
                                      .is_expected_to_fail = run.action.expects_failure,
                                      .program = program});
}

ProgramSource program_of(const ActionRun& run, const std::filesystem::path& source) {
  const auto folders = run.source_folders();
  return {{source}, {folders.begin(), folders.end()}};
}

// OpenJDK's headers load this Java library for what our API always offers.
bool loads_white_box(const std::string& flag) {
  return flag == "-XX:+WhiteBoxAPI" || flag.starts_with("-Xbootclasspath");
}

// The test's own file, unless the name is that of another. A package, as in gc.g1.Name, is passed over.
std::filesystem::path source_of_program(const ActionRun& run) {
  const std::string& name = run.action.words.front();
  const std::string simple_name = name.substr(name.rfind('.') + 1);
  if (suites::extension_of(run.test.file) == ".cpp" &&
      (run.test.file.stem() == name || run.test.file.stem() == simple_name)) {
    return run.test.file;
  }
  for (const std::string& candidate : {name.ends_with(".cpp") ? name : name + ".cpp", simple_name + ".cpp"}) {
    if (const auto source = run.find_source(candidate)) return *source;
  }
  throw FileError(fmt::format("cannot find {}.cpp beside the test or in its libraries", simple_name));
}

}  // namespace

CaseSpec spec_of_run(const Options& options) {
  CaseSpec spec = options.common;
  spec.seconds = spec.timeout_seconds = 0;
  spec.iterations = spec.threads = 0;
  std::erase_if(spec.flags, [](const std::string& flag) { return !flag.starts_with("-X"); });
  return spec;
}

CaseResult run_stress_action(const ActionRun& run) {
  const std::string obstacle =
      unsupported_because(run, run.action.words, is_malloc_workload(run.action.words.front()));
  if (!obstacle.empty()) return {.verdict = Verdict::kSkipped, .reason = obstacle};
  Options own = parse_options(kInStressAction, translate_stress_options(run.action.words),
                              {.common = spec_of_run(run.options)});
  if (own.allocators.empty() && !own.common.allocator.empty()) own.allocators = {own.common.allocator};
  std::vector<CaseSpec> specs = stress_cases(own);
  if (specs.size() > 1)
    throw UsageError(fmt::format("one action runs one case, but '{}' follows", specs[1].id));
  CaseSpec& spec = specs.front();
  if (spec.kind == CaseKind::kStressor && spec.threads == 0) {
    spec.threads =
        find_workload(catalogue_with(spec.extensions).stressors, "stressor", spec.workload).threads;
  }
  if (const std::string lacking = adapt_hotspot_flags(spec); !lacking.empty()) {
    return {.verdict = Verdict::kSkipped, .reason = lacking};
  }
  return run_in_worker(run, own, spec);
}

CaseResult run_program_action(const ActionRun& run, const std::vector<std::filesystem::path>& helpers) {
  const bool is_for_malloc =
      suites::extension_of(run.test.file) == ".cpp" &&
      read_file(run.test.file).find("HEAPSTRESS_MALLOC_WORKLOAD(") != std::string::npos;
  const std::string obstacle = unsupported_because(run, run.action.flags, is_for_malloc);
  if (!obstacle.empty()) return {.verdict = Verdict::kSkipped, .reason = obstacle};
  Arguments arguments(run.action.words.begin() + 1, run.action.words.end());
  const Options own =
      parse_options(kInProgramAction, take_scaling_options(arguments), {.common = spec_of_run(run.options)});
  CaseSpec spec = own.common;
  spec.kind = CaseKind::kProgram;
  spec.arguments = arguments;
  if (run.action.type == suites::ActionType::kDriver) spec.flags.clear();  // as in jtreg
  std::ranges::remove_copy_if(run.action.flags, std::back_inserter(spec.flags), loads_white_box);
  spec = with_allocator(spec, spec.allocator);
  if (const std::string lacking = adapt_hotspot_flags(spec); !lacking.empty()) {
    return {.verdict = Verdict::kSkipped, .reason = lacking};
  }

  const std::filesystem::path source = source_of_program(run);
  ProgramSource program = program_of(run, source);
  std::ranges::remove_copy(helpers, std::back_inserter(program.sources), source);
  const Compilation compiled = compile_test(program, run.folder, run.campaign);
  if (compiled.result.verdict != Verdict::kPassed) return compiled.result;
  if (is_for_malloc) {
    const std::vector<MallocWorkload> workloads = malloc_workloads_in(compiled.library);
    if (workloads.size() != 1) throw UsageError("a test defines one malloc workload");
    spec.kind = CaseKind::kMalloc;
    spec.workload = workloads.front().name;
    spec.extensions = {compiled.library};
    return run_in_worker(run, own, spec);
  }
  spec.workload = compiled.library;
  return run_in_worker(run, own, spec, &compiled.program);
}

CaseResult run_compile_action(const ActionRun& run, const std::filesystem::path& source) {
  return compile_test(program_of(run, source), run.folder, run.campaign).result;
}

}  // namespace heapstress

#include <fmt/core.h>

#include "harness/app/allocator_choice.hpp"
#include "harness/app/result_folder.hpp"
#include "harness/base/files.hpp"
#include "harness/replay/shrinker.hpp"
#include "harness/supervise/interrupt.hpp"

namespace heapstress {
namespace {

struct ReplayOptions {
  std::string out, allocator;
  uint64_t attempts = 0;
  bool shrinks = false;
  double budget_seconds = 55;
};

// The allocator is looked up again, so that a missing one is named, and a rebuilt one is used.
Replay load_replay(const ParsedArguments& parsed, const ReplayOptions& options) {
  if (parsed.operands.size() != 1) throw UsageError("name one replay file");
  Replay replay = read_replay(parsed.operands[0]);
  CaseSpec& spec = replay.spec;
  spec.flags.insert(spec.flags.end(), parsed.allocator_flags.begin(), parsed.allocator_flags.end());
  const AllocatorChoice choice =
      choose_allocator(options.allocator.empty() ? spec.allocator : options.allocator, spec.flags);
  if ((choice.kind == AllocatorKind::kMalloc) != (spec.kind == CaseKind::kMalloc)) {
    throw UsageError(fmt::format("this failure is of {}, and {} is not one",
                                 spec.kind == CaseKind::kMalloc ? "a malloc library" : "a collector",
                                 choice.name));
  }
  spec.allocator = choice.name;
  spec.flags = choice.flags;
  return replay;
}

bool is_exact(const CaseSpec& spec) {
  return (spec.modes.deterministic || spec.kind == CaseKind::kScript) &&
         describe_allocator(spec.allocator).capabilities.contains("stepping");
}

int run_again(const Replay& replay, const ReplayOptions& options, ResultFolder& results) {
  constexpr uint64_t kInexactAttempts = 5;
  const bool exact = is_exact(replay.spec);
  const uint64_t attempts = options.attempts != 0 ? options.attempts : exact ? 1 : kInexactAttempts;
  CaseSpec spec = case_of(replay, results.path());
  uint64_t done = 0;
  uint64_t same_kind = 0;
  uint64_t same_operation = 0;
  for (; done < attempts && !interrupted(); ++done) {
    spec.id = attempts == 1 ? replay.spec.id : fmt::format("{}#{}", replay.spec.id, done + 1);
    CaseResult result = results.run(spec);
    const Finding* finding = deciding_finding(result);
    if (finding != nullptr && finding->kind == replay.finding.kind) {
      ++same_kind;
      if (replay_of(spec, result).failed_at_operation == replay.failed_at_operation) ++same_operation;
    }
    results.add(std::move(result));
  }
  std::string summary = fmt::format("{} of {} reproduced {}", same_kind, done, replay.finding.kind);
  if (exact && replay.failed_at_operation != 0 && same_kind > 0) {
    summary += fmt::format(", {} of them at operation {}", same_operation, replay.failed_at_operation);
  }
  return results.finish({}, summary);
}

// The shrunk case runs once more as an ordinary one, which gives it stacks, files and a verdict.
CaseResult run_shrunk(const Shrunk& shrunk, ResultFolder& results) {
  const auto test_file = results.path() / "shrunk.test";
  write_file(test_file, shrunk_test(shrunk.replay));
  CaseSpec spec = shrunk.replay.spec;
  spec.workload = test_file;
  CaseResult result = results.run(spec);
  result.files["shrunk_test"] = test_file;
  result.counts["shrunk_operations"] = shrunk.replay.script.size();
  result.counts["original_operations"] = shrunk.original_operations;
  result.counts["shrink_trials"] = shrunk.trials;
  result.rerun = heapstress_command({"run", test_file, "-a", spec.allocator});
  // On a plugin that cannot be stepped, a script fails only some of the time.
  if (deciding_finding(result) == nullptr) {
    result.verdict = Verdict::kFlaky;
    result.findings.insert(result.findings.begin(), shrunk.replay.finding);
  }
  result.findings.front().steps = readable_steps(shrunk.replay.script);
  return result;
}

int run_shrinker(const Replay& replay, const ReplayOptions& options, ResultFolder& results) {
  const auto shrunk = shrink(
      {.replay = replay,
       .scratch_folder = results.make_case_folder("trials"),
       .budget_seconds = options.budget_seconds,
       .on_progress = [&](const std::string& status) { results.console().status("shrinking: " + status); }});
  if (!shrunk) {
    results.console().print(
        fmt::format("No run with the threads taking turns gave {}, so there is nothing to shrink.\n",
                    replay.finding.kind));
    return run_again(replay, options, results);
  }
  results.add(run_shrunk(*shrunk, results));
  return results.finish({},
                        fmt::format("Shrunk from {} to {} operations in {} trials{}. {}\nThe test is {}",
                                    shrunk->original_operations, shrunk->replay.script.size(), shrunk->trials,
                                    shrunk->ran_out_of_time ? ", when the time ran out" : "", shrunk->origin,
                                    (results.path() / "shrunk.test").string()));
}

int run_replay_command(const Arguments& arguments) {
  ReplayOptions options;
  OptionParser parser;
  parser.add_switch("shrink", options.shrinks, "reduce the failure to a few steps, and write them as a test");
  parser.add_duration("budget", options.budget_seconds, "the most time that shrinking takes; by default 55s");
  parser.add_count("attempts", options.attempts,
                   "how often to run it; by default once if the replay is exact, else 5", 1, 1'000'000);
  add_allocator_option(parser, options.allocator);
  add_out_option(parser, options.out);
  const Replay replay = load_replay(parser.parse(arguments), options);
  if (options.shrinks && !can_shrink(replay)) {
    throw UsageError("only stressors and tests of a collector shrink; a malloc finding comes with a C file");
  }
  ResultFolder results(options.out);
  return options.shrinks ? run_shrinker(replay, options, results) : run_again(replay, options, results);
}

const CommandRegistration kReplayCommand({"replay", "FILE [-XFLAG...]",
                                          "Run a failure again, or shrink it to a few steps", R"(
    heapstress replay night/cases/graph-fuzz/failure.replay
    heapstress replay failure.replay --shrink
    heapstress replay failure.replay -a ./mended-collector.so --attempts 20)",
                                          run_replay_command});

}  // namespace
}  // namespace heapstress

#include <fmt/format.h>

#include <algorithm>

#include "harness/app/commands.hpp"
#include "harness/base/files.hpp"
#include "harness/campaign/allocator.hpp"
#include "suites/runner/action_run.hpp"
#include "suites/shrink/shrinker.hpp"

namespace heapstress {
namespace {

// The allocator is looked up again, so that a missing one is named, and a rebuilt one is used.
Replay load_replay(const Options& options) {
  if (options.operands.size() != 1) throw UsageError("name one replay file");
  Replay replay = read_replay(options.operands[0]);
  CaseSpec& spec = replay.spec;
  const CaseSpec& given = options.common;
  spec.flags.insert(spec.flags.end(), given.flags.begin(), given.flags.end());
  spec.environment.erase("JAVA_HOME");  // as -a does, it says where the allocator is now
  for (const std::string& name : options.passed_variables) spec.environment.erase(name);
  for (const auto& [name, value] : given.environment) spec.environment[name] = value;
  if (!given.extensions.empty()) spec.extensions = given.extensions;
  if (given.timeout_seconds > 0) spec.timeout_seconds = given.timeout_seconds;
  if (given.max_resident_bytes > 0) spec.max_resident_bytes = given.max_resident_bytes;

  const std::string name = options.allocators.empty() ? spec.allocator : sole_allocator(options.allocators);
  if (find_allocator(name).is_malloc != (spec.kind == CaseKind::kMalloc)) {
    throw UsageError(fmt::format("this failure is of {}, and {} is not one",
                                 spec.kind == CaseKind::kMalloc ? "a malloc library" : "a collector", name));
  }
  spec = with_allocator(spec, name);
  return replay;
}

void build_program(Replay& replay, Campaign& campaign) {
  const auto folder = campaign.folder().make_case_folder("program");
  const Compilation compiled =
      compile_test(unpack_program(replay.program, folder / "sources"), folder, campaign);
  if (compiled.result.verdict != Verdict::kPassed) {
    const Finding* error = deciding_finding(compiled.result);
    throw FileError("cannot build the test again: " +
                    (error != nullptr ? error->message : compiled.result.reason));
  }
  replay.spec.workload = compiled.library;
}

// A line for each part that is not the one that failed.
std::string other_builds(const Replay& replay, const CaseResult& result) {
  std::string lines;
  auto builds = builds_of(result);
  for (const auto& [part, build] : replay.builds) {
    if (builds[part] == build || builds[part].empty()) continue;
    lines += fmt::format("This is another build: the {} that failed was {}, and this one is {}\n", part,
                         build, builds[part]);
  }
  return lines;
}

CaseResult play(const Replay& replay, const std::string& id, Campaign& campaign) {
  const auto folder = campaign.folder().make_case_folder(id);
  CaseSpec spec = case_of(replay, folder);
  spec.id = id;
  return campaign.run_case(spec, {.folder = folder, .program = &replay.program});
}

// A schedule is a count of steps, so it means nothing on another build, nor once it has been given up.
Replay with_other_schedule(Replay replay, uint64_t attempt) {
  replay.spec = with_schedule(replay.spec, {.variant = schedule_of(replay.spec).variant + attempt});
  return replay;
}

bool is_same_build(const Replay& replay) {
  const auto build = replay.builds.find("allocator");
  return build != replay.builds.end() && build->second == find_allocator(replay.spec.allocator).build_id;
}

bool is_scheduled(const CaseSpec& spec) {
  return spec.kind != CaseKind::kMalloc && find_allocator(spec.allocator).is_instrumented;
}

// Until one of them fails, unless --attempts says how many.
int search_schedules(const Replay& replay, Campaign& campaign) {
  constexpr uint64_t kUsualSchedules = 20;
  const uint64_t attempts = campaign.options().attempts;
  uint64_t tried = 0, failed = 0;
  while ((attempts != 0 ? tried < attempts : tried < kUsualSchedules && failed == 0) &&
         !campaign.is_stopping()) {
    const CaseResult result =
        play(with_other_schedule(replay, tried), fmt::format("{}#{}", replay.spec.id, tried + 1), campaign);
    ++tried;
    if (deciding_finding(result) != nullptr) ++failed;
    campaign.add(result);
  }
  const std::vector<CaseResult>& cases = campaign.result().cases;
  return campaign.finish(
      fmt::format("{}The schedule cannot be exact here, so others were tried: {} of {} failed",
                  cases.empty() ? "" : other_builds(replay, cases.front()), failed, tried));
}

int run_again(const Replay& replay, Campaign& campaign) {
  constexpr uint64_t kInexactAttempts = 5;
  const CaseSpec& spec = replay.spec;
  const bool is_stepped = (spec.modes.deterministic || spec.kind == CaseKind::kScript) &&
                          describe_allocator({.allocator = spec.allocator, .environment = spec.environment})
                              .capabilities.contains("stepping");
  const bool kept_its_schedule = is_same_build(replay) && !replay.builds.contains(kAbandonedPart);
  if (is_scheduled(spec) && !is_stepped && !kept_its_schedule) return search_schedules(replay, campaign);
  const bool is_exact = is_stepped || is_scheduled(spec);
  const uint64_t attempts = campaign.options().attempts != 0 ? campaign.options().attempts
                            : is_exact                       ? 1
                                                             : kInexactAttempts;
  uint64_t started = 0;
  run_jobs(
      [&]() -> std::optional<Job> {
        if (started == attempts || campaign.is_stopping()) return std::nullopt;
        ++started;
        const std::string id = attempts == 1 ? spec.id : fmt::format("{}#{}", spec.id, started);
        return Job{{memory_needed_bytes(spec.flags)}, [&, id] { campaign.add(play(replay, id, campaign)); }};
      },
      campaign.capacity(1));

  const std::vector<CaseResult>& cases = campaign.result().cases;
  uint64_t same_kind = 0;
  uint64_t same_operation = 0;
  for (const CaseResult& result : cases) {
    const Finding* finding = deciding_finding(result);
    if (finding == nullptr || finding->kind != replay.finding.kind) continue;
    ++same_kind;
    if (count_in(result.counts, "failed_at_operation") == replay.failed_at_operation) ++same_operation;
  }
  std::string summary =
      fmt::format("{}{} of {} reproduced {}", cases.empty() ? "" : other_builds(replay, cases.front()),
                  same_kind, cases.size(), replay.finding.kind);
  if (is_exact && replay.failed_at_operation != 0 && same_kind > 0) {
    summary += fmt::format(", {} of them at operation {}", same_operation, replay.failed_at_operation);
  }
  return campaign.finish(summary);
}

// shrunk.test, unless a file has that name.
std::filesystem::path free_test_name(const std::filesystem::path& folder) {
  std::filesystem::path file = folder / "shrunk.test";
  for (int number = 2; exists(symlink_status(file)); ++number)
    file = folder / fmt::format("shrunk-{}.test", number);
  return file;
}

int show_shrunk_schedule(Replay replay, const ShrunkSchedule& shrunk, Campaign& campaign) {
  replay.spec = with_schedule(replay.spec, shrunk.choice);
  CaseResult result = play(replay, "shrunk", campaign);
  explain_by_holds(result);
  add_counts(result.counts, {{"shrunk_holds", hold_count(shrunk.choice)}, {"shrink_trials", shrunk.trials}});
  campaign.add(result);
  return campaign.finish(fmt::format(
      "{}Shrunk the schedule to {} of its holds in {} trials{}", other_builds(replay, result),
      hold_count(shrunk.choice), shrunk.trials,
      hold_count(shrunk.choice) > kFewHolds ? ", when the time ran out; the last is the likely cause" : ""));
}

int run_shrinker(const Replay& replay, Campaign& campaign) {
  constexpr double kUsualBudgetSeconds = 55;
  const double budget_seconds = campaign.options().budget_seconds;
  ShrinkRequest request{replay, campaign.folder().make_case_folder("trials"),
                        budget_seconds > 0 ? budget_seconds : kUsualBudgetSeconds,
                        campaign.capacity(std::min(usable_cores(), 8U)).jobs};
  // A failure that needs no hold is most likely no race, and its operations say more.
  if (is_scheduled(replay.spec)) {
    const uint64_t start_ns = now_ns();
    if (!is_same_build(replay)) request.replay = with_other_schedule(replay, 0);
    const auto schedule = shrink_schedule(request, campaign);
    if (schedule && hold_count(schedule->choice) > 0)
      return show_shrunk_schedule(replay, *schedule, campaign);
    request.budget_seconds = std::max(request.budget_seconds - seconds_since(start_ns), 1.0);
  }
  const auto shrunk = shrink(request, campaign);
  if (!shrunk) {
    campaign.print(
        fmt::format("No run with the threads taking turns gave {}, so there is nothing to shrink.\n",
                    replay.finding.kind));
    return run_again(replay, campaign);
  }
  const auto test_file = free_test_name(campaign.folder().path());
  write_file(test_file, shrunk_test(*shrunk));

  // It runs once more as an ordinary case, which gives it stacks, files and a verdict.
  CaseResult result = play(shrunk->replay, "shrunk", campaign);
  const bool has_failed = deciding_finding(result) != nullptr;
  if (!has_failed) result.findings.insert(result.findings.begin(), shrunk->replay.finding);
  add_counts(result.counts, {{"shrunk_operations", shrunk->replay.script.size()},
                             {"original_operations", shrunk->original_operations},
                             {"shrink_trials", shrunk->trials},
                             {"runs", shrunk->final_runs + 1},
                             {"failed_runs", shrunk->final_failures + (has_failed ? 1 : 0)}});
  if (shrunk->is_flaky() || !has_failed) {
    result.verdict = Verdict::kFlaky;
    result.reason = fmt::format("{} of {} runs failed", result.counts["failed_runs"], result.counts["runs"]);
  }
  result.files["shrunk_test"] = test_file;
  result.rerun = rerun_of_shrunk(*shrunk, test_file);
  std::ranges::find_if(result.findings, is_fault)->steps = readable_steps(*shrunk);
  campaign.add(result);
  return campaign.finish(fmt::format(
      "{}Shrunk from {} to {} operations in {} trials{}. {}\nThe test is {}", other_builds(replay, result),
      shrunk->original_operations, shrunk->replay.script.size(), shrunk->trials,
      shrunk->ran_out_of_time ? ", when the time ran out" : "", shrunk->origin, test_file.string()));
}

}  // namespace

int run_replay_command(const Options& options) {
  Replay replay = load_replay(options);
  if (options.shrink && !can_shrink(replay)) {
    throw UsageError("only stressors and tests of a collector shrink; a malloc finding comes with a C file");
  }
  Campaign campaign(options, standard_reports());
  if (!replay.program.sources.empty()) build_program(replay, campaign);
  return options.shrink ? run_shrinker(replay, campaign) : run_again(replay, campaign);
}

}  // namespace heapstress

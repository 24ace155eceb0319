// The ways to a reproducer, each tried until a program is confirmed:
//
// 1. The recorded calls, replayed one at a time and shrunk.
// 2. For what threads brought about by chance: holding calls of the same size finds the race exactly, and
//    those calls are shrunk.
// 3. Threads that race freely, which fails only some of the time.
#include "harness/malloc/worker/reproducer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/malloc/worker/program_writer.hpp"
#include "harness/supervise/process.hpp"

namespace heapstress::malloc_worker {
namespace {

constexpr int kMostRuns = 5;
constexpr double kEnoughRunSeconds = 1.5;
constexpr double kLongestRunSeconds = 30;
constexpr size_t kMostScriptLines = 3000;
constexpr size_t kLoopRounds = 64;
constexpr size_t kCommentColumns = 118;
constexpr step kFree{.call = {.entry = FREE, .has_block = true}, .block = 1};

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return text;
}

std::string wrapped_comment(std::string text, std::string_view marker) {
  std::ranges::replace(text, '\\', '/');  // which would continue the comment, as would the trigraph
  std::ranges::replace(text, '?', ' ');
  std::string wrapped(marker);
  size_t line_start = 0;
  std::istringstream words(printable(text));
  for (std::string word; words >> word; wrapped += ' ' + word) {
    if (wrapped.size() - line_start + word.size() < kCommentColumns) continue;
    line_start = wrapped.size() + 1;
    wrapped += fmt::format("\n{}", marker);
  }
  return wrapped + '\n';
}

Arguments build_command(const Program& program, const std::string& source) {
  return {
      program.is_cpp ? "c++" : "cc", "-O1", "-fno-builtin", "-pthread", "-o", "reproducer", source, "-ldl"};
}

Environment environment_for(const Symptom& symptom, const Library& library, const std::string& library_name) {
  Environment variables = library.environment(library_name);
  if (symptom.finding.kind == "sanitizer") variables.try_emplace("UBSAN_OPTIONS", "halt_on_error=1");
  return variables;
}

struct Confirmed {
  Program program;
  int failures = 0;
  int runs = 0;  // zero where there is no compiler

  bool always_fails() const { return failures == runs; }
};

class ReproducerSearch {
 public:
  ReproducerSearch(Symptom& symptom, const Outcome& outcome, HostSpec host, std::filesystem::path folder,
                   ShrinkingBudget budget)
      : symptom_(symptom),
        state_(*outcome.state),
        host_(std::move(host)),
        folder_(std::move(folder)),
        budget_(std::move(budget)) {
    std::ranges::copy(state_.settings.prefix, host_.settings.prefix);
    host_.command = state_.command;
    host_.takes_stacks = false;
    const bool has_threads =
        state_.actors[2].thread != 0 || state_.actors[1].counters[HOLDS] != 0;  // at once
    if (state_.stage == LOADING) {
      try_first_call(outcome);
    } else if (symptom.fault != WORKLOAD_ASSERTION) {
      const bool was_chance =
          state_.in_threaded_child && std::ranges::none_of(outcome.final_trace(), is_held);
      if (!was_chance)
        try_trace(
            symptom.first_seen != nullptr ? outcome.trace_until(*symptom.first_seen) : outcome.final_trace(),
            symptom);
      if (!best_ && symptom.call && allocates({.call = *symptom.call}))
        try_trace({{.call = *symptom.call, .block = 1}}, symptom);
      if (!best_ && symptom.foreign_entry != MALLOC && symptom.foreign_entry < FREE) try_foreign_leak();
      if (!best_ && has_threads && !symptom.is_growth()) try_races();
    }
  }

  std::optional<Confirmed>& best() { return best_; }

 private:
  void try_first_call(const Outcome& outcome) {
    const step take{.call = {.size = 64, .count = 1, .entry = MALLOC}, .block = 1, .dense = true};
    FailingScript script{.steps = {take, kFree},
                         .settings = {.left_out = UINT64_MAX},
                         .symptom = symptom_,
                         .state = outcome.state};
    consider(program_of_script(script, host_));
  }

  void try_trace(const Steps& trace, const Symptom& sought) {
    ShrinkingBudget budget = budget_;
    std::optional<FailingScript> script = shrink_trace(trace, sought, host_, state_.pool, budget);
    if (!script || count_lines(script->steps) > kMostScriptLines) return;
    if (symptom_.is_deliberate_crash() && script->symptom.is_deliberate_crash())
      symptom_.identity = script->symptom.identity;
    consider(program_of_script(*script, host_));
    if ((best_ && best_->always_fails()) || sought.is_growth() || std::ranges::any_of(script->steps, is_held))
      return;
    // The program's heap begins in another state than the host's. A drain leaves it just as little room under
    // a cap, and otherwise a loop takes it through many states.
    if (std::ranges::count(script->steps, CAP, &step::action) != 0 && sought.signal != 0) {
      script->steps = with_drain_after_cap(std::move(script->steps));
    } else {
      script->rules.is_looped = true;
      script->settings.rounds *= kLoopRounds;
    }
    script->steps = tidied(script->steps, script->rules);
    consider(program_of_script(*script, host_));
  }

  // What a free does to a block that it does not know may hang on stale bytes. It never gives it back.
  void try_foreign_leak() {
    const enum entry entry = symptom_.foreign_entry;
    const step take{
        .call = {.size = 4096, .alignment = takes(entry, 'a') ? size_t{64} : 0, .count = 1, .entry = entry},
        .block = 1,
        .dense = true};
    try_trace({take, kFree}, {.fault = LEAK, .foreign_entry = entry});
  }

  void try_races() {
    const call blamed = symptom_.call.value_or(call{.size = 64, .count = 1});
    const size_t size =
        std::clamp<size_t>(blamed.entry < FREE ? requested_bytes(&blamed) : blamed.old_size, 1, 64 * kMiB);
    const bool forks = state_.forked_among_threads;
    for (const char* workload :
         forks ? std::vector{"held-fork"} : std::vector{"held-frees", "held-thread-life"}) {
      HostSpec holding = host_;
      holding.workload = workload;
      holding.extension.clear();
      holding.settings.only_size = size;
      holding.forked_stall_seconds = 0.2;
      holding.stall_seconds = 1;
      if (best_ || budget_.is_spent()) break;
      const Outcome outcome = run_host(holding, budget_.on_progress);
      for (const Symptom& seen : symptoms_of(outcome, holding)) {
        const bool is_alike = seen.finding.kind == symptom_.finding.kind ||
                              ((seen.is_corruption() || seen.signal != 0) &&
                               (symptom_.is_corruption() || symptom_.signal != 0));
        if (is_alike && !best_)
          try_trace(
              seen.first_seen != nullptr ? outcome.trace_until(*seen.first_seen) : outcome.final_trace(),
              seen);
      }
    }
    const bool can_show = symptom_.is_corruption() || symptom_.signal != 0 || forks;
    if (!best_ && can_show) consider(program_of_race(size, forks, state_, host_));
  }

  ProcessResult run(std::vector<std::string> command, Environment variables) {
    budget_.on_progress(state_, 0);
    return run_process({.argv = std::move(command),
                        .environment = std::move(variables),
                        .folder = folder_,
                        .timeout_seconds = kLongestRunSeconds,
                        .stop_at_ns = budget_.deadline_ns,
                        .max_resident_bytes = 2 * host_.resident_limit_bytes,
                        .capture_stacks = false});
  }

  // Null if it cannot be built, never fails, or fails without the library too.
  std::optional<Confirmed> confirm(Program program, const std::string& source) {
    Confirmed confirmed{std::move(program)};
    try {
      const ProcessResult built = run(build_command(confirmed.program, source), {});
      if (built.ending == Ending::kStopped) return confirmed;
      if (!built.succeeded()) {
        fmt::print("A reproducer did not compile:\n{}", built.output);
        return std::nullopt;
      }
    } catch (const FileError&) {
      return confirmed;
    }
    const std::string built = folder_ / "reproducer";
    for (const uint64_t start_ns = now_ns(); confirmed.runs < kMostRuns; ++confirmed.runs) {
      if (confirmed.failures > 0 && seconds_since(start_ns) > kEnoughRunSeconds) break;
      const ProcessResult result =
          run({built}, environment_for(symptom_, *host_.library, host_.library->loadable_path));
      if (result.ending == Ending::kStopped)
        return confirmed.failures == confirmed.runs ? std::optional(confirmed) : std::nullopt;
      confirmed.failures += result.ending != Ending::kTimedOut && !result.succeeded();
    }
    const bool is_sound =
        confirmed.failures > 0 && (host_.library->path.empty() || run({built}, {}).succeeded());
    return is_sound ? std::optional(std::move(confirmed)) : std::nullopt;
  }

  void consider(Program program) {
    const std::string source = program.is_cpp ? "candidate.cpp" : "candidate.c";
    write_file(folder_ / source, program.text);
    const std::optional<Confirmed> confirmed = confirm(std::move(program), source);
    std::filesystem::remove(folder_ / source);
    std::filesystem::remove(folder_ / "reproducer");
    if (confirmed && (!best_ || confirmed->failures > best_->failures)) best_ = confirmed;
  }

  Symptom& symptom_;
  const shared_state& state_;
  HostSpec host_;
  const std::filesystem::path folder_;
  const ShrinkingBudget budget_;
  std::optional<Confirmed> best_;
};

// A path that LD_PRELOAD would split is opened by the shell.
std::string run_command(const Symptom& symptom, const Library& library) {
  const bool splits = library.path != library.loadable_path;
  std::string command;
  for (const auto& [name, value] : environment_for(symptom, library, splits ? "/dev/fd/9" : library.path)) {
    command += fmt::format("{}={} ", name, shell_words({value}));
  }
  return printable(command + "./reproducer" + (splits ? " 9<" + shell_words({library.path}) : ""));
}

std::string record_of_runs(const Confirmed& confirmed, const Library& library) {
  if (confirmed.runs == 0) return "It should exit non-zero, but could not be built and run here.";
  return fmt::format("It failed in {} of {} runs{}.", confirmed.failures, confirmed.runs,
                     library.path.empty() ? "" : ", and passed on glibc");
}

// A fault that most workloads meet is shrunk only once. Its file is then in the folder of an earlier case,
// is newer than the library, and has the same command.
bool copy_earlier_reproducer(Symptom& symptom, const Library& library, const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const std::string command = fmt::format("//   {}\n", run_command(symptom, library));
  for (const fs::directory_entry& other_case : fs::directory_iterator(folder.parent_path(), ignored)) {
    for (const char* extension : {".c", ".cpp"}) {
      const fs::path file = other_case.path() / (symptom.identity + extension);
      if (!fs::exists(file, ignored) ||
          fs::last_write_time(file, ignored) < fs::last_write_time(library.path, ignored))
        continue;
      std::ostringstream text;
      text << std::ifstream(file).rdbuf();
      if (text.str().find(command) == std::string::npos) continue;
      symptom.finding.reproducer = file.filename();
      write_file(folder / file.filename(), text.str());
      return true;
    }
  }
  return false;
}

}  // namespace

void write_reproducer(Symptom& symptom, const Outcome& outcome, const HostSpec& host,
                      const std::string& rerun_command, const std::filesystem::path& folder,
                      ShrinkingBudget budget) {
  if (copy_earlier_reproducer(symptom, *host.library, folder)) return;
  ReproducerSearch search(symptom, outcome, host, folder, std::move(budget));
  Finding& finding = symptom.finding;
  const std::string summary = finding.kind + ": " + finding.message;
  if (!search.best()) {
    finding.reproducer = symptom.identity + ".sh";
    return write_file(
        folder / finding.reproducer,
        fmt::format(
            "#!/bin/sh\n{}# No short program showed it, so this runs the whole case again.\nexec {}\n",
            wrapped_comment(summary, "#"), rerun_command));
  }
  const Confirmed& confirmed = *search.best();
  finding.reproducer = symptom.identity + (confirmed.program.is_cpp ? ".cpp" : ".c");
  write_file(
      folder / finding.reproducer,
      fmt::format("{}//   {}\n//   {}\n// {} Written by heapstress {}.\n{}", wrapped_comment(summary, "//"),
                  join(build_command(confirmed.program, finding.reproducer)),
                  run_command(symptom, *host.library), record_of_runs(confirmed, *host.library),
                  installation::version(), confirmed.program.text));
}

}  // namespace heapstress::malloc_worker

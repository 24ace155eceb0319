// Shrinking has two halves. First it needs the failure as a list of operations, so it runs the case again
// with the threads taking turns, and records them. A failure of free-running threads may not recur that way,
// and a long recording takes long to reduce, so it also tries other seeds, fewer threads and graph-fuzz, and
// keeps the shortest recording with the same kind of finding. Then script_reducer takes over, and last the
// flags go. A recording may reduce only to a long script, so while time is left it then starts afresh.

#include "suites/shrink/shrinker.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/base/files.hpp"
#include "harness/base/random.hpp"
#include "harness/model/model_json.hpp"
#include "harness/replay/list_reducer.hpp"
#include "harness/run/operation_log.hpp"
#include "harness/supervise/process.hpp"

namespace heapstress {
namespace {

constexpr const char* kFuzzer = "graph-fuzz";
constexpr uint64_t kFinalRuns = 20;
constexpr double kShareForFinalRuns = 0.1;  // of the budget

// Runs throwaway cases side by side, until a deadline, and looks for one kind of finding.
class Trials {
 public:
  struct Hit {
    size_t index;
    CaseResult result;
    std::filesystem::path folder;  // until the next run
  };
  // Gets the trial's index and its empty folder.
  using CaseMaker = std::function<CaseSpec(size_t, const std::filesystem::path&)>;

  Trials(const ShrinkRequest& request, Campaign& campaign)
      : request_(request), campaign_(campaign), scratch_(request.folder) {}

  // Returns those that hit, in order.
  std::vector<Hit> run(size_t count, const CaseMaker& make_case, uint64_t stop_at_ns = 0) {
    std::vector<Hit> trials(count);
    std::vector<Job> jobs;
    for (size_t index = 0; index < count; ++index) {
      jobs.push_back(
          {{}, [&, index] {
             const auto folder = scratch_.path() / std::to_string(index);
             std::filesystem::remove_all(folder);
             std::filesystem::create_directory(folder);
             // A flag that the others need may be refused once it is alone.
             const CaseHandling handling{.folder = folder,
                                         .is_trial = true,
                                         .stop_at_ns = stop_at_ns != 0 ? stop_at_ns : time_at_share_ns(1),
                                         .refusal_verdict = Verdict::kNotRun};
             trials[index] = {index, campaign_.run_case(make_case(index, folder), handling), folder};
           }});
    }
    run_jobs(std::move(jobs), {request_.jobs});
    count_ += count;
    finished_ += std::ranges::count_if(
        trials, [](const Hit& trial) { return trial.result.verdict != Verdict::kNotRun; });
    std::erase_if(trials, [&](const Hit& trial) {
      const Finding* finding = deciding_finding(trial.result);
      return finding == nullptr || finding->kind != request_.replay.finding.kind;
    });
    return trials;
  }

  uint64_t count() const { return count_; }
  uint64_t finished() const { return finished_; }
  double share_of_budget_spent() const { return seconds_since(start_ns_) / budget_seconds(); }
  uint64_t time_at_share_ns(double share) const {
    return start_ns_ + static_cast<uint64_t>(share * budget_seconds() * 1e9);
  }
  bool is_out_of_time() const { return share_of_budget_spent() >= 1 || interrupted(); }

 private:
  double budget_seconds() const { return request_.budget_seconds * (1 - kShareForFinalRuns); }

  const ShrinkRequest& request_;
  Campaign& campaign_;
  const ScratchFolder scratch_;
  const uint64_t start_ns_ = now_ns();
  uint64_t count_ = 0, finished_ = 0;
};

CaseSpec recording_attempt(const CaseSpec& original, uint64_t attempt) {
  constexpr uint64_t kFewestIterations = 60;
  CaseSpec spec = original;
  spec.modes.deterministic = spec.record_operations = spec.checked = true;
  spec.modes.delay_one_in = 0;
  // Naming the frames of events costs more than a short run, and few findings need it.
  spec.checks_events = attempt % 4 == 0;
  if (attempt == 0 || spec.kind != CaseKind::kStressor) {
    spec.seed += attempt;
    return spec;
  }
  Random random(derive_seed(original.seed, attempt));
  if (spec.workload != kFuzzer && random.one_in(2)) {
    spec = {.workload = kFuzzer,
            .allocator = spec.allocator,
            .flags = spec.flags,
            .environment = spec.environment,
            .extensions = spec.extensions,
            .modes = spec.modes,
            .checks_events = spec.checks_events,
            .record_operations = true};
  }
  spec.modes.swarm = spec.modes.swarm || spec.workload == kFuzzer;
  spec.seed = random.next();
  spec.threads = random.one_in(3) ? 2 : 1;
  spec.seconds = 1;
  spec.total_iterations = 0;
  spec.iterations = kFewestIterations << random.below(std::min<uint64_t>(1 + attempt / 8, 5));
  return spec;
}

// The worker's plan has the flags that the stressor added, and the modes that the seed drew.
std::optional<Replay> recording_in(const Trials::Hit& hit) {
  std::optional<Script> script = OperationLog::read(hit.folder);
  if (!script) return std::nullopt;
  const auto plan = decode_json_text<CaseSpec>(read_file(hit.folder / OperationLog::kPlanFileName));
  const CaseSpec spec{.id = "shrunk",
                      .kind = CaseKind::kScript,
                      .allocator = plan.allocator,
                      .flags = plan.flags,
                      .environment = plan.environment,
                      .extensions = plan.extensions,
                      .modes = {.calls_only = plan.modes.calls_only}};
  return Replay{spec, *deciding_finding(hit.result), 0, std::move(*script)};
}

class Shrinker final : public ScriptJudge {
 public:
  Shrinker(const ShrinkRequest& request, Campaign& campaign)
      : request_(request), campaign_(campaign), trials_(request, campaign) {}

  std::optional<Shrunk> run() {
    constexpr size_t kReadableOperations = 30;
    std::optional<Shrunk> smallest;
    const bool is_script = request_.replay.spec.kind == CaseKind::kScript;
    do {
      best_.reset();
      if (is_script) {
        adopt(request_.replay, "The operations are the replay file's own.");
      } else {
        search_for_recording();
      }
      if (!best_) break;
      best_->replay.script = reduce_script(best_->replay.script, *this);
      best_->ran_out_of_time = is_out_of_time();
      remove_flags();
      if (!smallest || best_->replay.script.size() < smallest->replay.script.size()) smallest = best_;
    } while (!is_script && smallest->replay.script.size() > kReadableOperations && !is_out_of_time());

    if (!smallest) return std::nullopt;
    smallest->trials = trials_.count();
    smallest->replay.spec.checks_events = true;
    count_failures(*smallest);
    if (request_.replay.finding.kind != "hang") smallest->replay.spec.timeout_seconds = 0;
    return smallest;
  }

  size_t width() const override { return request_.jobs; }
  bool is_out_of_time() const override { return trials_.is_out_of_time(); }

  std::optional<Failure> first_failure(std::span<const Script> candidates) override {
    const auto hits = trials_.run(candidates.size(), [&](size_t index, const std::filesystem::path& folder) {
      return case_of({.spec = best_->replay.spec, .script = candidates[index]}, folder);
    });
    if (hits.empty()) return std::nullopt;
    const Counts& counts = hits.front().result.counts;
    best_->replay.finding = *deciding_finding(hits.front().result);
    return Failure{hits.front().index, count_in(counts, "failed_at_operation")};
  }

  void note_progress(const Script& smallest) override {
    report(fmt::format("{} operations left, after {} trials", smallest.size(), trials_.count()));
  }

 private:
  void report(const std::string& status) const { campaign_.show_status("shrinking: " + status); }

  // On a plugin that cannot be stepped, a script may fail only some of the time.
  void count_failures(Shrunk& shrunk) {
    const uint64_t finished_before = trials_.finished();
    const auto play = [&](size_t, const std::filesystem::path& folder) {
      return case_of(shrunk.replay, folder);
    };
    const auto time_ns = static_cast<uint64_t>(request_.budget_seconds * kShareForFinalRuns * 1e9);
    shrunk.final_failures = trials_.run(kFinalRuns, play, now_ns() + time_ns).size();
    shrunk.final_runs = trials_.finished() - finished_before;
  }

  // The longer the best recording so far, the more of the time left a shorter one is worth.
  double share_worth_searching() const {
    constexpr double kOperationsForWholeBudget = 300'000;
    return best_ ? std::min(0.35, static_cast<double>(best_->original_operations) / kOperationsForWholeBudget)
                 : 0.7;
  }

  void search_for_recording() {
    const double spent_before = trials_.share_of_budget_spent();
    const auto share_to_stop_at = [&] { return spent_before + (1 - spent_before) * share_worth_searching(); };
    for (; trials_.share_of_budget_spent() < share_to_stop_at() && !is_out_of_time(); attempts_ += width()) {
      report(fmt::format("looking for a short recording, {} tried", attempts_));
      const auto attempt = [&](size_t index) {
        return recording_attempt(request_.replay.spec, attempts_ + index);
      };
      const auto hits = trials_.run(
          width(), [&](size_t index, const std::filesystem::path&) { return attempt(index); },
          trials_.time_at_share_ns(share_to_stop_at()));
      std::vector<std::pair<Replay, std::string>> recordings;
      for (const Trials::Hit& hit : hits) {
        const CaseSpec spec = attempt(hit.index);
        if (auto recording = recording_in(hit)) {
          recordings.emplace_back(
              std::move(*recording),
              fmt::format("The operations are from {} with seed {}.", spec.workload, spec.seed));
        }
      }
      for (auto& [recording, origin] : recordings) adopt(std::move(recording), std::move(origin));
    }
  }

  // Takes the script if it is the shortest yet, and fails when it is played.
  void adopt(Replay replay, std::string origin) {
    constexpr double kShortestTimeoutSeconds = 3;
    if (best_ && replay.script.size() >= best_->original_operations) return;
    replay.spec.timeout_seconds =
        kShortestTimeoutSeconds + static_cast<double>(replay.script.size()) / 100'000;
    const auto fails = [&](bool checks_events) {
      replay.spec.checks_events = checks_events;
      return !trials_.run(1, [&](size_t, const auto& folder) { return case_of(replay, folder); }).empty();
    };
    if (!fails(false) && !fails(true)) return;
    const uint64_t operations = replay.script.size();
    best_ = {std::move(replay), std::move(origin), operations};
  }

  void remove_flags() {
    const auto try_spec = [&](const CaseSpec& spec) {
      if (is_out_of_time()) return;
      CaseSpec before = std::exchange(best_->replay.spec, spec);
      if (!first_failure({&best_->replay.script, 1})) best_->replay.spec = std::move(before);
    };
    // From the last, so that a flag goes before those that it depends on. The heap size stays.
    for (size_t index = best_->replay.spec.flags.size(); index-- > 0;) {
      CaseSpec spec = best_->replay.spec;
      if (spec.flags[index].starts_with("-Xmx") || spec.flags[index].find("PauseMillis") != std::string::npos)
        continue;
      spec.flags.erase(spec.flags.begin() + index);
      try_spec(spec);
    }
    CaseSpec spec = best_->replay.spec;
    if (std::exchange(spec.modes.calls_only, false)) try_spec(spec);
  }

  const ShrinkRequest& request_;
  Campaign& campaign_;
  Trials trials_;
  uint64_t attempts_ = 0;
  std::optional<Shrunk> best_;  // from the present recording
};

}  // namespace

bool can_shrink(const Replay& replay) {
  const CaseKind kind = replay.spec.kind;
  return kind == CaseKind::kStressor || kind == CaseKind::kProgram || kind == CaseKind::kScript;
}

std::optional<Shrunk> shrink(const ShrinkRequest& request, Campaign& campaign) {
  return Shrinker(request, campaign).run();
}

std::vector<std::string> readable_steps(const Shrunk& shrunk) {
  constexpr size_t kMaxSteps = 100;
  const Script& script = shrunk.replay.script;
  const bool has_threads = thread_count(script) > 1;
  std::vector<std::string> steps;
  for (const Operation& operation : std::span(script).first(std::min(script.size(), kMaxSteps))) {
    steps.push_back(has_threads ? fmt::format("thread {}: {}", operation.thread, describe(operation))
                                : describe(operation));
  }
  if (script.size() > kMaxSteps) steps.push_back(fmt::format("... and {} more", script.size() - kMaxSteps));
  return steps;
}

std::string shrunk_test(const Shrunk& result) {
  const Replay& shrunk = result.replay;
  std::string text;
  for (const Operation& operation : shrunk.script) {
    std::string line = format_script({operation});
    line.pop_back();
    text += fmt::format("{:<36} # {}\n", line, describe(operation));
  }
  return text + fmt::format(
                    "\n# @test\n# @summary These operations once led to a finding of kind {}.{}\n"
                    "# @run stress --script ${{test.file}} {}{}\n",
                    shrunk.finding.kind,
                    result.is_flaky() ? fmt::format(" They are flaky: {} of {} runs failed.",
                                                    result.final_failures, result.final_runs)
                                      : "",
                    shrunk.spec.modes.calls_only ? "--calls-only " : "", fmt::join(shrunk.spec.flags, " "));
}

std::string rerun_of_shrunk(const Shrunk& shrunk, const std::string& test_file) {
  const CaseSpec& spec = shrunk.replay.spec;
  return rerun_command(
      kInRun, {"run", test_file},
      {.common = {
           .allocator = spec.allocator, .environment = spec.environment, .extensions = spec.extensions}});
}

}  // namespace heapstress

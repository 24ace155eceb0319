// Shrinking has two halves. First it needs the failure as a list of operations, so it runs the case again
// with the threads taking turns, and records them. A failure of free-running threads may not recur that way,
// and a long recording takes long to reduce, so it also tries other seeds, fewer threads and graph-fuzz, and
// keeps the shortest recording with the same kind of finding. Then script_reducer takes over, and last the
// flags go. A recording may reduce only to a long script, so while time is left it then starts afresh.

#include "harness/replay/shrinker.hpp"

#include <fmt/format.h>

#include <thread>

#include "harness/base/files.hpp"
#include "harness/base/random.hpp"
#include "harness/model/model_json.hpp"
#include "harness/replay/script_reducer.hpp"
#include "harness/replay/trials.hpp"
#include "harness/run/operation_log.hpp"

namespace heapstress {
namespace {

constexpr const char* kFuzzer = "graph-fuzz";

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
                      .modes = {.calls_only = plan.modes.calls_only}};
  return Replay{spec, *deciding_finding(hit.result), 0, std::move(*script)};
}

class Shrinker final : public ScriptJudge {
 public:
  explicit Shrinker(const ShrinkRequest& request)
      : request_(request),
        trials_(request.scratch_folder, request.replay.finding.kind, request.budget_seconds,
                request.jobs != 0 ? request.jobs : std::clamp(std::thread::hardware_concurrency(), 1U, 8U)) {}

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
    if (request_.replay.finding.kind != "hang") smallest->replay.spec.timeout_seconds = 0;
    return smallest;
  }

  size_t width() const override { return trials_.width(); }
  bool is_out_of_time() const override { return trials_.is_out_of_time(); }

  std::optional<Failure> first_failure(std::span<const Script> candidates) override {
    const auto hits = trials_.run(candidates.size(), [&](size_t index, const std::filesystem::path& folder) {
      return case_of({.spec = best_->replay.spec, .script = candidates[index]}, folder);
    });
    if (hits.empty()) return std::nullopt;
    const Counts& counts = hits.front().result.counts;
    best_->replay.finding = *deciding_finding(hits.front().result);
    const auto operation = counts.find("failed_at_operation");
    return Failure{hits.front().index, operation == counts.end() ? 0 : operation->second};
  }

  void note_progress(const Script& smallest) override {
    report(fmt::format("{} operations left, after {} trials", smallest.size(), trials_.count()));
  }

 private:
  void report(const std::string& status) const {
    if (request_.on_progress) request_.on_progress(status);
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
  Trials trials_;
  uint64_t attempts_ = 0;
  std::optional<Shrunk> best_;  // from the present recording
};

}  // namespace

bool can_shrink(const Replay& replay) {
  const CaseKind kind = replay.spec.kind;
  return kind == CaseKind::kStressor || kind == CaseKind::kProgram || kind == CaseKind::kScript;
}

std::optional<Shrunk> shrink(const ShrinkRequest& request) { return Shrinker(request).run(); }

std::vector<std::string> readable_steps(const Script& script) {
  const bool has_threads = std::any_of(script.begin(), script.end(),
                                       [](const Operation& operation) { return operation.thread != 0; });
  std::vector<std::string> steps;
  for (const Operation& operation : script) {
    steps.push_back(has_threads ? fmt::format("thread {}: {}", operation.thread, describe(operation))
                                : describe(operation));
  }
  return steps;
}

std::string shrunk_test(const Replay& shrunk) {
  std::string text;
  for (const Operation& operation : shrunk.script) {
    std::string line = format_script({operation});
    line.pop_back();
    text += fmt::format("{:<36} # {}\n", line, describe(operation));
  }
  return text + fmt::format(
                    "\n# @test\n# @summary These operations once led to a finding of kind {}.\n"
                    "# @run stress --script ${{test.file}} {}{}\n",
                    shrunk.finding.kind, shrunk.spec.modes.calls_only ? "--calls-only " : "",
                    fmt::join(shrunk.spec.flags, " "));
}

}  // namespace heapstress

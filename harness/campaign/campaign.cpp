#include "harness/campaign/campaign.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "harness/base/files.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/model/model_json.hpp"
#include "harness/model/run_result.hpp"
#include "harness/plugin/heap_flags.hpp"
#include "harness/supervise/process.hpp"
#include "harness/supervise/run_case.hpp"

namespace heapstress {
namespace {

// Rewriting result.json takes at most one part in this many of the run's time.
constexpr uint64_t kSaveTimeShare = 20;

ExitCode exit_code_of(const RunResult& run, bool allow_flaky) {
  ExitCode worst = kExitPassed;
  bool has_a_pass = false;
  for (const CaseResult& result : run.cases) {
    const Verdict verdict =
        result.verdict == Verdict::kFlaky && allow_flaky ? Verdict::kPassed : result.verdict;
    // In a certification the allocator is on trial, and a hang is its failure.
    const bool is_error =
        verdict == Verdict::kError || (verdict == Verdict::kTimedOut && run.command != "certify");
    worst = std::max(worst, is_error              ? kExitError
                            : is_failure(verdict) ? kExitFailed
                            : is_untested(result) ? kExitUntested
                                                  : kExitPassed);
    has_a_pass = has_a_pass || verdict == Verdict::kPassed;
  }
  return has_a_pass ? worst : std::max(worst, kExitUntested);
}

// As jtreg's: "Test results: passed: 3; failed: 1".
std::string summary_line(const std::vector<CaseResult>& cases) {
  std::map<Verdict, size_t> totals;
  for (const CaseResult& result : cases) ++totals[result.verdict];
  Arguments parts;
  for (const auto& [verdict, total] : totals) parts.push_back(fmt::format("{}: {}", name_of(verdict), total));
  return "Test results: " + (parts.empty() ? "no tests selected" : join(parts, "; "));
}

std::string stress_command(const CaseSpec& spec, const Arguments& passed_variables) {
  Options options{.common = spec, .passed_variables = passed_variables};
  if (spec.kind == CaseKind::kStressor || spec.kind == CaseKind::kMalloc)
    return rerun_command(kInStress, {"stress", spec.workload}, options);
  options.script = spec.workload;
  return spec.kind == CaseKind::kScript ? rerun_command(kInStress, {"stress"}, options) : "";
}

// The worker inherits these anyway; this puts them on record. `--env NAME` keeps one off it.
void add_tuning(const Allocator& allocator, const Options& options, CaseSpec& spec) {
  for (const auto& [name, value] : allocator.tuning) {
    const bool is_private =
        std::ranges::count(options.passed_variables, name) != 0 && !options.variable_values.contains(name);
    if (!is_private) spec.environment.emplace(name, value);
  }
}

void add_replay_file(const CaseSpec& spec, const CaseHandling& handling, CaseResult& result) {
  Replay replay = replay_of(spec, result);
  if (handling.program != nullptr) replay.program = *handling.program;
  const auto file = handling.folder / kReplayFileName;
  write_replay(file, replay);
  result.files["replay"] = file;
  for (Finding& finding : result.findings) {
    if (finding.reproducer.empty() && is_fault(finding)) finding.reproducer = file;
  }
}

void add_core_file(const std::filesystem::path& working_folder, CaseResult& result) {
  for (const auto& entry : std::filesystem::directory_iterator(working_folder)) {
    if (entry.path().filename().native().starts_with("core")) result.files["core"] = entry.path();
  }
  if (result.files.contains("core")) return;
  result.reason =
      fmt::format("no core file came to its folder; see 'ulimit -Hc', and core_pattern, which is {}",
                  trim(read_file("/proc/sys/kernel/core_pattern")));
}

void run_debugger(Campaign& campaign, const Finding& finding, const RunningProcess& worker) {
  static std::mutex terminal;
  const std::lock_guard lock(terminal);
  campaign.print(fmt::format("Stopped at {}: {}\n", finding.kind, finding.message));
  if (std::system(fmt::format("{} -p {}", campaign.options().debugger, worker.id()).c_str()) != 0) {
    campaign.print("The debugger failed\n");
  }
}

}  // namespace

uint64_t memory_needed_bytes(const Arguments& flags) try {
  // The shadow graph can take as much again as the heap.
  return 256 * kMiB + 2 * max_heap_bytes_for(flags, 64 * kMiB);
} catch (const UsageError&) {
  return 0;  // the size is misspelt, so no heap will be made
}

std::string utc_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

Campaign::Campaign(const Options& options, ResultConsumers consumers, bool resuming)
    : options_(options),
      consumers_(std::move(consumers)),
      folder_(options.out, resuming),
      resuming_(resuming) {
  catch_interrupts();
  std::signal(SIGPIPE, SIG_IGN);  // `| head` must not cost the results
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  Arguments words = options.arguments;
  words.insert(words.begin(), options.command);
  result_ = {options.command, heapstress_command(words), std::string(installation::version()), host,
             utc_now()};
  std::filesystem::create_directory(folder_.path() / "cases");
  if (!resuming || !holds_a_result(folder_.path())) write_result_file(result_, folder_.path());
}

Campaign::~Campaign() {
  if (finished_) return;
  try {
    if (!result_.cases.empty()) {
      write_reports(false);
    } else if (!resuming_) {
      folder_.undo();
    }
  } catch (const std::exception&) {
    // The error that ended the campaign is on its way to the user, and is likely the cause of this one.
  }
}

Capacity Campaign::capacity(uint64_t usual_jobs) const {
  if (!options_.debugger.empty()) return {1};
  return {options_.jobs != 0 ? options_.jobs : std::max<uint64_t>(usual_jobs, 1)};
}

bool Campaign::is_stopping() const {
  return interrupted() || (options_.fail_fast && has_failed_) || (stop_at_ns != 0 && now_ns() >= stop_at_ns);
}

std::string Campaign::why_stopping() const {
  return interrupted()                       ? "interrupted"
         : options_.fail_fast && has_failed_ ? "another case had failed"
                                             : "the time was up";
}

CaseResult Campaign::run_case(CaseSpec spec, CaseHandling handling) {
  const Allocator& allocator = find_allocator(spec.allocator);
  if (allocator.is_malloc) add_tuning(allocator, options_, spec);  // its worker writes them into reproducers
  if (handling.folder.empty()) handling.folder = folder_.make_case_folder(spec.id);
  WorkerSetup setup{.preload = allocator.is_malloc ? "" : allocator.sanitizer_runtime,
                    .runs_exit_handlers = allocator.counts_coverage && !allocator.is_malloc,
                    .working_folder = handling.working_folder,
                    .capture_stacks = !handling.is_trial,
                    .stop_at_ns = handling.stop_at_ns != 0 ? handling.stop_at_ns : stop_at_ns,
                    .cancelled = handling.cancelled};
  if (handling.shows_output) setup.on_output = [this](std::string_view bytes) { print(bytes); };
  if (!handling.is_trial) {
    setup.wrapper = split_words(options_.wrapper);
    setup.on_progress = [&, start_ns = now_ns()](const Counts& counts) {
      show_status(fmt::format("running   {} ({:.0f} s)", spec.id, seconds_since(start_ns)), counts);
    };
  }
  const bool is_inspected = !handling.is_trial && !handling.is_expected_to_fail && !allocator.is_malloc;
  if (is_inspected && (options_.keeps_core || !options_.debugger.empty())) {
    if (options_.keeps_core && setup.working_folder.empty()) setup.working_folder = handling.folder;
    setup.at_finding = [this](const Finding& finding, RunningProcess& worker) {
      if (!options_.debugger.empty()) run_debugger(*this, finding, worker);
      if (options_.keeps_core) dump_core(worker);
    };
  }

  CaseResult result;
  try {
    CaseSpec launched = spec;
    if (!setup.wrapper.empty() && options_.common.timeout_seconds == 0)
      launched.timeout_seconds *= kSlowdownUnderWrapper;
    result = supervise_worker(launched, handling.folder, setup);
  } catch (const std::runtime_error& refusal) {
    const bool is_usage = dynamic_cast<const UsageError*>(&refusal) != nullptr;
    if (!handling.refusal_verdict || (allocator.is_malloc && !is_usage)) throw;
    if (handling.refusal_baseline != nullptr) try_allocator(*handling.refusal_baseline);
    result = {spec.id, spec.allocator, spec.seed, is_usage ? *handling.refusal_verdict : Verdict::kError,
              refusal.what()};
  }
  if (handling.is_trial) return result;

  result.build_id = allocator.build_id;
  add_tuning(allocator, options_, spec);
  result.environment = spec.environment;
  result.rerun = stress_command(spec, options_.passed_variables);
  if (handling.shows_output) result.output.clear();  // output.log keeps it
  if (deciding_finding(result) != nullptr && !handling.is_expected_to_fail) {
    add_replay_file(spec, handling, result);
    if (is_inspected && options_.keeps_core) add_core_file(setup.working_folder, result);
  }
  return result;
}

void Campaign::add(CaseResult result, Shown shown) {
  folder_.make_paths_relative(result);
  note_verdict(result.verdict);
  show(result, shown);
  update([&] { result_.cases.push_back(std::move(result)); });
}

void Campaign::show(CaseResult result, Shown shown) {
  if (shown == Shown::kNot) return;
  if (shown == Shown::kBriefly) {
    result.findings.clear();
    result.output.clear();
  }
  for (const auto& consumer : consumers_) consumer->on_case(result, folder_.shortest_spelling());
}

void Campaign::note_verdict(Verdict verdict) {
  if (is_failure(verdict) && !(verdict == Verdict::kFlaky && options_.allow_flaky)) has_failed_ = true;
}

void Campaign::update(const std::function<void()>& change, bool saves_at_once) {
  const std::lock_guard lock(mutex_);
  change();
  unsaved_ = true;
  if (saves_at_once) next_save_ns_ = 0;
  save_when_due();
}

void Campaign::print(std::string_view text) {
  for (const auto& consumer : consumers_) consumer->on_text(text);
}

void Campaign::show_status(const std::string& activity, const Counts& so_far) {
  const std::string line = status_prefix ? status_prefix() + activity : activity;
  for (const auto& consumer : consumers_) consumer->on_status(line, so_far);
  const std::lock_guard lock(mutex_);
  save_when_due();
}

ExitCode Campaign::write_reports(bool complete) {
  const ExitCode code = exit_code_of(result_, options_.allow_flaky);
  result_.complete = complete;
  result_.verdict = code >= kExitFailed               ? Verdict::kFailed
                    : code == kExitPassed && complete ? Verdict::kPassed
                                                      : Verdict::kNotRun;
  result_.seconds = seconds_since(start_ns_);
  write_result_file(result_, folder_.path());
  for (const auto& consumer : consumers_) consumer->on_run(result_, folder_.path());
  return code;
}

int Campaign::finish(const std::string& own_summary) {
  finished_ = true;
  print((own_summary.empty() ? summary_line(result_.cases) : own_summary) + "\n");
  const ExitCode code = write_reports(!interrupted());
  print(fmt::format("{} written to {}\n", interrupted() ? "Interrupted. Results so far" : "Results",
                    folder_.shortest_spelling().string()));
  return interrupted() ? kExitInterrupted : code;
}

void Campaign::save_when_due() {
  const uint64_t begin_ns = now_ns();
  if (!unsaved_ || begin_ns < next_save_ns_) return;
  try {
    const bool has_failure = exit_code_of(result_, options_.allow_flaky) >= kExitFailed;
    result_.verdict = has_failure ? Verdict::kFailed : Verdict::kNotRun;
    result_.seconds = seconds_since(start_ns_);
    write_result_file(result_, folder_.path());
    unsaved_ = false;
  } catch (const FileError& error) {
    // The disk may have room again by the end, and finish() fails if it has not.
    for (const auto& consumer : consumers_) consumer->on_status(error.what(), {});
  }
  next_save_ns_ = begin_ns + (now_ns() - begin_ns) * kSaveTimeShare;
}

}  // namespace heapstress

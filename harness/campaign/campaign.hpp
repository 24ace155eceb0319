#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "harness/base/clock.hpp"
#include "harness/campaign/options.hpp"
#include "harness/campaign/pool.hpp"
#include "harness/campaign/result_folder.hpp"
#include "harness/model/run_result.hpp"
#include "harness/replay/replay_file.hpp"

namespace heapstress {

enum ExitCode : int {
  kExitPassed = 0,
  kExitUntested = 1,
  kExitFailed = 2,
  kExitError = 3,
  kExitUsage = 4,
  kExitBadFile = 5,
  kExitInterrupted = 130,
};

// What a source of cases wants done with one of them.
struct CaseHandling {
  std::filesystem::path folder;          // empty for a new one in the result folder
  std::filesystem::path working_folder;  // empty for the current one
  bool shows_output = false;             // as it comes
  bool is_expected_to_fail = false;      // so a failure gets no replay file
  bool is_trial = false;                 // nor stacks, a debugger or a line of progress
  uint64_t stop_at_ns = 0;               // by now_ns(); a case cut short there, or by `cancelled`, is not-run
  const std::atomic<bool>* cancelled = nullptr;
  const ProgramSource* program = nullptr;  // of a .cpp test, for its replay file
  // What a case gets if the allocator refuses it, though not the flags of `refusal_baseline`. Without this,
  // or if those are refused too, the refusal is thrown.
  std::optional<Verdict> refusal_verdict;
  const CaseSpec* refusal_baseline = nullptr;
};

enum class Shown { kWhole, kBriefly, kNot };

// One command's cases, from their start to its exit code. The commands are sources of jobs, which run cases
// through run_case and hand their results to add. Those go to result.json and to every consumer. Any thread
// may call all but result and finish.
class Campaign {
 public:
  // Claims options.out; see ResultFolder. From here on Ctrl-C only makes is_stopping() true.
  Campaign(const Options& options, ResultConsumers consumers, bool resuming = false);
  ~Campaign();  // without finish(), reports the cases so far as a run that did not finish

  const Options& options() const { return options_; }
  ResultFolder& folder() { return folder_; }
  RunResult& result() { return result_; }  // only within update(), or while no job runs

  // For run_jobs: as many as --jobs says, or else `usual_jobs`.
  Capacity capacity(uint64_t usual_jobs) const;
  // After Ctrl-C, the deadline, or a failure under --fail-fast. Sources then start nothing more.
  bool is_stopping() const;
  std::string why_stopping() const;

  // The one way to run a case: in a fresh worker, with its progress shown, and with its rerun line and its
  // evidence attached. Paths in the result are absolute.
  CaseResult run_case(CaseSpec spec, CaseHandling handling = {});

  void add(CaseResult result, Shown shown = Shown::kWhole);
  // For a source that keeps its own books, within update().
  void show(CaseResult result, Shown shown);
  void note_verdict(Verdict verdict);
  // Calls `change`, which may use result(), while no other thread does.
  void update(const std::function<void()>& change, bool saves_at_once = false);
  void print(std::string_view text);
  void show_status(const std::string& activity, const Counts& so_far = {});

  // Writes every report for the results as they stand.
  ExitCode write_reports(bool complete);
  // The same, and then prints the summary and returns the exit code.
  int finish(const std::string& own_summary = "");

  // Both are set before any job runs.
  uint64_t stop_at_ns = 0;  // by now_ns(); zero for no deadline
  std::function<std::string()> status_prefix;

 private:
  void save_when_due();  // with the mutex held

  const Options& options_;
  const ResultConsumers consumers_;
  ResultFolder folder_;
  const bool resuming_;
  const uint64_t start_ns_ = now_ns();
  std::atomic<bool> has_failed_ = false;

  std::mutex mutex_;
  RunResult result_;
  uint64_t next_save_ns_ = 0;
  bool unsaved_ = false;
  bool finished_ = false;
};

// A generous estimate of what a worker with these words among its flags takes at its peak.
uint64_t memory_needed_bytes(const Arguments& flags);

std::string utc_now();  // "2026-03-01T02:00:00Z"

}  // namespace heapstress

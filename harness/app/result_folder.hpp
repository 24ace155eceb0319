#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#include "harness/app/folder_claim.hpp"
#include "harness/app/option_parser.hpp"
#include "harness/model/run_result.hpp"
#include "harness/supervise/run_case.hpp"
#include "reports/console/console.hpp"

namespace heapstress {

void add_out_option(OptionParser& parser, std::string& out);  // --out

std::string utc_now();  // "2026-03-01T02:00:00Z"

struct ExitRules {
  bool hang_is_failure = false;  // exit 2, not 3: the allocator is on trial
  bool allow_flaky = false;
};

// The results of one command: its folder, its console and its exit code. Any thread may call run,
// make_case_folder and add.
class ResultFolder {
 public:
  // See FolderClaim. Throws a FileError if the folder is unwritable, is in use, or holds someone else's file
  // under a name that a run writes. From here on Ctrl-C only makes interrupted() true.
  explicit ResultFolder(const std::string& out, bool resuming = false);
  ~ResultFolder();  // without finish(), leaves result.json with the cases so far

  const std::filesystem::path& path() const { return claim_.path(); }  // absolute
  Console& console() { return console_; }
  RunResult& result() { return result_; }  // only while no other thread adds

  // A new empty folder, with a safe name made from the id.
  std::filesystem::path make_case_folder(const std::string& case_id);

  // run_case in a new case folder, with progress shown. A failed case gets its replay file, and a stressor
  // its rerun command. Pass the result to add(), changed or not.
  CaseResult run(const CaseSpec& spec, WorkerSetup setup = {});

  // Both show that the run is alive, and save results that are waiting.
  void show_status(const std::string& line);
  void show_progress(const std::string& case_id, double seconds, const Counts& counts);

  // Records a case, with its absolute paths made relative, and prints it unless `quietly`.
  void add(CaseResult result, bool quietly = false);

  void make_paths_relative(CaseResult& result) const;
  // Calls `change`, which may use result(), while no other thread does.
  void update(const std::function<void()>& change);

  // Writes every report, prints the summary, and returns the exit code.
  int finish(const ExitRules& rules = {}, const std::string& own_summary = "");

 private:
  void save();
  void save_when_due();  // with the mutex held

  FolderClaim claim_;
  const bool resuming_;
  Console console_;
  std::mutex mutex_;
  RunResult result_;
  std::map<std::string, uint64_t> case_folder_uses_;
  uint64_t start_ns_;
  uint64_t next_save_ns_ = 0;
  bool unsaved_ = false;
  bool finished_ = false;
};

}  // namespace heapstress

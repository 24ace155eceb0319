#pragma once

#include <map>
#include <string>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "harness/model/case_spec.hpp"
#include "harness/model/run_result.hpp"

// Every option of every command, from one table that also gives the help, rerun lines and case ids.
namespace heapstress {

// Where options are read: after a command, or in an action of a test.
enum Scope : uint32_t {
  kInStress = 1 << 0,
  kInRun = 1 << 1,
  kInCertify = 1 << 2,
  kInSelftest = 1 << 3,
  kInNightly = 1 << 4,
  kInReplay = 1 << 5,
  kInBench = 1 << 6,
  kInCheck = 1 << 7,
  kInReport = 1 << 8,
  kInList = 1 << 9,
  kInStressAction = 1 << 10,
  kInProgramAction = 1 << 11,
};

// Zero and empty leave a choice to the command.
struct Options {
  std::string command;
  Arguments arguments;  // as typed after the command, without values that are not to be recorded
  Arguments operands;

  // What shapes a case. `common` has no allocator until a source of cases picks one of `allocators`.
  CaseSpec common{.allocator = ""};
  bool has_seed = false;  // or else common.seed is fresh
  Arguments allocators;
  Arguments passed_variables;  // names whose values are the user's own, and are never recorded
  std::map<std::string, Arguments> variable_values;  // all that --env gave each name; a night tries each
  std::string script;
  double threads_factor = 1, iterations_factor = 1, timeout_factor = 1;
  std::string ignore_rule = "error";

  // The campaign
  std::string out;
  uint64_t jobs = 0;
  bool fail_fast = false, allow_flaky = false, list_only = false, verbose = false;
  Shard shard;
  double budget_seconds = 0;
  std::string history;
  std::string wrapper, debugger;
  bool keeps_core = false;

  // run
  Arguments keyword_expressions, exclude_lists, match_lists, statuses;
  std::string base_folder;
  bool verify_exclude = false, retain = false;
  uint64_t repeat = 1, retries = 0;

  // certify
  std::string profile = "quick";
  Arguments waivers, only_requirements;

  // nightly
  Arguments flag_sets, slurm_options;
  std::string matrix_file, slurm_submitter;
  uint64_t rounds = UINT64_MAX, slurm_tasks = 0, slurm_task = 0;
  double shrink_seconds = 60;
  bool resume = false;

  // replay, bench and check
  bool shrink = false, verify = false;
  uint64_t attempts = 0, steps = 0, scale = 1;
  Arguments printed_events;
};

// Thrown by parse_options on --help.
struct HelpRequest : UsageError {
  HelpRequest() : UsageError("--help is out of place") {}
};

// Adds the arguments to `options`. Those that start with -X are flags for the allocator. Of a repeated option
// that is no list, the last value wins. Throws a UsageError that names the cause.
Options parse_options(Scope scope, const Arguments& arguments, Options options = {});
bool looks_secret(const std::string& variable);  // by its name, so that its value is never recorded
std::string options_help(Scope scope);
Arguments option_spellings(Scope scope);  // "--threads", "-t", ...

// The named options, in that order, as they would be typed. Those at their defaults are left out.
Arguments spell_options(const Arguments& names, Options options);
// The shell command that runs a case again: `start`, and then all that shapes a case in that scope.
std::string rerun_command(Scope scope, Arguments start, Options options);
// shell_words with this program in front: "heapstress" if PATH finds it, and otherwise its path.
std::string heapstress_command(const Arguments& arguments);

}  // namespace heapstress

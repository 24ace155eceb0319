#include "suites/nightly/nightly_options.hpp"

#include <algorithm>

#include "harness/app/case_options.hpp"
#include "harness/app/result_folder.hpp"
#include "harness/base/units.hpp"
#include "suites/engine/scheduler.hpp"

namespace heapstress {
namespace {

constexpr unsigned kCoresForEachJob = 4;  // a stressor's usual number of threads
constexpr uint64_t kMaxJobs = 256;

void add_matrix_options(OptionParser& parser, Matrix& matrix, std::string& file) {
  const auto add_allocators = [&matrix](const std::string& names) {
    const bool is_path = names.find('/') != std::string::npos;
    for (const std::string_view name :
         is_path ? std::vector<std::string_view>{names} : suites::split(names, ',')) {
      matrix.allocators.push_back({std::string(suites::trim(name))});
    }
  };
  parser.add_value(
      "allocator,a", "NAME", add_allocators,
      "an allocator's name or path, or 'all' for the bundled ones; may be repeated; by default g1");
  parser.add_value(
      "flags", "FLAGS",
      [&matrix](const std::string& text) { matrix.flag_sets.push_back(split_flag_set(text)); },
      "one set of -X flags for the collectors, in quotes; may be repeated. A bare -X flag joins every set.");
  parser.add_text("matrix", "FILE", file,
                  "targets, allocators and sets of flags as JSON; options replace its lists");
}

Matrix overridden(Matrix from_file, Matrix from_options) {
  if (!from_options.targets.empty()) from_file.targets = std::move(from_options.targets);
  if (!from_options.allocators.empty()) from_file.allocators = std::move(from_options.allocators);
  if (!from_options.flag_sets.empty()) from_file.flag_sets = std::move(from_options.flag_sets);
  return from_file;
}

void refuse_contradictions(const NightlyOptions& options) {
  if (options.budget_seconds == 0) throw UsageError("nightly needs a --budget, as in --budget 8h");
  if (options.resume && options.history.empty())
    throw UsageError("--resume needs the --history of that night");
  if (options.slurm_tasks == 0 && !options.slurm_options.empty())
    throw UsageError("--slurm-option needs --slurm");
  if (options.slurm_tasks != 0 && options.resume)
    throw UsageError("--resume cannot be combined with --slurm");
  if (options.slurm_tasks != 0 && options.shard.count != 0)
    throw UsageError("--slurm makes its own shards; leave out --shard");
}

// A task gets the submitter's own arguments. It runs one shard, and leaves the history to the submitter.
void become_task(NightlyOptions& options, uint64_t task) {
  options.shard = {static_cast<uint32_t>(task), static_cast<uint32_t>(options.slurm_tasks)};
  options.out = task_folder(options.submitter_folder, task);
  options.history.clear();
  options.slurm_tasks = 0;
}

}  // namespace

NightlyOptions parse_nightly_options(const Arguments& arguments) {
  NightlyOptions options{.common = {.seed = fresh_seed()},
                         .jobs = std::max(1U, suites::usable_cores() / kCoresForEachJob)};
  std::string matrix_file;
  uint64_t task = 0;
  OptionParser parser;
  parser.add_duration("budget", options.budget_seconds, "how long the night lasts, as 20m or 8h");
  parser.add_count("rounds", options.rounds, "end early, once every case has had N fresh seeds", 1);
  parser.add_value(
      "shrink-time", "TIME",
      [&](const std::string& value) {
        options.shrink_seconds = parse_duration_seconds(value, "--shrink-time");
      },
      "the most time for shrinking each bug's first hit; by default 1m, and 0 for none");
  add_matrix_options(parser, options.matrix, matrix_file);
  parser.add_text("history", "FILE", options.history,
                  "the SQLite file that remembers nights; made if missing");
  parser.add_switch("resume", options.resume, "carry on with this matrix's last night, if it did not finish");
  add_out_option(parser, options.out);
  parser.add_count("jobs,j", options.jobs, "cases at once; by default one for every four cores", 1, kMaxJobs);
  add_shard_option(parser, options.shard);
  parser.add_count("slurm", options.slurm_tasks,
                   "run the night as a Slurm job array of N tasks, and merge them", 1, kMaxShards);
  parser.add_list("slurm-option", "OPTION", options.slurm_options,
                  "for sbatch, as --slurm-option=--partition=gc; may be repeated");
  parser.add_switch("verbose,v", options.verbose, "print every run, and not only each case's first");
  add_seed_option(parser, options.common.seed);
  add_threads_option(parser, options.common);
  parser.add_duration("time", options.common.seconds, "how long one run of a stressor lasts");
  parser.add_count("iterations", options.common.iterations, "the same, in rounds on each thread", 1);
  add_limit_options(parser, options.common);
  add_mode_options(parser, options.common.modes);
  parser.add_count("slurm-task", task, "", 1, kMaxShards);
  parser.add_text("slurm-submitter", "DIR", options.submitter_folder, "");
  const ParsedArguments parsed = parser.parse(arguments);

  options.matrix.targets = parsed.operands;
  options.common.flags = parsed.allocator_flags;
  if (!matrix_file.empty()) options.matrix = overridden(read_matrix_file(matrix_file), options.matrix);
  refuse_contradictions(options);
  if (task != 0) become_task(options, task);
  return options;
}

std::filesystem::path task_folder(const std::filesystem::path& submitter_folder, uint64_t task) {
  return submitter_folder / "tasks" / std::to_string(task);
}

}  // namespace heapstress

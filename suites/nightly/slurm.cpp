#include "suites/nightly/slurm.hpp"

#include <fmt/core.h>

#include <cmath>

#include "harness/base/files.hpp"
#include "harness/base/installation.hpp"
#include "harness/supervise/process.hpp"
#include "reports/json/result_file.hpp"
#include "suites/engine/text.hpp"
#include "suites/nightly/merge.hpp"

namespace heapstress {
namespace {

constexpr double kSlackMinutes = 5;
constexpr double kClientTimeoutSeconds = 120;

std::string task_script(const Arguments& arguments, const NightlyOptions& options,
                        const std::filesystem::path& folder) {
  const Arguments before = {installation::prefix() / "bin/heapstress", "nightly",           "--seed",
                            std::to_string(options.common.seed),       "--slurm-submitter", folder};
  return fmt::format("#!/bin/sh\ncd {} &&\nexec {} --slurm-task \"$SLURM_ARRAY_TASK_ID\" {}\n",
                     shell_words({std::filesystem::current_path()}), shell_words(before),
                     shell_words(arguments));
}

// In sbatch's file names a percent sign starts a pattern.
std::string without_patterns(const std::string& path) {
  std::string literal;
  for (const char letter : path) literal.append(letter == '%' ? 2 : 1, letter);
  return literal;
}

// The user's options follow ours, and so win.
Arguments sbatch_arguments(const NightlyOptions& options, const std::filesystem::path& script) {
  Arguments words = {"sbatch",
                     "--wait",
                     "--parsable",
                     "--job-name=heapstress",
                     fmt::format("--array=1-{}", options.slurm_tasks),
                     fmt::format("--time={:.0f}", std::ceil(options.budget_seconds / 60 + kSlackMinutes)),
                     fmt::format("--output={}/%a.log", without_patterns(script.parent_path()))};
  words.insert(words.end(), options.slurm_options.begin(), options.slurm_options.end());
  words.push_back(script);
  return words;
}

void submit_and_wait(const Arguments& sbatch, Console& console) {
  // sbatch buffers the job's id when it writes to a pipe, and the id is needed to cancel the job.
  Arguments argv = {"stdbuf", "-oL"};
  argv.insert(argv.end(), sbatch.begin(), sbatch.end());
  std::string printed;
  std::string job;  // "ID" or "ID;CLUSTER"
  const auto watch_for_job = [&](std::string_view bytes) {
    if (!job.empty()) return;
    printed += bytes;
    const std::string whole_lines = printed.substr(0, printed.rfind('\n') + 1);
    for (const std::string_view line : suites::split(whole_lines, '\n')) {
      if (!line.empty() &&
          line.substr(0, line.find(';')).find_first_not_of("0123456789") == std::string::npos)
        job = line;
    }
    if (!job.empty()) console.print(fmt::format("Submitted Slurm job {}; waiting for it\n", job));
  };
  const ProcessResult ended = run_process({.argv = argv, .on_output = watch_for_job});

  if (job.empty() && ended.ending != Ending::kStopped && ended.exit_code != 0) {
    throw UsageError("sbatch refused the job: " + suites::join(suites::split_words(ended.output)));
  }
  if (!job.empty() && ended.ending != Ending::kExited) {
    const size_t semicolon = job.find(';');
    Arguments scancel = {"scancel", job.substr(0, semicolon)};
    if (semicolon != std::string::npos) scancel.push_back("--clusters=" + job.substr(semicolon + 1));
    console.print(
        run_process({.argv = scancel, .timeout_seconds = kClientTimeoutSeconds, .stop_on_interrupt = false})
            .output);
  }
}

// Returns why the task is missing, or nothing if it finished.
std::optional<std::string> merge_task(const std::filesystem::path& folder, ResultFolder& results) {
  ResultPart part{folder};
  try {
    part.result = read_result_file(folder);
  } catch (const FileError&) {
    return "the task left no usable result";
  }
  const bool complete = part.result.complete;
  merge_part(std::move(part), results);
  if (!complete) return "the task was stopped before it had finished";
  return std::nullopt;
}

}  // namespace

void require_sbatch() {
  try {
    run_process({.argv = {"sbatch", "--version"}, .timeout_seconds = kClientTimeoutSeconds});
  } catch (const FileError& error) {
    throw FileError(fmt::format("--slurm needs Slurm's sbatch in PATH ({})", error.what()));
  }
}

void run_on_slurm(const Arguments& arguments, const NightlyOptions& options, ResultFolder& results) {
  const auto script = task_folder(results.path(), 1).replace_filename("task.sh");
  std::filesystem::create_directories(script.parent_path());
  write_file(script, task_script(arguments, options, results.path()));
  write_result_file(results.result(), results.path());  // the tasks read the failing seeds from it
  submit_and_wait(sbatch_arguments(options, script), results.console());

  for (uint64_t task = 1; task <= options.slurm_tasks; ++task) {
    const auto folder = task_folder(results.path(), task);
    const auto cause = merge_task(folder, results);
    if (!cause) continue;
    CaseResult missing = missing_results(fmt::format("task {}/{}", task, options.slurm_tasks), *cause);
    if (const auto log = folder.string() + ".log"; std::filesystem::exists(log))
      missing.files["output"] = log;
    results.add(std::move(missing));
  }
}

}  // namespace heapstress

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <csignal>

#include "harness/base/files.hpp"
#include "harness/model/run_result.hpp"
#include "harness/supervise/process.hpp"
#include "suites/nightly/night.hpp"

namespace heapstress {
namespace {

constexpr double kSlackMinutes = 5;
constexpr double kClientTimeoutSeconds = 120;

std::string task_script(const Options& options, const std::filesystem::path& folder) {
  const Arguments before = {installation::prefix() / "bin/heapstress", "nightly",           "--seed",
                            std::to_string(options.common.seed),       "--slurm-submitter", folder};
  return fmt::format("#!/bin/sh\ncd {} &&\nexec {} --slurm-task \"$SLURM_ARRAY_TASK_ID\" {}\n",
                     shell_words({std::filesystem::current_path()}), shell_words(before),
                     shell_words(options.arguments));
}

// Slurm's default of one lets no two threads race. More than the nodes have would be refused.
uint64_t processors_for_a_task() {
  constexpr uint64_t kUsualThreads = 4;
  uint64_t most = 0;
  try {
    const ProcessResult listed = run_process({.argv = {"sinfo", "--noheader", "--exact", "--format=%c"},
                                              .timeout_seconds = kClientTimeoutSeconds,
                                              .separate_errors = true});
    for (const std::string& word : split_words(listed.output))
      most = std::max<uint64_t>(most, std::strtoull(word.c_str(), nullptr, 10));
  } catch (const FileError&) {
    // Without sinfo, sbatch will say if there is no such node.
  }
  return most == 0 ? kUsualThreads : std::min(most, kUsualThreads);
}

// The user's options follow ours, and so win.
Arguments sbatch_arguments(const Options& options, const std::filesystem::path& script) {
  // In sbatch's file names a percent sign starts a pattern.
  const std::string log_folder = boost::replace_all_copy(script.parent_path().string(), "%", "%%");
  Arguments words = {"sbatch",
                     "--wait",
                     "--parsable",
                     "--job-name=heapstress",
                     "--open-mode=append",  // a requeued task keeps its log
                     fmt::format("--cpus-per-task={}", processors_for_a_task()),
                     fmt::format("--array=1-{}", options.slurm_tasks),
                     fmt::format("--time={:.0f}", std::ceil(options.budget_seconds / 60 + kSlackMinutes)),
                     fmt::format("--output={}/%a.log", log_folder)};
  // Those two would hide the job's id, without which it cannot be cancelled.
  std::ranges::copy_if(options.slurm_options, std::back_inserter(words),
                       [](const std::string& option) { return option != "--quiet" && option != "-Q"; });
  words.push_back(script);
  return words;
}

void submit_and_wait(const Arguments& sbatch, Campaign& campaign) {
  // sbatch buffers the job's id when it writes to a pipe, and the id is needed to cancel the job.
  Arguments argv = {"stdbuf", "-oL"};
  argv.insert(argv.end(), sbatch.begin(), sbatch.end());
  std::string printed;
  std::string job;  // "ID" or "ID;CLUSTER"
  const auto watch_for_job = [&](std::string_view bytes) {
    if (!job.empty()) return;
    printed += bytes;
    const std::string whole_lines = printed.substr(0, printed.rfind('\n') + 1);
    for (const std::string_view line : split(whole_lines, '\n')) {
      if (!line.empty() &&
          line.substr(0, line.find(';')).find_first_not_of("0123456789") == std::string::npos)
        job = line;
    }
    if (!job.empty()) campaign.print(fmt::format("Submitted Slurm job {}; waiting for it\n", job));
  };
  const ProcessResult ended = run_process({.argv = argv, .on_output = watch_for_job});

  // With tasks that ran, sbatch's exit code is theirs.
  const bool has_run = std::filesystem::exists(task_folder(campaign.folder().path(), 1));
  if (job.empty() && !has_run && ended.ending != Ending::kStopped && ended.exit_code != 0) {
    throw UsageError("sbatch refused the job: " + join(split_words(ended.output)));
  }
  if (!job.empty() && ended.ending != Ending::kExited) {
    const size_t semicolon = job.find(';');
    Arguments scancel = {"scancel", job.substr(0, semicolon)};
    if (semicolon != std::string::npos) scancel.push_back("--clusters=" + job.substr(semicolon + 1));
    campaign.print(
        run_process({.argv = scancel, .timeout_seconds = kClientTimeoutSeconds, .stop_on_interrupt = false})
            .output);
  }
}

// Returns why the task is missing, or nothing if it finished.
std::optional<std::string> merge_task(const std::filesystem::path& folder, Campaign& campaign) {
  ResultPart part{folder};
  try {
    part.result = read_result_file(folder);
  } catch (const FileError&) {
    return "the task left no usable result";
  }
  const bool complete = part.result.complete;
  merge_part(std::move(part), campaign);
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

std::filesystem::path task_folder(const std::filesystem::path& submitter_folder, uint64_t task) {
  return submitter_folder / "tasks" / std::to_string(task);
}

void run_on_slurm(Campaign& campaign) {
  const Options& options = campaign.options();
  std::signal(SIGHUP, SIG_IGN);  // a dropped terminal is no reason to cancel hours of work
  const auto script = task_folder(campaign.folder().path(), 1).replace_filename("task.sh");
  std::filesystem::create_directories(script.parent_path());
  write_file(script, task_script(options, campaign.folder().path()));
  write_result_file(campaign.result(), campaign.folder().path());  // the tasks read the failing seeds from it
  submit_and_wait(sbatch_arguments(options, script), campaign);

  for (uint64_t task = 1; task <= options.slurm_tasks; ++task) {
    const auto folder = task_folder(campaign.folder().path(), task);
    const auto cause = merge_task(folder, campaign);
    if (!cause) continue;
    CaseResult missing = missing_results(fmt::format("task {}/{}", task, options.slurm_tasks), *cause);
    if (const auto log = folder.string() + ".log"; std::filesystem::exists(log))
      missing.files["output"] = log;
    campaign.add(std::move(missing));
  }
}

}  // namespace heapstress

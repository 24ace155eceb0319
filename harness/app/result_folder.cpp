#include "harness/app/result_folder.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <ctime>

#include "harness/app/case_options.hpp"
#include "harness/app/extra_reports.hpp"
#include "harness/base/clock.hpp"
#include "harness/base/installation.hpp"
#include "harness/supervise/interrupt.hpp"
#include "reports/console/case_text.hpp"
#include "reports/json/result_file.hpp"

namespace heapstress {
namespace {

// Rewriting result.json takes at most one part in this many of the run's time.
constexpr uint64_t kSaveTimeShare = 20;
constexpr size_t kMaxFolderNameLength = 100;

std::string host_name() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

std::string safe_folder_name(const std::string& case_id) {
  std::string name = case_id.substr(case_id.size() - std::min(case_id.size(), kMaxFolderNameLength));
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '-' && letter != '.') letter = '_';
  }
  return name.empty() || name[0] == '.' || name[0] == '-' ? "_" + name : name;
}

void make_relative(std::string& path, const std::filesystem::path& folder) {
  const std::string prefix = folder / "";
  if (path.starts_with(prefix)) path.erase(0, prefix.size());
}

ExitCode exit_code_of(const CaseResult& result, const ExitRules& rules) {
  switch (result.verdict) {
    case Verdict::kPassed:
      return kExitPassed;
    case Verdict::kFlaky:
      return rules.allow_flaky ? kExitPassed : kExitFailed;
    case Verdict::kFailed:
    case Verdict::kCrashed:
      return kExitFailed;
    case Verdict::kTimedOut:
      return rules.hang_is_failure ? kExitFailed : kExitError;
    case Verdict::kError:
      return kExitError;
    case Verdict::kSkipped:
    case Verdict::kNotRun:
      break;
  }
  return kExitNothingRan;
}

ExitCode exit_code_of(const std::vector<CaseResult>& cases, const ExitRules& rules) {
  std::optional<ExitCode> worst;
  for (const CaseResult& result : cases) {
    const ExitCode code = exit_code_of(result, rules);
    if (code != kExitNothingRan) worst = std::max(code, worst.value_or(code));
  }
  return worst.value_or(kExitNothingRan);
}

Verdict verdict_of_run(ExitCode code, bool complete) {
  if (code >= kExitFailed) return Verdict::kFailed;
  return code == kExitPassed && complete ? Verdict::kPassed : Verdict::kNotRun;
}

std::filesystem::path shortest_spelling(const std::filesystem::path& folder) {
  std::string path = folder;
  make_relative(path, std::filesystem::current_path());
  return path;
}

}  // namespace

void add_out_option(OptionParser& parser, std::string& out) {
  parser.add_text("out", "DIR", out, "the result folder; by default a new one under heapstress-out/");
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts;
  char text[32];
  std::strftime(text, sizeof text, "%FT%TZ", gmtime_r(&now, &parts));
  return text;
}

ResultFolder::ResultFolder(const std::string& out, bool resuming)
    : claim_(out, resuming), resuming_(resuming), start_ns_(now_ns()) {
  catch_interrupts();
  std::signal(SIGPIPE, SIG_IGN);  // `| head` must not cost the results
  result_.command = program_arguments().empty() ? "" : program_arguments().front();
  result_.command_line = heapstress_command(program_arguments());
  result_.version = installation::version();
  result_.host = host_name();
  result_.started = utc_now();
  save();
}

ResultFolder::~ResultFolder() {
  if (finished_) return;
  next_save_ns_ = 0;
  save_when_due();
  if (result_.cases.empty() && !resuming_) claim_.undo();
}

std::filesystem::path ResultFolder::make_case_folder(const std::string& case_id) {
  const std::string name = safe_folder_name(case_id);
  const std::lock_guard lock(mutex_);
  while (true) {
    const uint64_t use = ++case_folder_uses_[name];
    auto folder = path() / "cases" / (use == 1 ? name : fmt::format("{}-{}", name, use));
    if (std::filesystem::create_directories(folder)) return folder;
  }
}

CaseResult ResultFolder::run(const CaseSpec& spec, WorkerSetup setup) {
  if (!setup.on_progress) {
    setup.on_progress = [&, start_ns = now_ns()](const Counts& counts) {
      show_progress(spec.id, seconds_since(start_ns), counts);
    };
  }
  const auto case_folder = make_case_folder(spec.id);
  CaseResult result = run_case(spec, case_folder, setup);
  if (spec.kind == CaseKind::kStressor || spec.kind == CaseKind::kScript || spec.kind == CaseKind::kMalloc) {
    result.rerun = heapstress_command(stress_arguments(spec));
  }
  if (is_failure(result.verdict)) add_failure_evidence(spec, case_folder, result);
  return result;
}

void ResultFolder::show_progress(const std::string& case_id, double seconds, const Counts& counts) {
  show_status(fmt::format("running   {} ({:.0f} s) {}", case_id, seconds, headline_counts(counts)));
}

void ResultFolder::show_status(const std::string& line) {
  console_.status(line);
  const std::lock_guard lock(mutex_);
  save_when_due();
}

void ResultFolder::make_paths_relative(CaseResult& result) const {
  for (auto& file : result.files) make_relative(file.second, path());
  for (Finding& finding : result.findings) make_relative(finding.reproducer, path());
}

void ResultFolder::add(CaseResult result, bool quietly) {
  make_paths_relative(result);
  if (!quietly) console_.print_case(result, shortest_spelling(path()));
  update([&] { result_.cases.push_back(std::move(result)); });
}

void ResultFolder::update(const std::function<void()>& change) {
  const std::lock_guard lock(mutex_);
  change();
  unsaved_ = true;
  save_when_due();
}

int ResultFolder::finish(const ExitRules& rules, const std::string& own_summary) {
  finished_ = true;
  const ExitCode code = exit_code_of(result_.cases, rules);
  result_.complete = !interrupted();
  result_.verdict = verdict_of_run(code, result_.complete);
  result_.seconds = seconds_since(start_ns_);
  console_.print((own_summary.empty() ? summary_line(result_.cases) : own_summary) + "\n");
  write_result_file(result_, path());
  write_extra_reports(result_, path());
  console_.print(fmt::format("{} written to {}\n", interrupted() ? "Interrupted. Results so far" : "Results",
                             shortest_spelling(path()).string()));
  return interrupted() ? kExitInterrupted : code;
}

void ResultFolder::save() {
  result_.verdict = verdict_of_run(exit_code_of(result_.cases, {}), false);
  result_.seconds = seconds_since(start_ns_);
  write_result_file(result_, path());
}

void ResultFolder::save_when_due() {
  const uint64_t begin_ns = now_ns();
  if (!unsaved_ || begin_ns < next_save_ns_) return;
  try {
    save();
    unsaved_ = false;
  } catch (const FileError& error) {
    // The disk may have room again by the end, and finish() fails if it has not.
    console_.status(error.what());
  }
  next_save_ns_ = begin_ns + (now_ns() - begin_ns) * kSaveTimeShare;
}

}  // namespace heapstress

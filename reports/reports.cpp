// The console, and the two files that follow every run.

#include "reports/reports.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "harness/base/clock.hpp"
#include "harness/base/text.hpp"
#include "harness/model/case_result.hpp"
#include "harness/model/model_json.hpp"
#include "harness/model/run_result.hpp"
#include "reports/html/html_report.hpp"

namespace heapstress {
namespace {

constexpr size_t kShownFindings = 10;
constexpr size_t kShownFrames = 24;
constexpr size_t kShownNameLength = 160;
constexpr size_t kShownOutputLines = 20;

std::string short_count(uint64_t count) {
  const auto value = static_cast<double>(count);
  if (value >= 1e9) return fmt::format("{:.1f}G", value / 1e9);
  if (value >= 1e6) return fmt::format("{:.1f}M", value / 1e6);
  return std::to_string(count);
}

std::string indented(std::string_view text, size_t spaces) {
  while (text.ends_with('\n')) text.remove_suffix(1);
  std::string lines(spaces, ' ');
  for (const char letter : text) {
    const bool is_control = static_cast<unsigned char>(letter) < ' ' && letter != '\n' && letter != '\t';
    lines += is_control ? '?' : letter;
    if (letter == '\n') lines.append(spaces, ' ');
  }
  return valid_utf8(lines) + '\n';  // or grep would call a whole log binary
}

std::string frame_text(const Frame& frame) {
  std::string text = "at " + frame.function.substr(0, kShownNameLength);
  if (frame.function.size() > kShownNameLength) text += "...";
  if (!frame.file.empty()) text += fmt::format(" ({}:{})", frame.file, frame.line);
  return frame.inlined ? text + " [inlined]" : text;
}

// std::function and std::thread put several long frames between a caller and its callee.
bool only_forwards_a_call(const Frame& frame) {
  for (const char* header : {"/bits/invoke.h", "/bits/std_function.h", "/bits/std_thread.h"}) {
    if (frame.file.ends_with(header)) return true;
  }
  return false;
}

// Threads with the same stack are shown once.
std::string stacks_text(const std::vector<ThreadStack>& stacks) {
  std::string text;
  for (auto stack = stacks.begin(); stack != stacks.end(); ++stack) {
    const auto is_same = [&](const ThreadStack& other) { return other.frames == stack->frames; };
    if (std::any_of(stacks.begin(), stack, is_same)) continue;
    const auto others = std::count_if(stack + 1, stacks.end(), is_same);
    text += indented(
        others == 0 ? stack->thread + ":" : fmt::format("{}, and {} more:", stack->thread, others), 4);
    Stack frames = stack->frames;
    if (!frames.empty())
      frames.erase(std::remove_if(frames.begin() + 1, frames.end(), only_forwards_a_call), frames.end());
    const size_t shown = std::min(frames.size(), kShownFrames);
    for (size_t index = 0; index < shown; ++index) text += indented(frame_text(frames[index]), 6);
    if (shown < frames.size()) text += indented("...", 6);
  }
  return text;
}

std::string finding_text(const Finding& finding, const std::filesystem::path& result_folder) {
  std::string text =
      indented(fmt::format("{} ({}): {}", finding.kind, name_of(finding.grade), finding.message), 2);
  text += stacks_text(finding.stacks);
  for (const std::string& step : finding.steps) text += indented(step, 4);
  if (!finding.reproducer.empty()) {
    text += indented("reproducer: " + (result_folder / finding.reproducer).string(), 4);
  }
  return text;
}

std::string_view last_lines(std::string_view text, size_t lines) {
  for (size_t end = text.size(); end > 1; --end) {
    if (text[end - 2] == '\n' && --lines == 0) return text.substr(end - 1);
  }
  return text;
}

// "9.0M allocations, 40 checkpoints, 61 young": the few counts that show a run at a glance.
std::string headline_counts(const Counts& counts) {
  std::string text;
  for (std::string name :
       {"runs", "allocations", "checkpoints", "young", "mixed", "full", "marking_cycles"}) {
    const uint64_t count = count_in(counts, name);
    if (count == 0) continue;
    std::replace(name.begin(), name.end(), '_', ' ');
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", short_count(count), name);
  }
  return text;
}

std::string headline(const CaseResult& result, bool in_colour) {
  const int colour = is_failure(result.verdict) ? 31 : result.verdict == Verdict::kPassed ? 32 : 33;
  std::string verdict = fmt::format("{:<9}", name_of(result.verdict));
  if (in_colour) verdict = fmt::format("\033[{}m{}\033[0m", colour, verdict);

  std::string details = result.id;
  if (!result.allocator.empty())
    details += " on " + std::filesystem::path(result.allocator).filename().string();
  if (result.verdict != Verdict::kSkipped && result.verdict != Verdict::kNotRun) {
    const std::string counts = headline_counts(result.counts);
    details += fmt::format(" ({:.1f} s{}{})", result.seconds, counts.empty() ? "" : "; ", counts);
  }
  if (!result.reason.empty()) details += ": " + result.reason;
  return verdict + indented(details, 1);
}

// Whole lines. Control characters from the case are made harmless.
std::string case_text(const CaseResult& result, const std::filesystem::path& result_folder, bool in_colour) {
  std::string text = headline(result, in_colour);
  std::vector<Finding> findings = result.findings;
  std::stable_partition(findings.begin(), findings.end(), is_fault);
  const size_t shown = std::min(findings.size(), kShownFindings);
  for (size_t index = 0; index < shown; ++index) text += finding_text(findings[index], result_folder);
  if (shown < findings.size()) text += fmt::format("  and {} more in result.json\n", findings.size() - shown);
  if (!is_failure(result.verdict)) return text;

  if (!result.output.empty()) {
    text += "  last output:\n" + indented(last_lines(result.output, kShownOutputLines), 4);
  }
  text += fmt::format("  seed: {}\n", result.seed);
  if (!result.rerun.empty()) text += indented("rerun: " + result.rerun, 2);
  return text;
}

constexpr std::string_view kEraseLine = "\r\033[K";
constexpr double kRedrawSeconds = 0.1;

bool output_is_terminal() { return isatty(STDOUT_FILENO) != 0 && environment_variable("TERM") != "dumb"; }

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void write_now(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

// Standard output during a run. Any thread may call.
class Console final : public ResultConsumer {
 public:
  Console() : on_terminal_(output_is_terminal()), start_ns_(now_ns()), last_line_ns_(start_ns_) {}

  ~Console() override { on_text(""); }

  // One line that is redrawn on a terminal; when piped, a plain line every few seconds.
  void on_status(std::string_view activity, const Counts& so_far) override {
    const std::lock_guard lock(mutex_);
    // The longer a piped run lasts, the more rarely it speaks.
    const double pause_seconds =
        on_terminal_ ? kRedrawSeconds : std::clamp(seconds_since(start_ns_) / 4, 1.0, 300.0);
    if (mid_line_ || seconds_since(last_line_ns_) < pause_seconds) return;
    last_line_ns_ = now_ns();
    status_shown_ = on_terminal_;
    const std::string line = fmt::format("{} {}", activity, headline_counts(so_far));
    write_now(on_terminal_ ? fmt::format("{}{}", kEraseLine, line.substr(0, terminal_columns() - 1))
                           : fmt::format("{}\n", line));
  }

  // As it is, above the progress line.
  void on_text(std::string_view text) override {
    const std::lock_guard lock(mutex_);
    if (std::exchange(status_shown_, false)) write_now(kEraseLine);
    if (text.empty()) return;
    write_now(text);
    mid_line_ = !text.ends_with('\n');
    last_line_ns_ = now_ns();
  }

  // One line, and then its findings with their stacks, its seed and its rerun command.
  void on_case(const CaseResult& result, const std::filesystem::path& result_folder) override {
    const bool in_colour = on_terminal_ && std::getenv("NO_COLOR") == nullptr;
    on_text((mid_line_ ? "\n" : "") + case_text(result, result_folder, in_colour));
  }

 private:
  std::mutex mutex_;
  const bool on_terminal_;
  bool status_shown_ = false;
  std::atomic<bool> mid_line_ = false;
  const uint64_t start_ns_;
  uint64_t last_line_ns_;
};

std::string failure_text(const FailureGroup& failure) {
  const bool comes_and_goes = std::ranges::any_of(
      failure.seeds, [](const FailingSeed& seed) { return seed.hits > 0 && seed.passes > 0; });
  return fmt::format(
      "{:<6} {}\n       {} of {} runs{}; first seen {} on build {:.12}, last seen {}\n       rerun: {}\n",
      name_of(failure.state), failure.signature, failure.hits, failure.attempts,
      comes_and_goes ? ", and flaky on one seed" : "", failure.first_seen, failure.first_build_id,
      failure.last_seen, failure.rerun);
}

class ReportFiles final : public ResultConsumer {
  void on_run(const RunResult& run, const std::filesystem::path& folder) override {
    write_junit_file(run, folder);
    html::write_html_file(run, folder);
  }
};

}  // namespace

std::string night_text(const RunResult& night) {
  std::string text;
  for (const auto state :
       {FailureState::kNew, FailureState::kKnown, FailureState::kFlaky, FailureState::kFixed}) {
    for (const FailureGroup& failure : night.failures) {
      if (failure.state == state) text += failure_text(failure);
    }
  }
  for (const Trend& trend : night.trends) {
    if (trend.change.empty()) continue;
    double earlier_mean = 0;
    for (size_t index = 0; index + 1 < trend.points.size(); ++index) {
      earlier_mean += trend.points[index].value / static_cast<double>(trend.points.size() - 1);
    }
    text += fmt::format("{:<6} {}: {} is {:.3g}, after a mean of {:.3g}\n", trend.change, trend.case_id,
                        trend.measure, trend.points.back().value, earlier_mean);
  }
  return text.empty() ? "" : "\n" + text + "\n";
}

ResultConsumers standard_reports() {
  ResultConsumers consumers;
  consumers.push_back(std::make_unique<Console>());
  consumers.push_back(std::make_unique<ReportFiles>());
  return consumers;
}

}  // namespace heapstress

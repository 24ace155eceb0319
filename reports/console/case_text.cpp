#include "reports/console/case_text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/text.hpp"
#include "harness/model/model_json.hpp"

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

}  // namespace

std::string headline_counts(const Counts& counts) {
  std::string text;
  for (std::string name :
       {"runs", "allocations", "checkpoints", "young", "mixed", "full", "marking_cycles"}) {
    const auto count = counts.find(name);
    if (count == counts.end() || count->second == 0) continue;
    std::replace(name.begin(), name.end(), '_', ' ');
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", short_count(count->second), name);
  }
  return text;
}

std::string case_text(const CaseResult& result, const std::filesystem::path& result_folder, bool in_colour) {
  std::string text = headline(result, in_colour);
  std::vector<Finding> findings = result.findings;
  std::stable_partition(findings.begin(), findings.end(),
                        [](const Finding& finding) { return finding.grade != Grade::kNote; });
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

}  // namespace heapstress

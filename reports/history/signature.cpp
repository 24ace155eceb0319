#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "harness/model/model_json.hpp"
#include "reports/history/ledger.hpp"

namespace heapstress {
namespace {

constexpr int kSignatureFrames = 3;

// These say how a test ended, and little without it. What a checker finds is the allocator's, whichever test
// met it.
const std::set<std::string_view> kKindsOfEnding = {
    "assertion", "compile-error", "crash",     "early-exit",    "error",     "exit-code",      "failed",
    "hang",      "memory-limit",  "no-stress", "out-of-memory", "timed-out", "unexpected-pass"};

// The way from a failed check to its signal is the same for every bug.
bool is_on_the_way_to_abort(std::string_view function) {
  for (const char* prefix :
       {"__", "abort", "raise", "gsignal", "pthread_kill", "std::terminate", "libc.so", "libstdc++.so"}) {
    if (function.starts_with(prefix)) return true;
  }
  return false;
}

// A failed check, as opposed to a stray access.
bool is_deliberate_crash(const Finding& finding) {
  const auto signals = {"SIGABRT", "SIGILL", "SIGTRAP"};
  return std::ranges::any_of(
      signals, [&](const char* name) { return finding.message.find(name) != std::string::npos; });
}

// The offset into a library without symbols changes with each build, and so is left out. But it is all that
// tells one failed check of such a library from another.
std::string top_frames(const Stack& stack, bool keeps_offsets) {
  std::string text;
  int taken = 0;
  for (const Frame& frame : stack) {
    if (taken == 0 && is_on_the_way_to_abort(frame.function)) continue;
    const size_t offset = keeps_offsets ? std::string::npos : frame.function.find("+0x");
    text += (taken == 0 ? " in " : " < ") + frame.function.substr(0, offset);
    if (offset != std::string::npos && frame.function.ends_with(')')) text += ')';
    if (++taken == kSignatureFrames) break;
  }
  return text;
}

}  // namespace

Finding& principal_finding(CaseResult& result) {
  const auto first_fault = std::ranges::find_if(result.findings, is_fault);
  if (first_fault != result.findings.end()) return *first_fault;
  return result.findings.emplace_back(Finding{
      .kind = std::string(name_of(result.verdict)), .grade = Grade::kDefect, .message = result.reason});
}

std::string place_of(const Finding& finding) {
  // Of a hang's many stacks, none is known to be the guilty one.
  if (finding.stacks.size() != 1 || finding.kind == "hang") return {};
  return top_frames(finding.stacks[0].frames, is_deliberate_crash(finding));
}

std::string signature_of(const Finding& finding, const std::string& allocator, const std::string& test) {
  std::string place = place_of(finding);
  if (place.empty() && kKindsOfEnding.contains(finding.kind)) place = " in " + test;
  return fmt::format("{}: {}{}", allocator, finding.kind, place);
}

}  // namespace heapstress

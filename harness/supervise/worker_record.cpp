#include "harness/supervise/worker_record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <sstream>

#include "harness/base/errors.hpp"
#include "harness/model/model_json.hpp"
#include "harness/supervise/channel.hpp"
#include "harness/supervise/process_table.hpp"

namespace heapstress {
namespace {

constexpr size_t kMaxFindingsOfAGrade = 1000;
constexpr int64_t kLargestFrameBytes = 64 * kKiB;

std::pair<std::string_view, std::string_view> split_at_space(std::string_view text) {
  const size_t space = text.find(' ');
  return {text.substr(0, space), space == std::string_view::npos ? "" : text.substr(space + 1)};
}

Stack without_crash_handler(Stack stack) {
  const auto handler = std::find_if(stack.begin(), stack.end(), [](const Frame& frame) {
    return frame.function.ends_with(channel::kCrashHandler);
  });
  if (stack.end() - handler > 2) stack.erase(stack.begin(), handler + 2);
  return stack;
}

std::string describe_fault(int signal, uint64_t address, uint64_t stack_pointer) {
  if (signal != SIGSEGV && signal != SIGBUS) return signal_name(signal);
  const bool overflowed = std::abs(static_cast<int64_t>(address - stack_pointer)) < kLargestFrameBytes;
  return fmt::format("{} at address {:#x}{}", signal_name(signal), address,
                     overflowed ? " (stack overflow)" : "");
}

}  // namespace

void WorkerRecord::read_line(std::string_view line, RunningProcess& process) {
  const auto [tag, body] = split_at_space(line);
  try {
    if (tag == channel::kCounts) read_counts(body, process);
    if (tag == channel::kFlags) result.flags = decode_json_text<std::vector<std::string>>(body);
    if (tag == channel::kFinding) read_finding(body, process);
    if (tag == channel::kCatalogue) catalogue = decode_json_text<Catalogue>(body);
    if (tag == channel::kAllocator) allocator = decode_json_text<AllocatorInfo>(body);
  } catch (const FileError& error) {
    // A crash may cut a line short. In a worker that completes, it means that something was not heard.
    internal_error = fmt::format("the worker sent a broken {} record: {}", tag, error.what());
  }
  if (tag == channel::kFile) {
    const auto [role, name] = split_at_space(body);
    result.files[std::string(role)] = case_folder_ / name;
  }
  if (tag == channel::kIdentity) result.identity.emplace(split_at_space(body));
  if (tag == channel::kProgress) process.note_progress();
  if (tag == channel::kUntested) untested_reason = body;
  if (tag == channel::kSkip) skip_reason = body;
  if (tag == channel::kUsageError) usage_error_ = body;
  if (tag == channel::kFileError) file_error_ = body;
  if (tag == channel::kInternalError) internal_error = body;
  if (tag == channel::kCrash && !crash) read_crash(body, process);
  if (tag == channel::kDone) completed = true;
}

void WorkerRecord::throw_if_refused() const {
  if (usage_error_) throw UsageError(*usage_error_);
  if (file_error_) throw FileError(*file_error_);
}

void WorkerRecord::read_counts(std::string_view body, RunningProcess& process) {
  const uint64_t iterations_before = count_in(result.counts, "iterations");
  for (const auto& [name, total] : decode_json_text<Counts>(body)) result.counts[name] = total;
  if (times_each_iteration && count_in(result.counts, "iterations") != iterations_before)
    process.restart_timeout();
  if (setup_.on_progress) setup_.on_progress(result.counts);
}

void WorkerRecord::read_finding(std::string_view body, RunningProcess& process) {
  auto finding = decode_json_text<Finding>(body);
  if (++(finding.grade == Grade::kNote ? notes_ : faults_) > kMaxFindingsOfAGrade) return;
  if (!finding.reproducer.empty()) finding.reproducer = case_folder_ / finding.reproducer;
  result.findings.push_back(finding);
  if (setup_.at_finding && is_fault(finding)) {
    setup_.at_finding(finding, process);
    process.stop();
  }
}

void WorkerRecord::read_crash(std::string_view body, RunningProcess& process) {
  int signal = 0;
  pid_t thread = 0;
  uint64_t address = 0;
  uint64_t stack_pointer = 0;
  if (!(std::istringstream(std::string(body)) >> signal >> thread >> address >> stack_pointer)) return;

  Finding finding{.kind = "crash", .message = describe_fault(signal, address, stack_pointer)};
  if (setup_.capture_stacks) {
    const std::string name = read_process(thread).value_or(ProcessEntry{.name = "unknown"}).name;
    finding.stacks.push_back({name, without_crash_handler(process.stack_of(thread))});
  }
  crash = finding;
  if (setup_.at_finding) setup_.at_finding(finding, process);
  process.stop();
}

}  // namespace heapstress

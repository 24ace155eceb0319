#include "harness/run/case_observer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "harness/base/errors.hpp"

namespace heapstress {
namespace {

constexpr const char* kCollectionEvent = "jdk.GarbageCollection";

}  // namespace

CaseObserver::CaseObserver(const std::filesystem::path& case_folder, bool pauses_only)
    : log_path_(case_folder / kLogName),
      log_file_(open(log_path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644)),
      events_(pauses_only ? "" : case_folder / kRecordingName,
              pauses_only ? std::set<std::string>{kCollectionEvent} : std::set<std::string>{}) {
  if (log_file_ < 0)
    throw FileError(fmt::format("cannot write {}: {}", log_path_.string(), std::strerror(errno)));
  events_.subscribe([this](const Event& event) { count(event); });
}

CaseObserver::~CaseObserver() { ::close(log_file_); }

// Unbuffered, so that the log of a crash is complete, and a stopped thread holds no lock of it.
void CaseObserver::write_log(std::string_view text) {
  const ssize_t written = write(log_file_, text.data(), text.size());
  if (written != static_cast<ssize_t>(text.size())) log_error_ = written < 0 ? errno : ENOSPC;
}

void CaseObserver::close() {
  events_.close();
  if (log_error_ != 0) {
    throw FileError(fmt::format("cannot write {}: {}", log_path_.string(), std::strerror(log_error_)));
  }
}

void CaseObserver::count(const Event& event) {
  const std::lock_guard lock(counting_);
  ++by_type_[event.type];
  if (event.type != kCollectionEvent) return;
  for (const EventField& field : event.fields) {
    const auto* text = std::get_if<std::string>(&field.value);
    const auto* number = std::get_if<uint64_t>(&field.value);
    if (text != nullptr && field.name == "cause") ++by_cause_[*text];
    if (number != nullptr && field.name == "sumOfPauses") pause_total_ns_ += *number;
    if (number != nullptr && field.name == "longestPause") pause_max_ns_ = std::max(pause_max_ns_, *number);
  }
}

Counts CaseObserver::counts() const {
  const std::lock_guard lock(counting_);
  Counts counts;
  if (!by_cause_.empty()) counts = {{"pause_total_ns", pause_total_ns_}, {"pause_max_ns", pause_max_ns_}};
  for (const auto& [type, count] : by_type_) counts["event." + type] = count;
  for (const auto& [cause, count] : by_cause_) counts["cause." + cause] = count;
  return counts;
}

}  // namespace heapstress

#include "harness/run/case_observer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>
#include <utility>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"

namespace heapstress {
namespace {

int create_log_file(const std::filesystem::path& path) {
  return open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644);
}

// Returns how many bytes there were.
uint64_t read_on(std::ifstream& file, uint64_t most_bytes, const CaseLog::Reader& reader) {
  std::array<char, 16 * kKiB> buffer;
  uint64_t bytes = 0;
  for (file.clear(); file && bytes < most_bytes; bytes += file.gcount()) {
    file.read(buffer.data(), static_cast<std::streamsize>(std::min(buffer.size(), most_bytes - bytes)));
    reader({buffer.data(), static_cast<size_t>(file.gcount())});
  }
  return bytes;
}

constexpr const char* kCollectionEvent = "jdk.GarbageCollection";

}  // namespace

CaseLog::CaseLog(const std::filesystem::path& case_folder, const Limits& limits)
    : path_(case_folder / kName), limits_(limits), descriptor_(create_log_file(path_)) {
  if (descriptor_ < 0) error_ = errno;
  throw_if_incomplete();
  unread_.open(path_);
}

CaseLog::~CaseLog() { close(descriptor_); }

void CaseLog::write(std::string_view text) {
  ++writers_;
  const ssize_t written = ::write(descriptor_, text.data(), text.size());
  if (written != static_cast<ssize_t>(text.size())) error_ = written < 0 ? errno : ENOSPC;
  written_bytes_ += text.size();
  --writers_;
}

void CaseLog::pass_on(const Reader& reader) {
  const std::lock_guard lock(reading_);
  if (written_bytes_ - bytes_at_rotation_ > limits_.file_bytes) rotate(reader);
  // No further than the present end, since the plugin may write faster than the checkers read.
  const uint64_t end = written_bytes_;
  if (end > passed_bytes_) passed_bytes_ += read_on(unread_, end - passed_bytes_, reader);
}

void CaseLog::rotate(const Reader& reader) {
  const std::filesystem::path earlier = path_.parent_path() / kEarlierName;
  const int next = rename(path_.c_str(), earlier.c_str()) == 0 ? create_log_file(path_) : -1;
  if (next < 0 || dup3(next, descriptor_, O_CLOEXEC) < 0) {
    error_ = errno;
    return;
  }
  close(next);
  // A write that began before the switch still goes to the old file.
  while (writers_ != 0) std::this_thread::yield();
  passed_bytes_ += read_on(unread_, UINT64_MAX, reader);
  bytes_at_rotation_ = passed_bytes_;

  rotated_.push_back(std::exchange(unread_, std::ifstream(path_)));
  has_lost_text_ = has_lost_text_ || rotated_.size() > limits_.readable_files;
  if (has_lost_text_) rotated_.clear();
}

std::string CaseLog::whole_text() {
  const std::lock_guard lock(reading_);
  if (has_lost_text_) {
    throw FileError(fmt::format("{} has passed {}, the most that a workload can read back", path_.string(),
                                format_bytes((limits_.readable_files + 1) * limits_.file_bytes)));
  }
  std::string text;
  for (std::ifstream& file : rotated_) {
    file.clear();
    file.seekg(0);
    read_on(file, UINT64_MAX, [&](std::string_view part) { text += part; });
  }
  return text + read_file(path_);
}

void CaseLog::throw_if_incomplete() const {
  if (error_ != 0) throw FileError(fmt::format("cannot write {}: {}", path_.string(), std::strerror(error_)));
}

CaseObserver::CaseObserver(const std::filesystem::path& case_folder, bool pauses_only,
                           const CaseLog::Limits& log_limits)
    : log_(case_folder, log_limits),
      events_(case_folder / kRecordingName,
              pauses_only ? std::set<std::string>{kCollectionEvent} : std::set<std::string>{}) {
  events_.subscribe([this](const Event& event) { count(event); });
}

void CaseObserver::close() {
  events_.close();
  log_.throw_if_incomplete();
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

#pragma once

#include <atomic>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "harness/base/units.hpp"
#include "harness/model/case_result.hpp"
#include "harness/plugin/heap.hpp"
#include "harness/trace/event_stream.hpp"

namespace heapstress {

// A case's gc.log, in bounded space.
//
// The plugin appends without a lock or a buffer, so the log of a crash is complete, and a thread that a
// collector has stopped holds nothing. pass_on, which the harness calls often, gives the new text to the
// checkers. Once the file is larger than its limit, pass_on renames it to gc.log.1 and begins another, as a
// JVM rotates its logs. So the folder keeps the latest part, and the checkers still read every line.

class CaseLog {
 public:
  static constexpr const char* kName = "gc.log";
  static constexpr const char* kEarlierName = "gc.log.1";

  struct Limits {
    uint64_t file_bytes = 16 * kMiB;
    size_t readable_files = 0;  // how many rotated files stay open for whole_text
  };
  using Reader = std::function<void(std::string_view text)>;

  // Throws a FileError.
  CaseLog(const std::filesystem::path& case_folder, const Limits& limits);
  ~CaseLog();
  CaseLog(const CaseLog&) = delete;
  CaseLog& operator=(const CaseLog&) = delete;

  const std::filesystem::path& path() const { return path_; }

  void write(std::string_view text);
  // Gives `reader` what has been written since the last call. Calls from several threads take turns.
  void pass_on(const Reader& reader);

  // Throws a FileError if part of the log is no longer readable.
  std::string whole_text();
  void throw_if_incomplete() const;

 private:
  void rotate(const Reader& reader);

  const std::filesystem::path path_;
  const Limits limits_;
  const int descriptor_;
  std::atomic<int> error_ = 0;
  std::atomic<uint32_t> writers_ = 0;
  std::atomic<uint64_t> written_bytes_ = 0;

  std::mutex reading_;  // guards the rest
  std::ifstream unread_;
  std::deque<std::ifstream> rotated_;
  uint64_t passed_bytes_ = 0, bytes_at_rotation_ = 0;
  bool has_lost_text_ = false;
};

// Takes a plugin's events and log lines to the case's files, and counts the events.
class CaseObserver final : public HeapObserver {
 public:
  static constexpr const char* kRecordingName = "events.jfr";

  // With `pauses_only`, no recording is kept, and the plugin is asked only for its collections.
  CaseObserver(const std::filesystem::path& case_folder, bool pauses_only, const CaseLog::Limits& log_limits);

  void emit(const hs_event& event) override { events_.emit(event); }
  bool wants_event(const char* type) override { return events_.wants(type); }
  void write_log(std::string_view text) override { log_.write(text); }
  void name_thread(const char* name) override { EventStream::name_thread(name); }

  EventStream& events() { return events_; }
  CaseLog& log() { return log_; }
  // Throws a FileError if the log or the recording is incomplete.
  void close();

  // "event.TYPE", "cause.CAUSE", "pause_total_ns" and "pause_max_ns", of the events delivered so far.
  Counts counts() const;

 private:
  void count(const Event& event);

  CaseLog log_;

  mutable std::mutex counting_;
  Counts by_type_, by_cause_;
  uint64_t pause_total_ns_ = 0, pause_max_ns_ = 0;

  EventStream events_;
};

}  // namespace heapstress

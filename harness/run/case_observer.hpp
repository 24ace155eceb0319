#pragma once

#include <filesystem>
#include <mutex>

#include "harness/model/case_result.hpp"
#include "harness/plugin/heap.hpp"
#include "harness/run/case_log.hpp"
#include "harness/trace/event_stream.hpp"

namespace heapstress {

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

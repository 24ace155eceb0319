#include "checkers/logs/log_checker.hpp"

#include <fmt/core.h>

#include <fstream>

#include "checkers/logs/log_levels.hpp"

namespace heapstress {
namespace {

constexpr int kMaxLogFindings = 3;
constexpr uint64_t kEventsBetweenLogReads = 4096;

class LogChecker : public Checker {
 public:
  LogChecker(const RunFacts& facts, FindingSink sink)
      : facts_(facts), sink_(std::move(sink)), levels_(log_levels_of(facts.flags, !facts.own_recording)) {}

  // The log of a run of hours would take minutes to read at its end.
  void on_event(const Event& /*event*/) override {
    if (++events_ % kEventsBetweenLogReads == 0) read_new_lines();
  }

  void finish(Counts& counts) override {
    read_new_lines();
    parser_.add_line(unfinished_line_);
    parser_.finish();
    // A collector may log without being asked to, but then it must log every pause.
    if (levels_.jdk8 != Jdk8Level::kNone || jdk8_.pauses() > 0) compare("JDK 8's format", jdk8_);
    if (levels_.gc != UnifiedLevel::kOff || unified_.pauses() > 0) compare("the unified format", unified_);
    if (jdk8_.pauses() + unified_.pauses() > 0) counts["logged_pauses"] = jdk8_.pauses() + unified_.pauses();
  }

 private:
  void read_new_lines() {
    log_.clear();
    if (!log_.is_open()) log_.open(facts_.gc_log);
    for (std::string part; std::getline(log_, part);) {
      unfinished_line_ += part;
      if (log_.eof()) break;
      parser_.add_line(unfinished_line_);
      unfinished_line_.clear();
    }
  }

  void check(const LogPause& pause) {
    CollectionCounts& counts = pause.format == LogFormat::kJdk8 ? jdk8_ : unified_;
    counts.young += pause.kind == PauseKind::kYoung;
    counts.mixed += pause.kind == PauseKind::kMixed;
    counts.full += pause.kind == PauseKind::kFull;
    for (const std::string& fault : find_label_faults(pause, levels_)) report(fault);
  }

  void compare(const char* format, const CollectionCounts& logged) {
    const CollectionCounts& counted = facts_.collections;
    // A JVM logs from its start, and its counters do not tell mixed pauses from young ones.
    const bool agrees =
        facts_.own_recording
            ? logged.pauses() >= counted.pauses()
            : logged.young == counted.young && logged.mixed == counted.mixed && logged.full == counted.full;
    if (agrees) return;
    report(fmt::format(
        "there are {} young, {} mixed and {} full pauses in {}, but the collector counts {}, {} and {}",
        logged.young, logged.mixed, logged.full, format, counted.young, counted.mixed, counted.full));
  }

  void report(const std::string& fault) {
    if (findings_ == kMaxLogFindings) return;
    ++findings_;
    sink_({.kind = "wrong-log", .message = facts_.gc_log.filename().string() + ": " + fault});
  }

  const RunFacts& facts_;
  const FindingSink sink_;
  const LogLevels levels_;
  GcLogParser parser_{[this](const LogPause& pause) { check(pause); }};
  std::ifstream log_;
  std::string unfinished_line_;
  CollectionCounts jdk8_, unified_;
  uint64_t events_ = 0;
  int findings_ = 0;
};

}  // namespace

std::unique_ptr<Checker> make_log_checker(const RunFacts& facts, FindingSink sink) {
  return std::make_unique<LogChecker>(facts, std::move(sink));
}

}  // namespace heapstress

#include "checkers/logs/log_checker.hpp"

#include <fmt/core.h>

#include <fstream>

#include "checkers/logs/log_levels.hpp"

namespace heapstress {
namespace {

constexpr int kMaxLogFindings = 3;

class LogChecker : public Checker {
 public:
  LogChecker(const RunFacts& facts, FindingSink sink) : facts_(facts), sink_(std::move(sink)) {}

  void finish(Counts& counts) override {
    const LogLevels levels = log_levels_of(facts_.flags, !facts_.own_recording);
    CollectionCounts jdk8;
    CollectionCounts unified;
    std::ifstream log(facts_.gc_log);
    parse_gc_log(log, [&](const LogPause& pause) {
      count(pause, pause.format == LogFormat::kJdk8 ? jdk8 : unified);
      for (const std::string& fault : find_label_faults(pause, levels)) report(fault);
    });
    // A collector may log without being asked to, but then it must log every pause.
    if (levels.jdk8 != Jdk8Level::kNone || jdk8.pauses() > 0) compare("JDK 8's format", jdk8);
    if (levels.gc != UnifiedLevel::kOff || unified.pauses() > 0) compare("the unified format", unified);
    if (jdk8.pauses() + unified.pauses() > 0) counts["logged_pauses"] = jdk8.pauses() + unified.pauses();
  }

 private:
  static void count(const LogPause& pause, CollectionCounts& counts) {
    counts.young += pause.kind == PauseKind::kYoung;
    counts.mixed += pause.kind == PauseKind::kMixed;
    counts.full += pause.kind == PauseKind::kFull;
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
  int findings_ = 0;
};

}  // namespace

std::unique_ptr<Checker> make_log_checker(const RunFacts& facts, FindingSink sink) {
  return std::make_unique<LogChecker>(facts, std::move(sink));
}

}  // namespace heapstress

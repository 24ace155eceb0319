#include "checkers/logs/log_checker.hpp"

#include <fmt/format.h>

#include "checkers/logs/log_levels.hpp"

namespace heapstress {
namespace {

constexpr int kMaxLogFindings = 3;

class LogChecker : public Checker {
 public:
  LogChecker(const RunFacts& facts, FindingSink sink)
      : facts_(facts), sink_(std::move(sink)), levels_(log_levels_of(facts.flags, !facts.own_recording)) {}

  void on_log(std::string_view text) override {
    for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
      parser_.add_line(unfinished_line_.append(text.substr(0, end)));
      unfinished_line_.clear();
      text.remove_prefix(end + 1);
    }
    unfinished_line_ += text;
  }

  void finish(Counts& counts) override {
    parser_.add_line(unfinished_line_);
    parser_.finish();
    // A collector may log without being asked to, but then it must log every pause.
    if (levels_.jdk8 != Jdk8Level::kNone || jdk8_.pauses() > 0) compare("JDK 8's format", jdk8_);
    if (levels_.gc != UnifiedLevel::kOff || unified_.pauses() > 0) compare("the unified format", unified_);
    if (jdk8_.pauses() + unified_.pauses() > 0) counts["logged_pauses"] = jdk8_.pauses() + unified_.pauses();
  }

 private:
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
  std::string unfinished_line_;
  CollectionCounts jdk8_, unified_;
  int findings_ = 0;
};

}  // namespace

std::unique_ptr<Checker> make_log_checker(const RunFacts& facts, FindingSink sink) {
  return std::make_unique<LogChecker>(facts, std::move(sink));
}

}  // namespace heapstress

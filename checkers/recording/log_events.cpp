// A log comes without the flags that made it, so it is held only against itself. In the unified format every
// collection has an id: none may be skipped, and none may end twice or begin without ending. A file may be
// cut at either end, and may hold several runs. One that lacks the start of its run may be an excerpt, so
// there a skipped id is only noted.
#include "checkers/recording/log_events.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <istream>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "checkers/logs/gc_log.hpp"
#include "harness/base/units.hpp"

namespace heapstress {
namespace {

constexpr int kMaxLogFindings = 3;
constexpr size_t kMaxLineBytes = 64 * kKiB;
constexpr size_t kMaxUnjudgedIds = 4096;

uint64_t as_ns(double millis) { return static_cast<uint64_t>(std::clamp(millis, 0.0, 1e12) * 1e6); }

class LogAudit {
 public:
  explicit LogAudit(std::function<void(Finding)> on_finding) : on_finding_(std::move(on_finding)) {}

  void add_line(std::string_view line) {
    static const RE2 kStartOfRun(
        R"((^|\] )Using (G1|Parallel|Serial|Shenandoah|Concurrent Mark|The Z|legacy))");
    static const RE2 kLineWithId(R"((?:^|\] ?)GC\((\d+)\) (Pause (?:Young|Full))?)");
    const re2::StringPiece text(line.data(), line.size());
    uint64_t id = 0;
    re2::StringPiece pause_title;
    if (RE2::PartialMatch(text, kLineWithId, &id, &pause_title)) {
      is_log_ = true;
      Entry& entry = by_id_[id];
      entry.has_begun |= !pause_title.empty();
      entry.summaries += !pause_title.empty() && line.find("->") != std::string_view::npos;
      if (by_id_.size() > kMaxUnjudgedIds) judge_oldest();
    } else if (RE2::PartialMatch(text, kStartOfRun)) {
      finish_run();
      is_log_ = has_start_of_run_ = true;
    } else if (line.find("messages dropped due to async logging") != std::string_view::npos) {
      may_lack_lines_ = true;
    }
  }

  void add_pause(const LogPause& pause) {
    is_log_ = has_summaries_ = true;
    may_lack_lines_ |= pause.collector == "Shenandoah";  // it takes ids for cycles that it then calls off
    if (pause.capacity_bytes != 0 && pause.used_after_bytes > pause.capacity_bytes) {
      report(fmt::format("the collection at line {} leaves {} in a heap of {}", pause.line,
                         format_bytes(pause.used_after_bytes), format_bytes(pause.capacity_bytes)));
    }
  }

  void finish_run() {
    // Serial and Parallel run one pause within another, so the last two may be unfinished.
    while (by_id_.size() > 2) judge_oldest();
    for (auto& [id, entry] : by_id_) entry.has_begun = false;
    while (!by_id_.empty()) judge_oldest();
    next_id_.reset();
    judged_ = 0;
  }

  bool is_log() const { return is_log_; }

 private:
  struct Entry {
    bool has_begun = false;
    uint32_t summaries = 0;
  };

  void judge_oldest() {
    const auto [id, entry] = *by_id_.begin();
    by_id_.erase(by_id_.begin());
    if (entry.summaries > 1) report(fmt::format("GC({}) has {} summary lines", id, entry.summaries));
    if (has_summaries_ && !may_lack_lines_) {
      if (entry.has_begun && entry.summaries == 0) report(fmt::format("GC({}) begins, but never ends", id));
      // A cut file may begin with the end of a long cycle, far behind the collections that follow.
      if (judged_ > 1 && id > *next_id_) {
        report(fmt::format("GC({}) has no line, but GC({}) and GC({}) have", *next_id_, *next_id_ - 1, id),
               has_start_of_run_ ? Grade::kViolation : Grade::kNote);
      }
    }
    judged_ += id == 0 ? 2 : 1;
    next_id_ = id + 1;
  }

  void report(const std::string& fault, Grade grade = Grade::kViolation) {
    if (findings_by_grade_[grade]++ >= kMaxLogFindings) return;
    on_finding_(
        {.kind = grade == Grade::kNote ? "not-recorded" : "wrong-log", .grade = grade, .message = fault});
  }

  const std::function<void(Finding)> on_finding_;
  std::map<uint64_t, Entry> by_id_;
  std::optional<uint64_t> next_id_;
  uint64_t judged_ = 0;
  std::map<Grade, uint64_t> findings_by_grade_;
  bool has_start_of_run_ = false;
  bool is_log_ = false;
  bool has_summaries_ = false;
  bool may_lack_lines_ = false;
};

class EventMaker {
 public:
  explicit EventMaker(std::function<void(const Event&)> on_event) : on_event_(std::move(on_event)) {}

  void add_pause(const LogPause& pause) {
    const uint64_t paused_ns = as_ns(pause.millis);
    const uint64_t duration_ns = std::max(paused_ns, as_ns(pause.elapsed_millis));
    const uint64_t start_ns = place_in_time(pause, duration_ns);
    const bool is_in_cycle = pause.kind == PauseKind::kRemark || pause.kind == PauseKind::kCleanup;
    // JDK 8 prints no ids, and its remark and cleanup are one collection.
    const uint64_t id = pause.id ? *pause.id : is_in_cycle && cycle_id_ ? *cycle_id_ : next_id_++;
    const auto emit = [&](const char* type, uint64_t at_ns, uint64_t for_ns, std::vector<EventField> fields) {
      fields.push_back({"gcId", id});
      on_event_({.type = type, .start_ns = at_ns, .duration_ns = for_ns, .fields = std::move(fields)});
    };
    const auto emit_summary = [&](const char* when, uint64_t at_ns, uint64_t used_bytes) {
      if (pause.used_before_bytes + pause.used_after_bytes + pause.capacity_bytes == 0) return;
      emit("jdk.GCHeapSummary", at_ns, 0,
           {{"when", when}, {"heapUsed", used_bytes}, {"heapSpace.committedSize", pause.capacity_bytes}});
    };

    emit_summary("Before GC", start_ns, pause.used_before_bytes);
    emit_summary("After GC", start_ns + duration_ns, pause.used_after_bytes);
    if (is_in_cycle) {
      const char* name = pause.kind == PauseKind::kRemark ? "Pause Remark" : "Pause Cleanup";
      emit("jdk.GCPhasePause", start_ns, paused_ns, {{"name", name}});
    }
    if (pause.kind == PauseKind::kRemark) {
      cycle_id_ = id;
      remark_start_ns_ = start_ns;
      remark_ns_ = paused_ns;
      return;
    }
    if (pause.kind == PauseKind::kMixed)
      emit("jdk.G1GarbageCollection", start_ns, duration_ns, {{"type", "Mixed"}});
    const bool follows_remark = is_in_cycle && std::exchange(cycle_id_, std::nullopt) == id;
    const uint64_t first_ns = follows_remark ? std::min(remark_start_ns_, start_ns) : start_ns;
    const uint64_t earlier_ns = follows_remark ? remark_ns_ : 0;
    emit("jdk.GarbageCollection", first_ns, start_ns + duration_ns - first_ns,
         {{"name", name_of(pause)},
          {"cause", pause.cause.empty() ? "N/A" : pause.cause},
          {"sumOfPauses", earlier_ns + paused_ns},
          {"longestPause", std::max(earlier_ns, as_ns(pause.longest_millis))}});
  }

 private:
  // Serial's and Parallel's lines look alike, so they get names of ours.
  static std::string name_of(const LogPause& pause) {
    if (pause.collector == "Shenandoah" && pause.kind == PauseKind::kYoung) return "Young";
    if (!pause.collector.empty()) return pause.collector;
    if (pause.kind == PauseKind::kCleanup) return "G1Old";
    return pause.kind == PauseKind::kFull ? "Full" : pause.is_g1_evacuation ? "G1New" : "Young";
  }

  // Without times, each collection follows the last. So does a run whose clock starts anew.
  uint64_t place_in_time(const LogPause& pause, uint64_t duration_ns) {
    uint64_t start_ns = last_end_ns_;
    if (pause.logged_at_millis) {
      const uint64_t logged_ns = as_ns(*pause.logged_at_millis - first_millis(*pause.logged_at_millis));
      if (logged_ns + run_start_ns_ < last_logged_ns_ && pause.id.value_or(0) == 0)
        run_start_ns_ = last_end_ns_;
      start_ns = last_logged_ns_ = run_start_ns_ + logged_ns;
      if (pause.format == LogFormat::kUnified) start_ns -= std::min(start_ns, duration_ns);
    }
    last_end_ns_ = std::max(last_end_ns_, start_ns + duration_ns);
    return start_ns;
  }

  // Zero for an uptime. Dates count from the first of them.
  double first_millis(double millis) {
    constexpr double kLongestUptimeMillis = 1e11;
    if (!origin_millis_) origin_millis_ = millis > kLongestUptimeMillis ? millis - 1000 : 0;
    return *origin_millis_;
  }

  const std::function<void(const Event&)> on_event_;
  uint64_t next_id_ = 0;
  std::optional<uint64_t> cycle_id_;
  uint64_t remark_start_ns_ = 0, remark_ns_ = 0;
  std::optional<double> origin_millis_;
  uint64_t run_start_ns_ = 0, last_logged_ns_ = 0, last_end_ns_ = 0;
};

}  // namespace

bool read_log_as_events(std::istream& log, const std::function<void(const Event&)>& on_event,
                        const std::function<void(Finding)>& on_finding) {
  LogAudit audit(on_finding);
  EventMaker events(on_event);
  GcLogParser parser([&](const LogPause& pause) {
    audit.add_pause(pause);
    events.add_pause(pause);
  });
  for (std::string line(kMaxLineBytes, '\0'); !log.eof();) {
    if (log.getline(line.data(), kMaxLineBytes)) {
      parser.add_line(line.c_str());
      audit.add_line(line.c_str());
    } else if (!log.eof()) {  // too long for a line of a log
      log.clear();
      log.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
      parser.add_line("");
    }
  }
  parser.finish();
  audit.finish_run();
  return audit.is_log();
}

}  // namespace heapstress

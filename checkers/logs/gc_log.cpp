// In JDK 8's format a pause opens with its summary, and its rows follow in brackets. In the unified format
// each line names its collection, the rows come first, and only the CPU times follow the summary. In both, a
// concurrent thread's lines may come in between, and in JDK 8's even in the middle of a line.
//
// ZGC sums up a cycle in one line, after any lines for its pauses. Shenandoah has only lines for phases, so
// its cycle ends where the next begins.
#include "checkers/logs/gc_log.hpp"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <cmath>
#include <ctime>
#include <sstream>

namespace heapstress {
namespace {

constexpr size_t kAbsent = std::string_view::npos;
constexpr size_t kMaxOpenCollections = 16;
constexpr size_t kMaxRowsOfAPause = 4096;
constexpr std::string_view kDigits = "0123456789";

bool mentions(std::string_view text, std::string_view part) { return text.find(part) != kAbsent; }

std::string_view trimmed(std::string_view text, std::string_view unwanted = " ") {
  return boost::trim_copy_if(text, [&](char letter) { return unwanted.find(letter) != kAbsent; });
}

std::optional<double> first_number(std::string_view text) {
  const size_t start = text.find_first_of(kDigits);
  double value = 0;
  if (start == kAbsent) return std::nullopt;
  std::from_chars(text.begin() + start, text.end(), value, std::chars_format::fixed);
  return value;
}

// The number that `unit` follows, at the last place where it does.
std::optional<double> number_before(std::string_view text, std::string_view unit) {
  const size_t end = text.rfind(unit);
  if (end == kAbsent) return std::nullopt;
  text = text.substr(0, end);
  return first_number(text.substr(text.find_last_not_of("0123456789.") + 1));
}

// As "6144.0K", at the start of the text.
uint64_t leading_size_bytes(std::string_view text) {
  const size_t unit = std::string_view("BKMGT").find(
      text.substr(std::min(text.size(), text.find_first_not_of("0123456789.")), 1));
  const double bytes =
      std::ldexp(first_number(text).value_or(0), 10 * static_cast<int>(unit == kAbsent ? 0 : unit));
  return static_cast<uint64_t>(std::min(bytes, 1e18));
}

// From the last "4M->1M(10M)", "4M(10M)->1M(10M)" or "4M(40%)->1M(10%)" in the text.
void read_heap_sizes(std::string_view text, LogPause& pause) {
  const size_t arrow = text.rfind("->");
  if (arrow == kAbsent) return;
  pause.used_before_bytes = leading_size_bytes(text.substr(text.rfind(' ', arrow) + 1));
  std::string_view after = text.substr(arrow + 2);
  after = after.substr(0, after.find(')'));
  pause.used_after_bytes = leading_size_bytes(after);
  if (!mentions(after, "(")) return;
  const std::string_view whole = after.substr(after.find('(') + 1);
  const double percent = whole.ends_with('%') ? first_number(whole).value_or(0) : 0;
  if (!whole.ends_with('%')) pause.capacity_bytes = leading_size_bytes(whole);
  if (percent >= 1 && percent <= 100)
    pause.capacity_bytes = pause.used_after_bytes * 100 / std::lround(percent);
}

// From decorators, as "[0.584s][info]", or from what precedes an entry of JDK 8. An uptime is preferred.
std::optional<double> millis_in_stamps(std::string_view stamps) {
  std::optional<double> date_millis;
  while (!(stamps = trimmed(stamps, "[] ")).empty()) {
    const std::string word(stamps.substr(0, stamps.find_first_of("] ")));
    stamps.remove_prefix(word.size());
    const size_t digits = std::min(word.size(), word.find_first_not_of("0123456789."));
    const std::string unit = word.substr(digits);
    const double number = first_number(word).value_or(0);
    if (digits > 0 && (unit == "s" || unit == ":")) return 1000 * number;
    if (digits > 0 && (unit == "ms" || unit == "ns")) return unit == "ms" ? number : number / 1e6;
    std::tm date{};
    if (const char* rest = strptime(word.c_str(), "%Y-%m-%dT%H:%M:%S.", &date)) {
      date_millis = 1000 * static_cast<double>(timegm(&date)) + first_number(rest).value_or(0);
    }
  }
  return date_millis;
}

void add_pause_time(LogPause& pause, double millis) {
  pause.millis += millis;
  pause.longest_millis = std::max(pause.longest_millis, millis);
}

// The contents of the parentheses in a title such as "Pause Young (Normal) (System.gc())".
std::vector<std::string_view> title_groups(std::string_view title) {
  std::vector<std::string_view> groups;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 1; i < title.size(); ++i) {
    if (title[i] == '(' && (depth > 0 || title[i - 1] == ' ') && depth++ == 0) start = i + 1;
    if (title[i] == ')' && depth > 0 && --depth == 0) groups.push_back(title.substr(start, i - start));
  }
  return groups;
}

LogRow parse_row(std::string_view text) {
  text = trimmed(text, " []");
  const size_t end = std::min({text.find(':'), text.find(" Min:"), text.find('='), text.size()});
  std::string_view label = trimmed(text.substr(0, end));
  std::string_view values = trimmed(text.substr(end), " :=");
  if (values.empty() && label.ends_with("ms") && mentions(label, " ")) {  // "Marking Phase 18.816ms"
    values = label.substr(label.rfind(' ') + 1);
    label = label.substr(0, label.rfind(' '));
  }
  if (label.ends_with(" (ms)")) label.remove_suffix(5);
  return {std::string(label), std::string(values)};
}

void add_row(LogPause& pause, std::string_view text) {
  if (pause.rows.size() < kMaxRowsOfAPause) pause.rows.push_back(parse_row(text));
}

void read_unified_summary(std::string_view text, LogPause& pause) {
  const std::vector<std::string_view> groups = title_groups(text);
  add_pause_time(pause, number_before(text, "ms").value_or(0));
  read_heap_sizes(text, pause);
  pause.is_g1_evacuation = text.starts_with("Pause Young") && groups.size() >= 2;
  if (text.starts_with("Pause Mixed")) pause.kind = PauseKind::kMixed;  // JDK 9 and 10
  pause.to_space_exhausted |= mentions(text, "(Evacuation Failure");
  if (!groups.empty()) pause.cause = groups[pause.is_g1_evacuation ? 1 : 0];
  if (pause.is_g1_evacuation && groups[0] == "Mixed") pause.kind = PauseKind::kMixed;
  if (text.starts_with("Pause Full")) pause.kind = PauseKind::kFull;
  if (text.starts_with("Pause Remark")) pause.kind = PauseKind::kRemark;
  if (text.starts_with("Pause Cleanup")) pause.kind = PauseKind::kCleanup;
}

// As "Minor Collection (Timer) 30M(62%)->8M(16%) 0.021s".
void read_zgc_summary(std::string_view text, LogPause& pause) {
  pause.kind = text.starts_with("Minor") ? PauseKind::kYoung : PauseKind::kFull;
  pause.collector = text.starts_with("Garbage") ? "Z" : "ZGC " + std::string(text.substr(0, 5));
  if (const auto groups = title_groups(text); !groups.empty()) pause.cause = groups[0];
  if (text.ends_with('s')) pause.elapsed_millis = 1000 * number_before(text, "s").value_or(0);
  read_heap_sizes(text, pause);
}

void read_jdk8_outcome(std::string_view text, LogPause& pause) {
  read_heap_sizes(text.substr(0, text.find(", [Metaspace")), pause);
  pause.longest_millis = pause.millis =
      1000 * number_before(text.substr(0, text.find("[Times:")), " secs]").value_or(0);
  pause.to_space_exhausted |=
      pause.is_g1_evacuation && (mentions(text, "(to-space exhausted)") || mentions(text, "--"));
}

}  // namespace

void GcLogParser::add_line(std::string_view line) {
  ++line_;
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
  std::string_view text = line;
  while (text.starts_with('[') && mentions(text, "]")) text.remove_prefix(text.find(']') + 1);  // decorators
  time_stamps_ = line.substr(0, line.size() - text.size());
  text = trimmed(text);
  if (text.starts_with("Using ") && !mentions(text, "workers")) is_shenandoah_ = text == "Using Shenandoah";
  if (text.starts_with("GC(") && mentions(text, ")")) {
    add_unified_line(static_cast<uint64_t>(first_number(text.substr(0, 16)).value_or(0)),
                     trimmed(text.substr(text.find(')') + 1)));
  } else {
    add_jdk8_line(line);
  }
}

void GcLogParser::add_unified_line(uint64_t id, std::string_view text) {
  if (text.starts_with("User=")) {
    if (last_) add_row(*last_, text);
    return;
  }
  is_shenandoah_ |= text.starts_with("Concurrent reset") || text.starts_with("Pause Init Mark");
  if (is_shenandoah_) return add_shenandoah_line(id, text);
  if (!open_.contains(id) && open_.size() == kMaxOpenCollections) open_.erase(open_.begin());
  LogPause& pause = open_[id];
  if (text.size() > 3 && text[1] == ':') text.remove_prefix(3);  // ZGC's generation, as "Y: "
  const bool is_pause = text.starts_with("Pause ") && text.ends_with("ms");
  const bool is_zgc_cycle = text.find(" Collection (") <= std::string_view("Garbage").size();
  if (text == "To-space exhausted") {
    pause.to_space_exhausted = true;
  } else if ((is_pause || is_zgc_cycle) && mentions(text, "->")) {
    is_pause ? read_unified_summary(text, pause) : read_zgc_summary(text, pause);
    pause.id = id;
    pause.line = line_;
    pause.logged_at_millis = millis_in_stamps(time_stamps_);
    replace_last(std::move(pause));
    open_.erase(id);
  } else if (is_pause && (text.starts_with("Pause Mark ") || text.starts_with("Pause Relocate "))) {
    add_pause_time(pause, number_before(text, "ms").value_or(0));
  } else if (!text.starts_with("Pause ") && !text.starts_with("Concurrent ")) {
    add_row(pause, text);
  }
}

void GcLogParser::add_shenandoah_line(uint64_t id, std::string_view text) {
  const bool is_pause = text.starts_with("Pause ");
  const bool is_phase = is_pause || text.starts_with("Concurrent ") || text.starts_with("Coalescing ");
  if (!is_phase || !text.ends_with("ms")) return;
  const bool begins_old_marking = text.starts_with("Concurrent marking (Old)");
  if (!last_ || last_->id != id || (begins_old_marking && last_->kind == PauseKind::kYoung)) {
    replace_last({.kind = PauseKind::kFull, .id = id, .collector = "Shenandoah"});
  }
  LogPause& cycle = *last_;
  if (mentions(text, "(Young)")) cycle.kind = PauseKind::kYoung;
  const double millis = number_before(text, "ms").value_or(0);
  if (is_pause) add_pause_time(cycle, millis);
  cycle.elapsed_millis += millis;
  const uint64_t first_used_bytes = cycle.used_before_bytes;
  read_heap_sizes(text, cycle);
  if (first_used_bytes != 0) cycle.used_before_bytes = first_used_bytes;
  cycle.line = line_;
  cycle.logged_at_millis = millis_in_stamps(time_stamps_);
}

void GcLogParser::add_jdk8_line(std::string_view line) {
  line = line.substr(0, line.find("[GC concurrent-"));
  const size_t title = line.find('[');
  const std::string_view text = trimmed(line);
  time_stamps_ = line.substr(0, title);
  if (title != kAbsent && start_jdk8_pause(line.substr(title))) return;
  if (!last_ || last_->format != LogFormat::kJdk8) return;
  if (text.starts_with('[')) {
    add_row(*last_, text);
    if (text.starts_with("[Eden:")) read_heap_sizes(text.substr(0, text.find(", [Metaspace")), *last_);
  } else if (text.starts_with("Min:") && !last_->rows.empty()) {
    last_->rows.back().values.append(" ").append(trimmed(text, "]"));
  } else if (last_->millis == 0) {
    read_jdk8_outcome(line, *last_);  // the rest of an interrupted line
  }
}

bool GcLogParser::start_jdk8_pause(std::string_view text) {
  LogPause pause{
      .format = LogFormat::kJdk8, .is_g1_evacuation = text.starts_with("[GC pause"), .line = line_};
  if (text.starts_with("[Full GC")) {
    pause.kind = PauseKind::kFull;
  } else if (text.starts_with("[GC remark")) {
    pause.kind = PauseKind::kRemark;
  } else if (text.starts_with("[GC cleanup")) {
    pause.kind = PauseKind::kCleanup;
  } else if (!pause.is_g1_evacuation && !text.starts_with("[GC (")) {
    return false;
  }
  if (mentions(text, " (mixed)")) pause.kind = PauseKind::kMixed;
  if (const auto groups = title_groups(text); !groups.empty()) pause.cause = groups[0];
  if (pause.cause.starts_with("CMS ")) {  // the two pauses of its cycle
    pause.kind = pause.cause == "CMS Initial Mark" ? PauseKind::kRemark : PauseKind::kCleanup;
    pause.collector = "ConcurrentMarkSweep";
  }
  read_jdk8_outcome(text, pause);
  pause.logged_at_millis = millis_in_stamps(time_stamps_);
  // Parallel has its rows on the same line.
  for (size_t start = text.find('[', 1); start != kAbsent; start = text.find('[', start + 1)) {
    add_row(pause, text.substr(start, text.find(']', start) - start));
  }
  replace_last(std::move(pause));
  return true;
}

void GcLogParser::replace_last(LogPause pause) {
  finish();
  last_ = std::make_unique<LogPause>(std::move(pause));
}

void GcLogParser::finish() {
  if (last_) on_pause_(*last_);
  last_.reset();
}

std::optional<double> LogRow::number(std::string_view name) const {
  const size_t start = name.empty() ? 0 : values.find(std::string(name) + ":");
  return start == kAbsent ? std::nullopt : first_number(std::string_view(values).substr(start));
}

const LogRow* LogPause::find(std::string_view label) const {
  const auto found = std::ranges::find(rows, label, &LogRow::label);
  return found == rows.end() ? nullptr : &*found;
}

std::vector<LogPause> parse_gc_log(const std::string& log) {
  std::istringstream lines(log);
  std::vector<LogPause> pauses;
  GcLogParser parser([&](const LogPause& pause) { pauses.push_back(pause); });
  for (std::string line; std::getline(lines, line);) parser.add_line(line);
  parser.finish();
  return pauses;
}

}  // namespace heapstress

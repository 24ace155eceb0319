// In JDK 8's format a pause opens with its summary, and its rows follow in brackets. In the unified format
// each line names its collection, the rows come first, and only the CPU times follow the summary. In both, a
// concurrent thread's lines may come in between, and in JDK 8's even in the middle of a line.
#include "checkers/logs/gc_log.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

namespace heapstress {
namespace {

constexpr size_t kAbsent = std::string_view::npos;
constexpr size_t kMaxOpenCollections = 4;
constexpr size_t kMaxRowsOfAPause = 4096;
constexpr std::string_view kDigits = "0123456789";

bool mentions(std::string_view text, std::string_view part) { return text.find(part) != kAbsent; }

std::string_view trimmed(std::string_view text, std::string_view unwanted = " ") {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(unwanted)));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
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
  pause.millis = number_before(text, "ms").value_or(0);
  pause.is_g1_evacuation = text.starts_with("Pause Young") && groups.size() >= 2;
  pause.to_space_exhausted |= mentions(text, "(Evacuation Failure");
  if (!groups.empty()) pause.cause = groups[pause.is_g1_evacuation ? 1 : 0];
  if (pause.is_g1_evacuation && groups[0] == "Mixed") pause.kind = PauseKind::kMixed;
  if (text.starts_with("Pause Full")) pause.kind = PauseKind::kFull;
  if (text.starts_with("Pause Remark")) pause.kind = PauseKind::kRemark;
  if (text.starts_with("Pause Cleanup")) pause.kind = PauseKind::kCleanup;
}

void read_jdk8_outcome(std::string_view text, LogPause& pause) {
  pause.millis = 1000 * number_before(text.substr(0, text.find("[Times:")), " secs]").value_or(0);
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
  text = trimmed(text);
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
  if (!open_.contains(id) && open_.size() == kMaxOpenCollections) open_.erase(open_.begin());
  LogPause& pause = open_[id];
  if (text == "To-space exhausted") {
    pause.to_space_exhausted = true;
  } else if (!text.starts_with("Pause ")) {
    if (!text.starts_with("Concurrent ")) add_row(pause, text);
  } else if (mentions(text, "->") && text.ends_with("ms")) {
    read_unified_summary(text, pause);
    pause.line = line_;
    replace_last(std::move(pause));
    open_.erase(id);
  }
}

void GcLogParser::add_jdk8_line(std::string_view line) {
  line = line.substr(0, line.find("[GC concurrent-"));
  const size_t title = line.find('[');
  const std::string_view text = trimmed(line);
  if (title != kAbsent && start_jdk8_pause(line.substr(title))) return;
  if (!last_ || last_->format != LogFormat::kJdk8) return;
  if (text.starts_with('[')) {
    add_row(*last_, text);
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
  read_jdk8_outcome(text, pause);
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

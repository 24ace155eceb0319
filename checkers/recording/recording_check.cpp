#include "checkers/recording/recording_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "checkers/events/event_checkers.hpp"
#include "checkers/recording/log_events.hpp"
#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/trace/event_types.hpp"
#include "harness/trace/jfr/reader.hpp"
#include "harness/trace/jfr/writer.hpp"
#include "harness/trace/unpacked_file.hpp"

namespace heapstress {
namespace {

// A damaged file could otherwise name a new cause in every event.
constexpr size_t kMaxCountNames = 4096;

// The count in result.json that a collection of this name adds to.
const char* count_name_of(std::string_view name) {
  for (const char* young : {"G1New", "ParallelScavenge", "DefNew", "ParNew", "ZGC Minor", "Young"}) {
    if (name == young) return "young";
  }
  return name == "G1Old" || name == "ConcurrentMarkSweep" ? "marking_cycles" : "full";
}

class RecordingCounts {
 public:
  void add(const Event& event) try {
    add_one("event." + event.type);
    if (event.is("jdk.G1GarbageCollection")) counts_["mixed"] += event.text("type") == "Mixed";
    if (!event.is("jdk.GarbageCollection")) return;
    ++counts_[count_name_of(event.text("name"))];
    add_one("cause." + event.text("cause"));
    counts_["pause_total_ns"] += event.number("sumOfPauses");
    counts_["pause_max_ns"] = std::max(counts_["pause_max_ns"], event.number("longestPause"));
  } catch (const std::out_of_range&) {
    // The checkers report a field that is missing.
  }

  Counts finish() && {
    counts_["young"] -= std::min(counts_["young"], counts_["mixed"]);
    counts_["collections"] = counts_["young"] + counts_["mixed"] + counts_["full"];
    return std::move(counts_);
  }

 private:
  void add_one(const std::string& name) {
    if (counts_.size() < kMaxCountNames || counts_.contains(name)) ++counts_[name];
  }

  Counts counts_{{"young", 0}, {"mixed", 0}, {"full", 0}, {"marking_cycles", 0}};
};

// Keeps what the report draws.
class ChartFile {
 public:
  explicit ChartFile(const std::filesystem::path& path) {
    if (!path.empty()) writer_.emplace(path);
  }

  void add(const Event& original) {
    constexpr uint64_t kEventsInCommit = 4096;
    const bool is_charted = original.has("gcId") || original.is("jdk.G1HeapRegionTypeChange");
    if (!writer_ || !is_charted) return;
    Event event = original;
    // The writer takes times to be by now_ns().
    if (written_ == 0) shift_ns_ = now_ns() - event.start_ns;
    event.start_ns += shift_ns_;
    event.stack = nullptr;
    writer_->write(event);
    if (++written_ % kEventsInCommit == 0) writer_->commit();
  }

  void finish() {
    if (writer_) writer_->commit();
  }

 private:
  std::optional<jfr::Writer> writer_;
  uint64_t shift_ns_ = 0;
  uint64_t written_ = 0;
};

bool is_recording(const std::filesystem::path& path, std::string_view first_bytes) {
  return first_bytes.starts_with(std::string_view("FLR\0", 4)) || path.extension() == ".jfr" ||
         path.stem().extension() == ".jfr";
}

void judge(CaseResult& result, bool is_log) {
  if (std::ranges::any_of(result.findings,
                          [](const Finding& found) { return found.grade != Grade::kNote; })) {
    result.verdict = Verdict::kFailed;
  } else if (!result.counts.contains("event.jdk.GarbageCollection")) {
    result.verdict = Verdict::kSkipped;
    result.reason =
        is_log ? "it has no line that sums up a collection" : "it has no jdk.GarbageCollection event";
  } else {
    result.verdict = Verdict::kPassed;
    if (is_log || result.counts.contains("event.jdk.GCHeapSummary")) return;
    result.findings.push_back(
        {.kind = "not-recorded",
         .grade = Grade::kNote,
         .message = "without jdk.GCHeapSummary events, a missing collection cannot be seen"});
  }
}

}  // namespace

CaseResult check_recording(const std::filesystem::path& file,
                           const std::function<void(const Event&)>& on_event,
                           const std::filesystem::path& chart_file) {
  const uint64_t start_ns = now_ns();
  CaseResult result{.id = file};
  const auto add_finding = [&](Finding finding) { result.findings.push_back(std::move(finding)); };
  UnpackedFile in(file);
  const bool is_log = !is_recording(file, in.preview());
  std::vector<std::unique_ptr<Checker>> checkers;
  if (!is_log) checkers = make_event_checkers(nullptr, add_finding);
  RecordingCounts counts;
  ChartFile charts(chart_file);
  const auto add_event = [&](const Event& event) {
    for (const auto& checker : checkers) checker->on_event(event);
    if (event.is(kClocksDisagreeType)) return;
    counts.add(event);
    charts.add(event);
    on_event(event);
  };
  try {
    if (!is_log) {
      jfr::Reader().read(in, add_event);
    } else if (!read_log_as_events(in, add_event, add_finding)) {
      throw jfr::FormatError("it is neither a Flight Recorder file nor a GC log");
    }
  } catch (const jfr::FormatError& error) {
    throw FileError(fmt::format("cannot read {}: {}", file.string(), error.what()));
  }
  charts.finish();
  result.counts = std::move(counts).finish();
  for (const auto& checker : checkers) checker->finish(result.counts);
  judge(result, is_log);
  result.seconds = seconds_since(start_ns);
  return result;
}

std::string event_json(const Event& event) {
  using Json = nlohmann::json;
  Json json = {{"type", event.type},
               {"start_ns", event.start_ns},
               {"duration_ns", event.duration_ns},
               {"thread", event.thread},
               {"fields", Json::object()}};
  for (const EventField& field : event.fields) {
    Json& value = json["fields"][field.name];
    if (const auto* number = std::get_if<uint64_t>(&field.value)) value = static_cast<int64_t>(*number);
    if (const auto* fraction = std::get_if<double>(&field.value)) value = *fraction;
    if (const auto* text = std::get_if<std::string>(&field.value)) value = *text;
  }
  if (event.stack) {
    for (const Frame& frame : *event.stack) {
      json["stack"].push_back({{"function", frame.function}, {"file", frame.file}, {"line", frame.line}});
    }
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace heapstress

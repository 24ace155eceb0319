#include "checkers/recording/recording_check.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "checkers/events/event_checkers.hpp"
#include "harness/base/clock.hpp"
#include "harness/trace/jfr/reader.hpp"

namespace heapstress {
namespace {

// A damaged file could otherwise name a new cause in every event.
constexpr size_t kMaxCountNames = 4096;

// The count in result.json that a collection of this name adds to.
const char* count_name_of(std::string_view name) {
  if (name == "G1New" || name == "ParallelScavenge" || name == "DefNew" || name == "ParNew") return "young";
  const bool is_cycle =
      name == "G1Old" || name == "Shenandoah" || name == "ConcurrentMarkSweep" || name.starts_with('Z');
  return is_cycle ? "marking_cycles" : "full";
}

class RecordingCounts {
 public:
  void add(const Event& event) try {
    add_one("event." + event.type);
    if (event.type == "jdk.G1GarbageCollection") counts_["mixed"] += event.text("type") == "Mixed";
    if (event.type != "jdk.GarbageCollection") return;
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

void judge_recording(CaseResult& result) {
  if (!result.findings.empty()) {
    result.verdict = Verdict::kFailed;
  } else if (!result.counts.contains("event.jdk.GarbageCollection")) {
    result.verdict = Verdict::kSkipped;
    result.reason = "it has no jdk.GarbageCollection event";
  } else {
    result.verdict = Verdict::kPassed;
    if (result.counts.contains("event.jdk.GCHeapSummary")) return;
    result.findings.push_back(
        {.kind = "not-recorded",
         .grade = Grade::kNote,
         .message = "without jdk.GCHeapSummary events, a missing collection cannot be seen"});
  }
}

}  // namespace

CaseResult check_recording(const std::filesystem::path& jfr_file,
                           const std::function<void(const Event&)>& on_event) {
  const uint64_t start_ns = now_ns();
  CaseResult result{.id = jfr_file};
  const auto checkers =
      make_event_checkers(nullptr, [&](Finding finding) { result.findings.push_back(std::move(finding)); });
  RecordingCounts counts;
  jfr::Reader().read(jfr_file, [&](const Event& event) {
    counts.add(event);
    for (const auto& checker : checkers) checker->on_event(event);
    on_event(event);
  });
  result.counts = std::move(counts).finish();
  for (const auto& checker : checkers) checker->finish(result.counts);
  judge_recording(result);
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

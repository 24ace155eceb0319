#include "harness/run/case_observer.hpp"

#include <algorithm>

namespace heapstress {
namespace {

constexpr const char* kCollectionEvent = "jdk.GarbageCollection";

}  // namespace

CaseObserver::CaseObserver(const std::filesystem::path& case_folder, bool pauses_only,
                           const CaseLog::Limits& log_limits)
    : log_(case_folder, log_limits),
      events_(case_folder / kRecordingName,
              pauses_only ? std::set<std::string>{kCollectionEvent} : std::set<std::string>{}) {
  events_.subscribe([this](const Event& event) { count(event); });
}

void CaseObserver::close() {
  events_.close();
  log_.throw_if_incomplete();
}

void CaseObserver::count(const Event& event) {
  const std::lock_guard lock(counting_);
  ++by_type_[event.type];
  if (event.type != kCollectionEvent) return;
  for (const EventField& field : event.fields) {
    const auto* text = std::get_if<std::string>(&field.value);
    const auto* number = std::get_if<uint64_t>(&field.value);
    if (text != nullptr && field.name == "cause") ++by_cause_[*text];
    if (number != nullptr && field.name == "sumOfPauses") pause_total_ns_ += *number;
    if (number != nullptr && field.name == "longestPause") pause_max_ns_ = std::max(pause_max_ns_, *number);
  }
}

Counts CaseObserver::counts() const {
  const std::lock_guard lock(counting_);
  Counts counts;
  if (!by_cause_.empty()) counts = {{"pause_total_ns", pause_total_ns_}, {"pause_max_ns", pause_max_ns_}};
  for (const auto& [type, count] : by_type_) counts["event." + type] = count;
  for (const auto& [cause, count] : by_cause_) counts["cause." + cause] = count;
  return counts;
}

}  // namespace heapstress

#include "stressors/probes/event_log.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace heapstress::probes {
namespace {

bool has_cheap_events(const Controller& controller) {
  return controller.has("events") && !controller.has(HS_TABLE_HANDLES);
}

bool event_says(const Event& event, const char* field, std::string_view text) {
  return event.has(field) && event.text(field) == text;
}

}  // namespace

bool claims_hotspot_family(const Controller& controller) {
  const std::string_view family = controller.heap().collector != nullptr ? controller.heap().collector : "";
  return family == "G1" || family == "Parallel";
}

EventLog::EventLog(Controller& controller)
    : controller_(controller), is_judged_(has_cheap_events(controller) && claims_hotspot_family(controller)) {
  if (!has_cheap_events(controller)) return;
  controller.flush_events();
  subscription_ = controller.events().subscribe([this](const Event& event) { events_.push_back(event); });
}

EventLog::~EventLog() {
  if (subscription_) controller_.events().unsubscribe(*subscription_);
}

void EventLog::finish() {
  if (!subscription_) return;
  controller_.flush_events();
  controller_.events().unsubscribe(*subscription_);
  subscription_.reset();
  for (const Event& event : events_) {
    if (!event.type.starts_with("jdk.") || controller_.offers_event(event.type) != false) continue;
    controller_.fail(
        "broken-promise",
        fmt::format("The collector sends {}, but its table of event types lacks it.", event.type));
  }
}

const Event* EventLog::last(std::string_view type, const char* field, std::string_view text) const {
  const auto found = std::find_if(events_.rbegin(), events_.rend(), [&](const Event& event) {
    return event.type == type && (field == nullptr || event_says(event, field, text));
  });
  return found == events_.rend() ? nullptr : &*found;
}

void EventLog::demand(std::initializer_list<const char*> types, std::string_view occasion) const {
  for (const char* type : types) {
    if (!is_judged_ || last(type) != nullptr || controller_.offers_event(type) != true) continue;
    controller_.fail("missing-event",
                     fmt::format("The collector has the event {}, but sent none for {}.", type, occasion));
  }
}

void EventLog::demand_sum(const char* type, const char* field, uint64_t least, uint64_t most,
                          std::string_view occasion, std::string_view kind_of_reference) const {
  std::optional<uint64_t> sum;
  for (const Event& event : events_) {
    if (event.type != type || !event.has(field)) continue;
    if (kind_of_reference.empty() || event_says(event, "type", kind_of_reference))
      sum = sum.value_or(0) + event.number(field);
  }
  if (!is_judged_ || !sum || (least <= *sum && *sum <= most)) return;
  controller_.fail("wrong-statistics",
                   fmt::format("For {}, {} gives a {} of {}. It must be at {} {}.", occasion, type, field,
                               *sum, *sum < least ? "least" : "most", *sum < least ? least : most));
}

}  // namespace heapstress::probes

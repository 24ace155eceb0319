#include "checkers/events/event_checker.hpp"

#include <stdexcept>

#include "checkers/events/event_checkers.hpp"
#include "harness/trace/event_types.hpp"

namespace heapstress {
namespace {

constexpr int kMaxReportsOfAKind = 3;
constexpr const char* kJvmDataLossType = "jdk.DataLoss";

}  // namespace

void EventChecker::on_event(const Event& event) {
  if (event.is(kEventsDroppedType) || event.is(kJvmDataLossType)) lost_events_ = true;
  try {
    check(event);
  } catch (const std::out_of_range& missing_field) {
    report("malformed-event", missing_field.what());
  }
}

void EventChecker::report(const std::string& kind, const std::string& message,
                          std::vector<ThreadStack> stacks) {
  if (lost_events_ || reports_by_kind_[kind] >= kMaxReportsOfAKind) return;
  ++reports_by_kind_[kind];
  sink_({.kind = kind, .message = message, .stacks = std::move(stacks)});
}

bool is_concurrent_collection(const Event& collection) {
  const std::string& name = collection.text("name");
  if (name == "G1Old") return true;
  for (const char* stops_the_world :
       {"G1New", "G1Full", "ParallelScavenge", "ParallelOld", "DefNew", "SerialOld"}) {
    if (name == stops_the_world) return false;
  }
  return collection.has("sumOfPauses") && collection.number("sumOfPauses") < collection.duration_ns;
}

std::vector<std::unique_ptr<Checker>> make_event_checkers(const RunFacts* facts, const FindingSink& sink) {
  std::vector<std::unique_ptr<Checker>> checkers;
  checkers.push_back(make_event_count_checker(facts, sink));
  checkers.push_back(make_companion_checker(facts, sink));
  checkers.push_back(make_event_stack_checker(facts, sink));
  checkers.push_back(make_mmu_checker(facts, sink));
  return checkers;
}

}  // namespace heapstress

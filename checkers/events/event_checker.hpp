#pragma once

#include <map>
#include <string>

#include "harness/run/checker.hpp"

namespace heapstress {

// What the event checkers share.
class EventChecker : public Checker {
 public:
  EventChecker(const RunFacts* facts, FindingSink sink) : facts_(facts), sink_(std::move(sink)) {}

  void on_event(const Event& event) final;

 protected:
  // May throw std::out_of_range for a field that the event lacks, which becomes a finding.
  virtual void check(const Event& event) = 0;

  // Does nothing once events have been lost, as anything may then seem wrong.
  void report(const std::string& kind, const std::string& message, std::vector<ThreadStack> stacks = {});
  // Whether the harness saw every event of the heap's life as it was emitted. A JVM's recording starts late,
  // and its JVM has threads and collections of its own.
  bool is_observed() const { return facts_ != nullptr && !facts_->own_recording; }

  const RunFacts* const facts_;
  const FindingSink sink_;
  bool lost_events_ = false;

 private:
  std::map<std::string, int> reports_by_kind_;
};

// For a jdk.GarbageCollection: whether mutators, and other collections, may have run meanwhile.
bool is_concurrent_collection(const Event& collection);

}  // namespace heapstress

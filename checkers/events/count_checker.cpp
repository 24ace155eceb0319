// Holds the collections that were announced against three witnesses: each other (ids, befores and afters),
// the plugin's counters, and the bytes that the harness itself allocated.
#include <fmt/format.h>

#include <algorithm>

#include "checkers/events/collection_ledger.hpp"
#include "checkers/events/event_checker.hpp"
#include "checkers/events/event_checkers.hpp"
#include "harness/base/units.hpp"

namespace heapstress {
namespace {

struct NamedCollector {
  const char* event_name;
  const char* counter_name;
  bool is_young;
};

constexpr NamedCollector kNamedCollectors[] = {{"G1New", "G1 Young Generation", true},
                                               {"G1Full", "G1 Old Generation", false},
                                               {"ParallelScavenge", "PS Scavenge", true},
                                               {"ParallelOld", "PS MarkSweep", false}};

// How often a space must have been emptied for this much to pass through it.
uint64_t refills(uint64_t bytes, uint64_t space_bytes) {
  return bytes == 0 || space_bytes == 0 ? 0 : (bytes - 1) / space_bytes;
}

class CountChecker : public EventChecker {
 public:
  using EventChecker::EventChecker;

  void finish(Counts& counts) override {
    if (lost_events_ || (facts_ != nullptr && facts_->dropped_events != 0)) return report_loss();
    ledger_.finish();
    if (facts_ != nullptr) {
      compare_with_counters();
      compare_with_allocation();
    }
    counts["collection_events"] = total_;
    counts["collection_events_complete"] = ledger_.complete_collections();
  }

 private:
  struct Latest {
    uint64_t id = 0;
    uint64_t end_ns = 0;
  };

  void check(const Event& event) override {
    if (event.is("jdk.GarbageCollection")) {
      add_collection(event);
    } else if (event.is("jdk.GCHeapSummary")) {
      add_summary(event);
    } else if (event.is("jdk.G1GarbageCollection")) {
      ++typed_pauses_;
      mixed_pauses_ += event.text("type") == "Mixed";
    } else if (event.is("jdk.GCConfiguration")) {
      // A JVM writes it after enabling the other types, and again before disabling them.
      ledger_.note_fully_recorded(event.start_ns);
    }
  }

  void add_summary(const Event& event) {
    const std::string& when = event.text("when");
    if (when != "Before GC" && when != "After GC") {
      return report("malformed-event", fmt::format("a jdk.GCHeapSummary has when = '{}'", when));
    }
    ledger_.add(event, when == "Before GC" ? CollectionLedger::kBefore : CollectionLedger::kAfter);
  }

  void add_collection(const Event& event) {
    const uint64_t id = event.number("gcId");
    const std::string& name = event.text("name");
    const bool is_concurrent = is_concurrent_collection(event);
    ledger_.add(event, CollectionLedger::kCollection);
    ++total_;
    if (name == "G1Old") ledger_.note_finished_cycle(id);
    // Its generational mode marks the old generation under the id of the young cycle that began the work.
    if (name == "Shenandoah") ledger_.allow_sequel(event);
    for (const NamedCollector& collector : kNamedCollectors) {
      if (name != collector.event_name) continue;
      ++by_name_[name];
      if (!is_observed()) ledger_.expect_every_id();
    }
    // A cycle takes its id while pauses go on, so it is in order only among cycles.
    check_order(event, id, is_concurrent ? latest_cycle_ : latest_pause_);
  }

  void check_order(const Event& event, uint64_t id, Latest& latest) {
    if (id < latest.id && event.start_ns >= latest.end_ns) {
      report("event-order", fmt::format("GC({}) began after GC({}) had ended: ids must rise", id, latest.id));
    }
    latest = {id, event.start_ns + event.duration_ns};
  }

  // Up to `spare` events beyond the counter are fine. A JVM goes on collecting while its recording is read.
  void compare(const std::string& what, uint64_t events, uint64_t counted, uint64_t spare = 0) {
    const std::string message =
        fmt::format("{}: the collector counts {}, and has events for {}", what, counted, events);
    if (events < counted) report("missing-event", message);
    if (events > counted + spare && is_observed()) report("invented-event", message);
  }

  void compare_with_counters() {
    const CollectionCounts& counted = facts_->collections;
    // A cycle that a full collection or the shutdown abandons is announced, but need not be counted.
    const uint64_t abandoned = facts_->is_concurrent ? counted.full + 1 : 0;
    if (is_observed()) compare("collections", total_, counted.pauses() + counted.marking_cycles, abandoned);
    if (!is_observed()) compare("collections", total_, counted.pauses());
    if (is_observed() && typed_pauses_ > 0) compare("mixed pauses", mixed_pauses_, counted.mixed);
    if (by_name_.empty()) return;

    uint64_t young = 0;
    uint64_t full = 0;
    for (const NamedCollector& collector : kNamedCollectors) {
      const uint64_t events = by_name_[collector.event_name];
      (collector.is_young ? young : full) += events;
      const auto counter = facts_->collectors.find(collector.counter_name);
      if (counter != facts_->collectors.end()) compare(counter->first, events, counter->second);
    }
    compare("young and mixed pauses", young, counted.young + counted.mixed);
    compare("full collections", full, counted.full);
  }

  void compare_with_allocation() {
    // A JVM stores a reference in half the bytes that the harness charges for it.
    const uint64_t scale = facts_->own_recording ? 2 : 1;
    // A cycle that is still running may have freed memory already.
    const uint64_t heap_floor =
        std::max<uint64_t>(refills(facts_->allocated_bytes / scale, facts_->max_heap_bytes), 1) - 1;
    const uint64_t young_floor = refills(facts_->allocated_small_bytes / scale, facts_->max_young_bytes);
    const uint64_t floor = std::max(heap_floor, young_floor);
    if (total_ >= floor) return;
    report("missing-event",
           fmt::format(
               "allocating {} with {} between collections takes at least {} of them, but {} have events",
               format_bytes(floor == young_floor ? facts_->allocated_small_bytes : facts_->allocated_bytes),
               format_bytes(floor == young_floor ? facts_->max_young_bytes : facts_->max_heap_bytes), floor,
               total_));
  }

  void report_loss() const {
    const bool is_counted = facts_ != nullptr && facts_->dropped_events != 0;
    sink_({.kind = "dropped-events",
           .grade = Grade::kDefect,
           .message =
               fmt::format("{} events were dropped before they were recorded, so the rest cannot be checked",
                           is_counted ? std::to_string(facts_->dropped_events) : "some")});
  }

  CollectionLedger ledger_{
      {.may_be_cut = !is_observed(), .may_be_running = !is_observed() || facts_->is_concurrent},
      [this](const std::string& kind, const std::string& message) { report(kind, message); }};
  uint64_t total_ = 0;
  uint64_t typed_pauses_ = 0;
  uint64_t mixed_pauses_ = 0;
  Counts by_name_;  // of kNamedCollectors only
  Latest latest_pause_;
  Latest latest_cycle_;
};

}  // namespace

std::unique_ptr<Checker> make_event_count_checker(const RunFacts* facts, FindingSink sink) {
  return std::make_unique<CountChecker>(facts, std::move(sink));
}

}  // namespace heapstress

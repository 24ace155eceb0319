#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/case_result.hpp"
#include "harness/model/event.hpp"

namespace heapstress {

struct Checkpoint;

struct CollectionCounts {
  uint64_t young = 0, mixed = 0, full = 0, marking_cycles = 0;

  uint64_t pauses() const { return young + mixed + full; }
};

// What a stressor expects of the allocations that force collections.
struct ExpectedTrigger {
  std::vector<std::string> frames;  // unqualified function names, innermost first; others may lie between
  std::vector<std::string> causes;  // of the collection that follows; empty allows any
};

// What is known of a run apart from its events. A bare recording has none of it.
struct RunFacts {
  // Mutator N is named "mutator-N".
  uint32_t mutator_threads = 0;
  std::vector<std::string> flags;
  std::string collector;       // the family that the plugin claims, as "G1"
  bool own_recording = false;  // the events, and their stacks, are the plugin's claim
  bool has_all_events = true;  // a benchmark asks only for its collections
  bool is_concurrent = false;  // the collector has marking cycles
  uint64_t max_heap_bytes = 0;
  uint64_t max_young_bytes = 0;  // zero if unknown
  uint64_t large_object_bytes = 0;
  std::optional<ExpectedTrigger> expected_trigger;
  std::filesystem::path gc_log;  // its latest part; Checker::on_log gets all of it

  // The rest is filled in when the run ends. Collections count from the start of the event stream, and are
  // read before shut_down, which may still end or abandon a marking cycle.
  uint64_t allocated_bytes = 0;
  uint64_t allocated_small_bytes = 0;  // in objects below large_object_bytes
  CollectionCounts collections;
  Counts collectors;  // by the plugin's names, as "G1 Young Generation"
  uint64_t dropped_events = 0;
};

using FindingSink = std::function<void(Finding)>;

// A checker is made for one run. It reports through the sink that its factory was given, from any thread.
class Checker {
 public:
  virtual ~Checker() = default;

  // Events arrive one at a time, but may arrive during a checkpoint.
  virtual void on_event(const Event& /*event*/) {}
  // The GC log arrives in order, in pieces that may end within a line. They may arrive during the other
  // calls.
  virtual void on_log(std::string_view /*text*/) {}
  // Every mutator is parked between two operations.
  virtual void on_checkpoint(Checkpoint& /*checkpoint*/) {}
  // After the last event of a run that had no failure. Adds the work done, as "event_stacks_matched".
  virtual void finish(Counts& /*counts*/) {}
};

}  // namespace heapstress

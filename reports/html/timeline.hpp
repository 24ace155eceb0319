#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/model/event.hpp"
#include "reports/html/pauses.hpp"
#include "reports/html/region_map.hpp"
#include "reports/html/series.hpp"

namespace heapstress::html {

constexpr size_t kTimeSlices = 150;

struct PauseMark {
  Point point;  // seconds, and milliseconds
  PauseKind kind = PauseKind::kOther;
  uint64_t gc_id = 0;
  std::string cause;
};

struct Stretch {
  double from_seconds = 0;
  double to_seconds = 0;
};

using PhaseTotals = std::map<std::string, double>;  // milliseconds by name

// What the charts of one recording show. Its size does not follow the recording's. Times count from the first
// event that was read, and heap sizes are in bytes.
struct Timeline {
  double seconds = 0;
  uint64_t first_gc_id = 0;
  Series used_before;
  Series used_after;
  Series committed;
  std::vector<Stretch> marking_cycles;
  std::vector<PauseMark> pauses;
  PauseStatistics statistics;
  std::map<uint64_t, PhaseTotals> worker_phases;  // by worker; without phases that lie within others
  PhaseTotals pause_phases;
  RegionMap regions;
};

class TimelineBuilder {
 public:
  static const std::set<std::string>& wanted_types();

  // In any order. Throws std::out_of_range if the event lacks a field that the JDK gives its type.
  void add(const Event& event);
  Timeline finish();

 private:
  struct Collection {
    PauseKind kind = PauseKind::kOther;
    bool has_pause_event = false;
    const std::string* cause = nullptr;
    uint64_t start_ns = 0;
    uint64_t paused_ns = 0;
  };
  struct HeapSample {
    uint64_t time_ns;
    uint64_t used_bytes;
    uint64_t committed_bytes;
    bool before_collection;
  };

  void add_collection(const Event& event);
  void add_pause(const Event& event);
  double seconds_at(uint64_t time_ns) const { return static_cast<double>(time_ns - start_ns_) / 1e9; }
  void finish_heap(Timeline& timeline);
  void finish_pauses(Timeline& timeline);
  void finish_cycles(Timeline& timeline);

  uint64_t start_ns_ = UINT64_MAX;
  uint64_t end_ns_ = 0;
  std::unordered_map<uint64_t, Collection> collections_;
  std::set<std::string> causes_;
  std::vector<HeapSample> heap_;
  std::vector<Pause> pauses_;
  std::vector<Pause> cycles_;
  std::vector<RegionChange> region_changes_;
  std::map<uint64_t, PhaseTotals> worker_phases_;
  PhaseTotals pause_phases_;
};

}  // namespace heapstress::html

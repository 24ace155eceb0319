#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "harness/model/event.hpp"

namespace heapstress::html {

struct Point {
  double x = 0;
  double y = 0;

  bool operator==(const Point&) const = default;
};

using Series = std::vector<Point>;  // in the order of x

// Divides the range of x into `slices`, and returns the places of the lowest and the highest point in each,
// and of both ends, in order. A series that has no more points than that is kept whole.
std::vector<size_t> places_of_extremes(const Series& series, size_t slices);

Series thinned(const Series& series, size_t slices);

// Statistics of a recording's pauses. They are taken before any thinning.

enum class PauseKind { kYoung, kMixed, kMarking, kFull, kOther };
constexpr std::array kPauseKindNames{"Young", "Mixed", "Remark, cleanup", "Full", "Other"};

struct Pause {
  uint64_t start_ns = 0;
  uint64_t duration_ns = 0;
  uint64_t gc_id = 0;
  PauseKind kind = PauseKind::kOther;

  uint64_t end_ns() const { return start_ns + duration_ns; }
};

struct PauseBin {
  double from_ms = 0;
  double to_ms = 0;
  std::array<uint64_t, kPauseKindNames.size()> counts{};
};

struct PauseStatistics {
  uint64_t count = 0;
  double total_ms = 0;
  double median_ms = 0;
  double p99_ms = 0;
  double longest_ms = 0;
  std::vector<PauseBin> histogram;  // of equal widths on a logarithmic scale
  Series utilisation;               // window in milliseconds, and minimum mutator utilisation
};

// `pauses` are in the order of their starts, and lie within a stretch of `span_ns`.
PauseStatistics statistics_of(const std::vector<Pause>& pauses, uint64_t span_ns);

// The least share of any window that was not paused. `pauses` are in order, and do not overlap.
double minimum_utilisation(const std::vector<Pause>& pauses, uint64_t window_ns);

enum class RegionType : uint8_t { kEden, kSurvivor, kOld, kHumongous, kFree };

RegionType region_type_named(std::string_view name);

struct RegionChange {
  uint64_t time_ns = 0;
  uint32_t index = 0;
  RegionType from = RegionType::kFree;
  RegionType to = RegionType::kFree;
};

constexpr size_t kRegionMapColumns = 240;
constexpr uint32_t kMostRegionMapRows = 96;
constexpr int kRegionShades = 4;

// A grid of regions against time, with one letter to a cell. A cell that was never in use is '.'. Any other
// is 'a' + type * kRegionShades + shade: the type that it had for longest, and in quarters, rounded up, how
// much of it was in use. So a region that was taken only for a moment still shows.
struct RegionMap {
  uint64_t regions_per_row = 1;
  std::vector<std::string> rows;  // from the lowest address up
};

// `changes` are in the order of time, between `start_ns` and `end_ns`. Regions without one count as free.
RegionMap region_map_of(const std::vector<RegionChange>& changes, uint64_t start_ns, uint64_t end_ns);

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

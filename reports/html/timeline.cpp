#include "reports/html/timeline.hpp"

#include <algorithm>
#include <numeric>

namespace heapstress::html {
namespace {

constexpr uint64_t kMostWorkers = 128;
constexpr size_t kMostPhases = 64;

// Events of a collection come in no fixed order, and several speak of its kind. The most telling one wins.
PauseKind more_telling(PauseKind known, PauseKind claimed) {
  if (known == PauseKind::kMixed || claimed == PauseKind::kMixed) return PauseKind::kMixed;
  return std::min(known, claimed);
}

PauseKind kind_of_collector(const std::string& name) {
  for (const char* young : {"G1New", "ParallelScavenge", "DefNew", "ParNew", "ZGC Minor", "Young"}) {
    if (name == young) return PauseKind::kYoung;
  }
  return name == "G1Old" ? PauseKind::kMarking : PauseKind::kFull;
}

void add_phase(PhaseTotals& totals, const Event& event) {
  const std::string& name = event.text("name");
  if (totals.size() < kMostPhases || totals.contains(name)) {
    totals[name] += static_cast<double>(event.duration_ns) / 1e6;
  }
}

// Their time is also reported as ExtRootScan's.
void drop_parts_of_root_scan(PhaseTotals& totals) {
  if (!totals.contains("ExtRootScan")) return;
  std::erase_if(totals, [](const auto& phase) {
    const std::string& name = phase.first;
    return (name.ends_with("Roots") && !name.ends_with("CodeRoots")) || name == "WaitForStrongCLD" ||
           name == "SATBFiltering" || name.ends_with(" Global") || name.ends_with("OopStorage");
  });
}

}  // namespace

std::vector<size_t> places_of_extremes(const Series& series, size_t slices) {
  std::vector<size_t> places;
  if (series.size() <= 2 * slices + 2) {
    places.resize(series.size());
    std::iota(places.begin(), places.end(), 0);
    return places;
  }
  const double slice_width = (series.back().x - series.front().x) / static_cast<double>(slices);
  places = {0, series.size() - 1};
  auto first = series.begin();
  for (size_t slice = 1; slice <= slices; ++slice) {
    const double end_x = series.front().x + slice_width * static_cast<double>(slice);
    const auto last = std::find_if(first, series.end(),
                                   [&](const Point& point) { return slice < slices && point.x > end_x; });
    if (first == last) continue;
    const auto [lowest, highest] = std::ranges::minmax_element(first, last, {}, &Point::y);
    places.push_back(lowest - series.begin());
    places.push_back(highest - series.begin());
    first = last;
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

Series thinned(const Series& series, size_t slices) {
  Series kept;
  for (const size_t place : places_of_extremes(series, slices)) kept.push_back(series[place]);
  return kept;
}

const std::set<std::string>& TimelineBuilder::wanted_types() {
  static const std::set<std::string> types{"jdk.GCHeapConfiguration",  // only marks the start
                                           "jdk.GarbageCollection",   "jdk.YoungGarbageCollection",
                                           "jdk.G1GarbageCollection", "jdk.GCHeapSummary",
                                           "jdk.GCPhasePause",        "jdk.GCPhasePauseLevel1",
                                           "jdk.GCPhaseParallel",     "jdk.G1HeapRegionTypeChange"};
  return types;
}

void TimelineBuilder::add(const Event& event) {
  // No clock reaches this, and below it sums of times cannot wrap.
  constexpr uint64_t kLatestNs = uint64_t{1} << 62;
  if (event.start_ns >= kLatestNs || event.duration_ns >= kLatestNs) return;
  start_ns_ = std::min(start_ns_, event.start_ns);
  end_ns_ = std::max(end_ns_, event.start_ns + event.duration_ns);

  if (event.type == "jdk.G1HeapRegionTypeChange") {
    region_changes_.push_back({event.start_ns, static_cast<uint32_t>(event.number("index")),
                               region_type_named(event.text("from")), region_type_named(event.text("to"))});
  } else if (event.type == "jdk.GCPhaseParallel") {
    const uint64_t worker = event.number("gcWorkerId");
    if (worker < kMostWorkers) add_phase(worker_phases_[worker], event);
  } else if (event.type == "jdk.GCPhasePauseLevel1") {
    add_phase(pause_phases_, event);
  } else if (event.type == "jdk.GCHeapSummary") {
    heap_.push_back({event.start_ns, event.number("heapUsed"), event.number("heapSpace.committedSize"),
                     event.text("when") == "Before GC"});
  } else if (event.type == "jdk.GCPhasePause") {
    add_pause(event);
  } else if (event.type.ends_with("GarbageCollection")) {
    add_collection(event);
  }
}

void TimelineBuilder::add_collection(const Event& event) {
  Collection& collection = collections_[event.number("gcId")];
  PauseKind kind = PauseKind::kYoung;
  if (event.type == "jdk.GarbageCollection") {
    kind = kind_of_collector(event.text("name"));
    collection.paused_ns = std::min(event.number("sumOfPauses"), event.duration_ns);
    collection.start_ns = event.start_ns;
    collection.cause = &*causes_.insert(event.text("cause")).first;
    if (kind == PauseKind::kMarking) cycles_.push_back({event.start_ns, event.duration_ns});
  } else if (event.type == "jdk.G1GarbageCollection" && event.text("type") == "Mixed") {
    kind = PauseKind::kMixed;
  }
  collection.kind = more_telling(collection.kind, kind);
}

void TimelineBuilder::add_pause(const Event& event) {
  const uint64_t gc_id = event.number("gcId");
  const std::string& name = event.text("name");
  pauses_.push_back({event.start_ns, event.duration_ns, gc_id});
  Collection& collection = collections_[gc_id];
  collection.has_pause_event = true;
  // The recording may end before their cycle does.
  if (name.ends_with("Remark") || name.ends_with("Cleanup")) {
    collection.kind = more_telling(collection.kind, PauseKind::kMarking);
  }
}

Timeline TimelineBuilder::finish() {
  Timeline timeline;
  if (start_ns_ > end_ns_) return timeline;
  timeline.seconds = seconds_at(end_ns_);
  finish_heap(timeline);
  finish_pauses(timeline);
  finish_cycles(timeline);
  for (auto& [worker, totals] : worker_phases_) drop_parts_of_root_scan(totals);
  timeline.worker_phases = worker_phases_;
  timeline.pause_phases = pause_phases_;
  std::ranges::stable_sort(region_changes_, {}, &RegionChange::time_ns);
  timeline.regions = region_map_of(region_changes_, start_ns_, end_ns_);
  return timeline;
}

void TimelineBuilder::finish_heap(Timeline& timeline) {
  std::ranges::stable_sort(heap_, {}, &HeapSample::time_ns);
  for (const HeapSample& sample : heap_) {
    const double seconds = seconds_at(sample.time_ns);
    Series& used = sample.before_collection ? timeline.used_before : timeline.used_after;
    used.push_back({seconds, static_cast<double>(sample.used_bytes)});
    timeline.committed.push_back({seconds, static_cast<double>(sample.committed_bytes)});
  }
  for (Series* series : {&timeline.used_before, &timeline.used_after, &timeline.committed}) {
    *series = thinned(*series, kTimeSlices);
  }
}

void TimelineBuilder::finish_pauses(Timeline& timeline) {
  for (const auto& [gc_id, collection] : collections_) {
    if (!collection.has_pause_event && collection.cause != nullptr) {
      pauses_.push_back({collection.start_ns, collection.paused_ns, gc_id});
    }
  }
  if (pauses_.empty()) return;
  std::ranges::stable_sort(pauses_, {}, &Pause::start_ns);
  for (Pause& pause : pauses_) pause.kind = collections_[pause.gc_id].kind;
  timeline.first_gc_id = pauses_.front().gc_id;
  timeline.statistics = statistics_of(pauses_, end_ns_ - start_ns_);

  // Each kind is thinned alone, so that a rare one is not lost among the others.
  for (size_t kind = 0; kind < kPauseKindNames.size(); ++kind) {
    Series points;
    std::vector<const Pause*> sources;
    for (const Pause& pause : pauses_) {
      if (pause.kind != static_cast<PauseKind>(kind)) continue;
      points.push_back({seconds_at(pause.start_ns), static_cast<double>(pause.duration_ns) / 1e6});
      sources.push_back(&pause);
    }
    for (const size_t place : places_of_extremes(points, kTimeSlices)) {
      const Pause& pause = *sources[place];
      const std::string* cause = collections_[pause.gc_id].cause;
      timeline.pauses.push_back({points[place], pause.kind, pause.gc_id, cause != nullptr ? *cause : ""});
    }
  }
}

// Cycles that lie too close to be drawn apart are joined.
void TimelineBuilder::finish_cycles(Timeline& timeline) {
  std::ranges::stable_sort(cycles_, {}, &Pause::start_ns);
  const double least_gap_seconds = timeline.seconds / (2 * kTimeSlices);
  auto& stretches = timeline.marking_cycles;
  for (const Pause& cycle : cycles_) {
    const Stretch stretch{seconds_at(cycle.start_ns), seconds_at(cycle.end_ns())};
    if (stretches.empty() || stretch.from_seconds - stretches.back().to_seconds > least_gap_seconds) {
      stretches.push_back(stretch);
    }
    stretches.back().to_seconds = std::max(stretches.back().to_seconds, stretch.to_seconds);
  }
}

}  // namespace heapstress::html

#include "allocators/g1/report/pause_rows.hpp"

#include <algorithm>
#include <numeric>

namespace heapstress::g1 {

using namespace kit;

double WorkerRow::min() const { return *std::min_element(values.begin(), values.end()); }
double WorkerRow::max() const { return *std::max_element(values.begin(), values.end()); }
double WorkerRow::sum() const { return std::accumulate(values.begin(), values.end(), 0.0); }

template <class Value>
WorkerRow PauseRows::row(WorkerRow::Unit unit, Value value_of) const {
  WorkerRow result{unit, {}};
  for (const WorkerTimes& worker : times_.workers) result.values.push_back(value_of(worker));
  return result;
}

WorkerRow PauseRows::time_in(std::initializer_list<WorkerPhase> phases) const {
  return row(WorkerRow::Unit::kMillis, [&](const WorkerTimes& worker) {
    uint64_t total_ns = 0;
    for (const WorkerPhase phase : phases) total_ns += worker[phase].duration_ns;
    return in_millis(total_ns);
  });
}

WorkerRow PauseRows::count_of(WorkerCount count) const {
  return row(WorkerRow::Unit::kCount,
             [&](const WorkerTimes& worker) { return static_cast<double>(worker[count]); });
}

WorkerRow PauseRows::start() const {
  return row(WorkerRow::Unit::kMomentMillis,
             [&](const WorkerTimes& worker) { return moment(worker, worker.total.start_ns); });
}

WorkerRow PauseRows::end() const {
  return row(WorkerRow::Unit::kMomentMillis,
             [&](const WorkerTimes& worker) { return moment(worker, worker.total.end_ns()); });
}

// A worker that never arrived is shown as coming and going at the end of the parallel phase.
double PauseRows::moment(const WorkerTimes& worker, uint64_t time_ns) const {
  return in_millis(
      output_.uptime_ns(worker.total.recorded() ? time_ns : times_[SerialPhase::kParallel].end_ns()));
}

WorkerRow PauseRows::total() const {
  return row(WorkerRow::Unit::kMillis,
             [](const WorkerTimes& worker) { return in_millis(worker.total.duration_ns); });
}

WorkerRow PauseRows::other() const {
  using enum WorkerPhase;
  const WorkerRow known =
      time_in({kExtRootScan, kUpdateRs, kScanRs, kCodeRootScan, kObjectCopy, kTermination});
  WorkerRow rest = total();
  for (size_t worker = 0; worker < rest.values.size(); ++worker) {
    rest.values[worker] = std::max(0.0, rest.values[worker] - known.values[worker]);
  }
  return rest;
}

double PauseRows::millis_in(std::initializer_list<SerialPhase> phases) const {
  uint64_t total_ns = 0;
  for (const SerialPhase phase : phases) total_ns += times_[phase].duration_ns;
  return in_millis(total_ns);
}

}  // namespace heapstress::g1

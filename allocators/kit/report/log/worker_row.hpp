// The numbers behind the rows of G1's pause tree, which both log formats show.
#pragma once

#include <initializer_list>
#include <vector>

#include "allocators/kit/report/log/log_output.hpp"
#include "allocators/kit/report/phase_times.hpp"

namespace heapstress::kit {

// One value for each worker, of which there is at least one.
struct WorkerRow {
  enum class Unit { kMillis, kMomentMillis /* has no meaningful sum */, kCount };

  Unit unit;
  std::vector<double> values;

  double min() const;
  double max() const;
  double sum() const;
  double average() const { return sum() / static_cast<double>(values.size()); }
};

class PauseRows {
 public:
  PauseRows(const PhaseTimes& times, const LogOutput& output) : times_(times), output_(output) {}

  WorkerRow time_in(std::initializer_list<WorkerPhase> phases) const;
  WorkerRow count_of(WorkerCount count) const;
  WorkerRow start() const;
  WorkerRow end() const;
  WorkerRow total() const;
  // What the phases of Parallel Time leave of each worker's total.
  WorkerRow other() const;

  double millis_in(std::initializer_list<SerialPhase> phases) const;
  bool recorded(SerialPhase phase) const { return times_[phase].recorded(); }

 private:
  template <class Value>
  WorkerRow row(WorkerRow::Unit unit, Value value_of) const;
  double moment(const WorkerTimes& worker, uint64_t time_ns) const;

  const PhaseTimes& times_;
  const LogOutput& output_;
};

}  // namespace heapstress::kit

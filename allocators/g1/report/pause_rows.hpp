// The numbers behind the rows of G1's pause tree, which both log formats show.
#pragma once

#include <initializer_list>
#include <vector>

#include "allocators/g1/report/records.hpp"
#include "allocators/kit/report/jdk8_log.hpp"
#include "allocators/kit/report/unified_log.hpp"

namespace heapstress::g1 {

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
  PauseRows(const PhaseTimes& times, const kit::LogOutput& output) : times_(times), output_(output) {}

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
  const kit::LogOutput& output_;
};

// The rows from Parallel Time to Free CSet.
void append_jdk8_pause_tree(std::string& text, const PauseRecord& pause, const kit::LogOutput& output,
                            const kit::Jdk8Log& log);
// The rows of gc,phases.
void add_unified_pause_tree(kit::UnifiedLines& lines, const PauseRecord& pause, const kit::LogOutput& output);

}  // namespace heapstress::g1

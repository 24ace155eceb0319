#include "allocators/g1/report/pause_rows.hpp"

namespace heapstress::g1 {

using namespace kit;

namespace {

// In the order of WorkerPhase, from kThreadRoots on.
constexpr std::array kJdk8RootLabels{
    "Thread Roots",        "StringTable Roots",        "Universe Roots",
    "JNI Handles Roots",   "ObjectSynchronizer Roots", "FlatProfiler Roots",
    "Management Roots",    "SystemDictionary Roots",   "CLDG Roots",
    "JVMTI Roots",         "CodeCache Roots",          "CM RefProcessor Roots",
    "Wait For Strong CLD", "Weak CLD Roots",           "SATB Filtering"};

class Jdk8Tree {
 public:
  Jdk8Tree(std::string& text, const PauseRecord& pause, const LogOutput& output, const Jdk8Log& log)
      : text_(text), pause_(pause), rows_(pause.times, output), log_(log) {}

  void write() {
    using enum SerialPhase;
    write_parallel_time();
    serial(1, "Code Root Fixup", {kCodeRootFixup});
    serial(1, "Code Root Purge", {kCodeRootPurge});
    if (log_.deduplicates()) {
      heading("String Dedup Fixup", kStringDedupFixup);
      timed(2, "Queue Fixup", WorkerPhase::kQueueFixup);
      timed(2, "Table Fixup", WorkerPhase::kTableFixup);
    }
    serial(1, "Clear CT", {kClearCardTable});
    const double known_ms =
        rows_.millis_in({kParallel, kCodeRootFixup, kCodeRootPurge, kStringDedupFixup, kClearCardTable});
    millis(1, "Other", std::max(0.0, in_millis(pause_.stamp.time.duration_ns) - known_ms));
    if (pause_.failures.object_count > 0) write_evacuation_failure();
    write_other();
  }

 private:
  static constexpr int kIndent = 3;
  // Only -XX:G1LogLevel=finest shows rows this deep, bar the two counts under Parallel Time.
  static constexpr int kFinestDepth = 3;

  void write_parallel_time() {
    using enum WorkerPhase;
    heading("Parallel Time", SerialPhase::kParallel);
    workers(2, "GC Worker Start (ms)", rows_.start());
    timed(2, "Ext Root Scanning", kExtRootScan);
    for (size_t index = 0; log_.is_finest() && index < kJdk8RootLabels.size(); ++index) {
      timed(kFinestDepth, kJdk8RootLabels[index],
            static_cast<WorkerPhase>(static_cast<size_t>(kThreadRoots) + index));
    }
    timed(2, "Update RS", kUpdateRs);
    workers(3, "Processed Buffers", rows_.count_of(WorkerCount::kProcessedBuffers));
    timed(2, "Scan RS", kScanRs);
    timed(2, "Code Root Scanning", kCodeRootScan);
    timed(2, "Object Copy", kObjectCopy);
    timed(2, "Termination", kTermination);
    workers(3, "Termination Attempts", rows_.count_of(WorkerCount::kTerminationAttempts));
    workers(2, "GC Worker Other (ms)", rows_.other());
    workers(2, "GC Worker Total (ms)", rows_.total());
    workers(2, "GC Worker End (ms)", rows_.end());
  }

  void write_evacuation_failure() {
    using enum SerialPhase;
    serial(2, "Evacuation Failure", {kRecalculateUsed, kRemoveSelfForwards, kRestoreRemSet});
    serial(kFinestDepth, "Recalculate Used", {kRecalculateUsed});
    serial(kFinestDepth, "Remove Self Forwards", {kRemoveSelfForwards});
    serial(kFinestDepth, "Restore RemSet", {kRestoreRemSet});
  }

  void write_other() {
    using enum SerialPhase;
    serial(2, "Choose CSet", {kChooseCset});
    serial(2, "Ref Proc", {kRefProc});
    serial(2, "Ref Enq", {kRefEnq});
    serial(2, "Redirty Cards", {kRedirtyCards});
    if (log_.is_finest()) {
      workers(kFinestDepth, "Parallel Redirty", rows_.time_in({WorkerPhase::kParallelRedirty}));
      workers(kFinestDepth, "Redirtied Cards", rows_.count_of(WorkerCount::kRedirtiedCards));
    }
    serial(2, "Humongous Register", {kHumongousRegister});
    finest_count("Humongous Total", pause_.humongous_total);
    finest_count("Humongous Candidate", pause_.humongous_candidates);
    serial(2, "Humongous Reclaim", {kHumongousReclaim});
    finest_count("Humongous Reclaimed", pause_.humongous_reclaimed);
    serial(2, "Free CSet", {kYoungFreeCset, kNonYoungFreeCset});
    serial(kFinestDepth, "Young Free CSet", {kYoungFreeCset});
    serial(kFinestDepth, "Non-Young Free CSet", {kNonYoungFreeCset});
  }

  void open_row(int depth, std::string_view label) { append(text_, "{:{}}[{}:", "", depth * kIndent, label); }

  void heading(std::string_view label, SerialPhase phase) {
    open_row(1, label);
    append(text_, " {:.1f} ms, GC Workers: {}]\n", rows_.millis_in({phase}), pause_.times.workers.size());
  }

  void millis(int depth, std::string_view label, double value) {
    open_row(depth, label);
    append(text_, " {:.1f} ms]\n", value);
  }

  void serial(int depth, std::string_view label, std::initializer_list<SerialPhase> phases) {
    if (depth < kFinestDepth || log_.is_finest()) millis(depth, label, rows_.millis_in(phases));
  }

  void finest_count(std::string_view label, uint64_t count) {
    if (!log_.is_finest()) return;
    open_row(kFinestDepth, label);
    append(text_, " {}]\n", count);
  }

  void timed(int depth, std::string_view label, WorkerPhase phase) {
    workers(depth, fmt::format("{} (ms)", label), rows_.time_in({phase}));
  }

  void workers(int depth, std::string_view label, const WorkerRow& row) {
    const int digits = row.unit == WorkerRow::Unit::kCount ? 0 : 1;
    open_row(depth, label);
    if (log_.is_finest()) {
      for (const double value : row.values) append(text_, "  {:.{}f}", value, digits);
      append(text_, "\n{:{}}", "", depth * kIndent);
    }
    append(text_, " Min: {1:.{0}f}, Avg: {2:.1f}, Max: {3:.{0}f}, Diff: {4:.{0}f}", digits, row.min(),
           row.average(), row.max(), row.max() - row.min());
    if (row.unit != WorkerRow::Unit::kMomentMillis) append(text_, ", Sum: {:.{}f}", row.sum(), digits);
    text_ += "]\n";
  }

  std::string& text_;
  const PauseRecord& pause_;
  PauseRows rows_;
  const Jdk8Log& log_;
};

}  // namespace

void append_jdk8_pause_tree(std::string& text, const PauseRecord& pause, const LogOutput& output,
                            const Jdk8Log& log) {
  Jdk8Tree(text, pause, output, log).write();
}

}  // namespace heapstress::g1

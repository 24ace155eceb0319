// Our pause has JDK 8's phases, and each is shown in the row of JDK 17 that does the same work. Rows for work
// that we do not do are left out. Merge Heap Roots is the workers' average time on logged cards, and is
// taken out of Evacuate Collection Set.
#include "allocators/g1/report/pause_rows.hpp"

namespace heapstress::g1 {

using namespace kit;

namespace {

class UnifiedTree {
 public:
  UnifiedTree(UnifiedLines& lines, const PauseRecord& pause, const LogOutput& output)
      : lines_(lines), pause_(pause), rows_(pause.times, output) {}

  void write() {
    write_pre_evacuate();
    const WorkerRow log_buffers = rows_.time_in({WorkerPhase::kUpdateRs});
    section("Merge Heap Roots", log_buffers.average());
    workers(kDebug, 2, "Log Buffers (ms):", log_buffers);
    section("Evacuate Collection Set", rows_.millis_in({SerialPhase::kParallel}) - log_buffers.average());
    write_evacuate();
    write_post_evacuate();
    section("Other", in_millis(pause_.stamp.time.duration_ns) - shown_ms_);
  }

 private:
  static constexpr LogLevel kDebug = LogLevel::kDebug, kTrace = LogLevel::kTrace;
  static constexpr int kIndent = 2, kLabelColumns = 30;
  using SerialPhases = std::initializer_list<SerialPhase>;

  void write_pre_evacuate() {
    using enum SerialPhase;
    section("Pre Evacuate Collection Set",
            rows_.millis_in({kPrepareTlabs, kConcatenateDirtyCardLogs, kChooseCset, kHumongousRegister}));
    serial_if_recorded("Prepare TLABs", kPrepareTlabs);
    serial_if_recorded("Concatenate Dirty Card Logs", kConcatenateDirtyCardLogs);
    serial("Choose Collection Set", rows_.millis_in({kChooseCset}));
    serial("Region Register", rows_.millis_in({kHumongousRegister}));
  }

  void write_evacuate() {
    using enum WorkerPhase;
    if (!lines_.shows(LogTags::kPhases, kDebug)) return;
    workers(kTrace, 3, "GC Worker Start (ms):", rows_.start());
    workers(kDebug, 2, "Ext Root Scanning (ms):", rows_.time_in({kExtRootScan}));
    workers(kTrace, 3, "Thread Roots (ms):", rows_.time_in({kThreadRoots}));
    workers(kTrace, 3, "CLDG Roots (ms):", rows_.time_in({kCldgRoots, kWaitForStrongCld, kWeakCldRoots}));
    workers(kTrace, 3, "CM RefProcessor Roots (ms):", rows_.time_in({kCmRefProcessorRoots}));
    workers(kTrace, 3, "VM Global Roots (ms):",
            rows_.time_in({kStringTableRoots, kUniverseRoots, kObjectSynchronizerRoots, kFlatProfilerRoots,
                           kSystemDictionaryRoots}));
    workers(kTrace, 3, "ThreadService OopStorage Roots (ms):", rows_.time_in({kManagementRoots}));
    workers(kTrace, 3, "JVMTI OopStorage Roots (ms):", rows_.time_in({kJvmtiRoots}));
    workers(kTrace, 3, "JNI Global Roots (ms):", rows_.time_in({kJniHandlesRoots}));
    workers(kDebug, 2, "Scan Heap Roots (ms):", rows_.time_in({kScanRs}));
    workers(kDebug, 3, "Scanned Cards:", rows_.count_of(WorkerCount::kScannedCards));
    workers(kDebug, 2, "Code Root Scan (ms):", rows_.time_in({kCodeRootScan}));
    workers(kDebug, 2, "Object Copy (ms):", rows_.time_in({kObjectCopy}));
    workers(kDebug, 2, "Termination (ms):", rows_.time_in({kTermination}));
    workers(kDebug, 3, "Termination Attempts:", rows_.count_of(WorkerCount::kTerminationAttempts));
    workers(kDebug, 2, "GC Worker Other (ms):", rows_.other());
    workers(kDebug, 2, "GC Worker Total (ms):", rows_.total());
    workers(kTrace, 3, "GC Worker End (ms):", rows_.end());
  }

  void write_post_evacuate() {
    using enum SerialPhase;
    const double first_cleanup_ms = rows_.millis_in(
        {kMergeWorkerState, kClearCardTable, kRecalculateUsed, kRemoveSelfForwards, kRestoreRemSet});
    const double second_cleanup_ms = rows_.millis_in(
        {kCodeRootPurge, kHumongousReclaim, kRedirtyCards, kYoungFreeCset, kNonYoungFreeCset});
    section("Post Evacuate Collection Set",
            first_cleanup_ms + second_cleanup_ms +
                rows_.millis_in(
                    {kCodeRootFixup, kRefProc, kRefEnq, kStringDedupFixup, kStartNewCset, kResizeHeap}));
    if (!lines_.shows(LogTags::kPhases, kDebug)) return;
    serial("Code Roots Fixup", rows_.millis_in({kCodeRootFixup}));
    serial("Reference Processing", rows_.millis_in({kRefProc, kRefEnq}));
    if (rows_.recorded(kStringDedupFixup)) {
      serial("Weak Processing", rows_.millis_in({kStringDedupFixup}));
      workers(kDebug, 3, "StringDedup Table Weak", rows_.time_in({WorkerPhase::kTableFixup}));
      workers(kDebug, 3, "StringDedup Requests0 Weak", rows_.time_in({WorkerPhase::kQueueFixup}));
    }
    serial("Post Evacuate Cleanup 1", first_cleanup_ms);
    write_first_cleanup();
    serial("Post Evacuate Cleanup 2", second_cleanup_ms);
    write_second_cleanup();
    serial_if_recorded("Start New Collection Set", kStartNewCset);
    serial_if_recorded("Expand Heap After Collection", kResizeHeap);
  }

  void write_first_cleanup() {
    using enum SerialPhase;
    if (rows_.recorded(kMergeWorkerState)) {
      one_worker(kDebug, 3, "Merge Per-Thread State (ms):", {kMergeWorkerState});
      workers(kDebug, 4, "Copied Bytes", rows_.count_of(WorkerCount::kCopiedBytes));
    }
    one_worker(kDebug, 3, "Clear Logged Cards (ms):", {kClearCardTable});
    if (rows_.recorded(kRecalculateUsed))
      one_worker(kDebug, 3, "Recalculate Used Memory (ms):", {kRecalculateUsed});
    if (pause_.failures.object_count > 0) {
      one_worker(kDebug, 3, "Remove Self Forwards (ms):", {kRemoveSelfForwards, kRestoreRemSet});
    }
  }

  void write_second_cleanup() {
    using enum SerialPhase;
    one_worker(kDebug, 3, "Purge Code Roots (ms):", {kCodeRootPurge});
    one_worker(kDebug, 3, "Eagerly Reclaim Humongous Objects (ms):", {kHumongousReclaim});
    workers(kDebug, 3, "Redirty Logged Cards (ms):", rows_.time_in({WorkerPhase::kParallelRedirty}));
    workers(kDebug, 4, "Redirtied Cards:", rows_.count_of(WorkerCount::kRedirtiedCards));
    one_worker(kDebug, 3, "Free Collection Set (ms):", {kYoungFreeCset, kNonYoungFreeCset});
    one_worker(kTrace, 4, "Young Free Collection Set (ms):", {kYoungFreeCset});
    one_worker(kTrace, 4, "Non-Young Free Collection Set (ms):", {kNonYoungFreeCset});
  }

  void section(const char* label, double millis) {
    shown_ms_ += millis;
    lines_.info(LogTags::kPhases, "  {}: {:.1f}ms", label, std::max(0.0, millis));
  }

  void serial(const char* label, double millis) {
    lines_.add(kDebug, LogTags::kPhases, "    {}: {:.1f}ms", label, millis);
  }

  void serial_if_recorded(const char* label, SerialPhase phase) {
    if (rows_.recorded(phase)) serial(label, rows_.millis_in({phase}));
  }

  void one_worker(LogLevel level, int depth, const char* label, SerialPhases phases) {
    workers(level, depth, label, {WorkerRow::Unit::kMillis, {rows_.millis_in(phases)}});
  }

  void workers(LogLevel level, int depth, const char* label, const WorkerRow& row) {
    if (!lines_.shows(LogTags::kPhases, level)) return;
    const bool is_count = row.unit == WorkerRow::Unit::kCount;
    const auto number = [&](double value) {
      return is_count ? fmt::format("{:.0f}", value) : fmt::format("{:4.1f}", value);
    };
    const std::string sum = row.unit == WorkerRow::Unit::kMomentMillis ? "" : ", Sum: " + number(row.sum());
    lines_.add(level, LogTags::kPhases, "{:{}}{:{}} Min: {}, Avg: {:4.1f}, Max: {}, Diff: {}{}, Workers: {}",
               "", depth * kIndent, label, kLabelColumns, number(row.min()), row.average(), number(row.max()),
               number(row.max() - row.min()), sum, row.values.size());

    if (!lines_.shows(LogTags::kPhasesTask, kTrace)) return;
    std::string each;
    for (const double value : row.values) append(each, "{}{}", is_count ? "  " : " ", number(value));
    lines_.add(kTrace, LogTags::kPhasesTask, "{:{}}{}", "", depth * kIndent + kLabelColumns, each);
  }

  UnifiedLines& lines_;
  const PauseRecord& pause_;
  PauseRows rows_;
  double shown_ms_ = 0;
};

}  // namespace

void add_unified_pause_tree(UnifiedLines& lines, const PauseRecord& pause, const LogOutput& output) {
  UnifiedTree(lines, pause, output).write();
}

}  // namespace heapstress::g1

// The labels of each level, as HotSpot prints them.
#include <fmt/format.h>

#include "checkers/logs/log_levels.hpp"

namespace heapstress {
namespace {

class LabelCheck {
 public:
  using Labels = std::initializer_list<std::string_view>;

  explicit LabelCheck(const LogPause& pause) : pause_(pause) {}

  void present_exactly_if(bool is_due, Labels labels) {
    absent_unless(is_due, labels);
    for (const std::string_view label : labels) {
      if (is_due && pause_.find(label) == nullptr) add_fault("lacks", label, "which its flags ask for");
    }
  }

  // For work that only some collectors or JDKs do.
  void absent_unless(bool is_allowed, Labels labels) {
    for (const std::string_view label : labels) {
      if (!is_allowed && pause_.find(label) != nullptr)
        add_fault("has", label, "which its flags do not ask for");
    }
  }

  std::vector<std::string> faults() && { return std::move(faults_); }

 private:
  void add_fault(const char* verb, std::string_view label, const char* reason) {
    faults_.push_back(
        fmt::format("the pause at line {} {} the row '{}', {}", pause_.line, verb, label, reason));
  }

  const LogPause& pause_;
  std::vector<std::string> faults_;
};

// clang-format off
void check_jdk8_labels(const LogPause& pause, const LogLevels& levels, LabelCheck& check) {
  const bool finer = levels.jdk8 >= Jdk8Level::kFiner;
  const bool finest = levels.jdk8 >= Jdk8Level::kFinest;
  check.present_exactly_if(finer, {"Times"});
  check.absent_unless(finer, {"PSYoungGen", "ParOldGen", "Metaspace"});
  if (!pause.is_g1_evacuation) return;

  check.present_exactly_if(finer,
      {"Parallel Time", "GC Worker Start", "Ext Root Scanning", "Update RS", "Processed Buffers", "Scan RS",
       "Code Root Scanning", "Object Copy", "Termination", "Termination Attempts", "GC Worker Other",
       "GC Worker Total", "GC Worker End", "Code Root Fixup", "Code Root Purge", "Clear CT", "Other",
       "Choose CSet", "Ref Proc", "Ref Enq", "Redirty Cards", "Humongous Register", "Humongous Reclaim",
       "Free CSet", "Eden"});
  check.present_exactly_if(finest,
      {"Thread Roots", "StringTable Roots", "Universe Roots", "JNI Handles Roots", "ObjectSynchronizer Roots",
       "FlatProfiler Roots", "Management Roots", "SystemDictionary Roots", "CLDG Roots", "JVMTI Roots",
       "CodeCache Roots", "CM RefProcessor Roots", "Wait For Strong CLD", "Weak CLD Roots", "SATB Filtering",
       "Parallel Redirty", "Redirtied Cards", "Humongous Total", "Humongous Candidate", "Humongous Reclaimed",
       "Young Free CSet", "Non-Young Free CSet"});
  check.present_exactly_if(finer && levels.deduplicates, {"String Dedup Fixup", "Queue Fixup", "Table Fixup"});
  check.present_exactly_if(finer && pause.to_space_exhausted, {"Evacuation Failure"});
  check.present_exactly_if(finest && pause.to_space_exhausted,
      {"Recalculate Used", "Remove Self Forwards", "Restore RemSet"});
}

void check_unified_labels(const LogPause& pause, const LogLevels& levels, LabelCheck& check) {
  const bool heap = levels.heap >= UnifiedLevel::kInfo;
  const bool info = levels.phases >= UnifiedLevel::kInfo;
  const bool debug = levels.phases >= UnifiedLevel::kDebug;
  const bool trace = levels.phases >= UnifiedLevel::kTrace;
  check.absent_unless(levels.cpu >= UnifiedLevel::kInfo, {"User"});
  check.absent_unless(heap, {"PSYoungGen", "ParOldGen", "Archive regions"});
  check.absent_unless(info,
      {"Phase 1", "Phase 2", "Phase 3", "Phase 4", "Marking Phase", "Summary Phase", "Adjust Roots",
       "Compaction Phase", "Post Compact"});
  if (!pause.is_g1_evacuation) return;

  check.present_exactly_if(heap, {"Eden regions", "Survivor regions", "Old regions", "Humongous regions"});
  check.present_exactly_if(levels.metaspace >= UnifiedLevel::kInfo, {"Metaspace"});
  check.present_exactly_if(info,
      {"Pre Evacuate Collection Set", "Merge Heap Roots", "Evacuate Collection Set",
       "Post Evacuate Collection Set", "Other"});
  check.present_exactly_if(debug,
      {"Choose Collection Set", "Region Register", "Log Buffers", "Ext Root Scanning", "Scan Heap Roots",
       "Scanned Cards", "Code Root Scan", "Object Copy", "Termination", "Termination Attempts",
       "GC Worker Other", "GC Worker Total", "Reference Processing", "Post Evacuate Cleanup 1",
       "Clear Logged Cards", "Post Evacuate Cleanup 2", "Redirty Logged Cards", "Free Collection Set"});
  check.absent_unless(debug,
      {"Prepare TLABs", "Concatenate Dirty Card Logs", "Prepare Heap Roots", "Prepare Merge Heap Roots",
       "Eager Reclaim", "Remembered Sets", "Hot Card Cache", "Code Roots Fixup", "Weak Processing",
       "Merge Per-Thread State", "Recalculate Used Memory", "Purge Code Roots", "Rebuild Free List",
       "Start New Collection Set", "Resize TLABs", "Expand Heap After Collection"});
  check.absent_unless(debug && pause.to_space_exhausted, {"Remove Self Forwards", "Restore Preserved Marks"});
  check.present_exactly_if(trace,
      {"GC Worker Start", "GC Worker End", "Thread Roots", "CLDG Roots", "CM RefProcessor Roots",
       "VM Global Roots", "JNI Global Roots", "Young Free Collection Set", "Non-Young Free Collection Set"});
  check.absent_unless(trace, {"Serial Free Collection Set", "Serial Rebuild Free List", "Parallel Rebuild Free List"});
}
// clang-format on

}  // namespace

std::vector<std::string> find_label_faults(const LogPause& pause, const LogLevels& levels) {
  LabelCheck check(pause);
  if (pause.format == LogFormat::kJdk8) {
    check_jdk8_labels(pause, levels, check);
  } else {
    check_unified_labels(pause, levels, check);
  }
  return std::move(check).faults();
}

}  // namespace heapstress

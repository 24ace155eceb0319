#include "allocators/g1/report/events.hpp"

namespace heapstress::g1 {

using namespace kit;

namespace {

// By WorkerPhase. These are HotSpot's names for recordings, which differ from those in its logs.
constexpr std::array<const char*, static_cast<size_t>(WorkerPhase::kCount)> kWorkerPhaseNames{
    "ExtRootScan",
    "ThreadRoots",
    "StringTableRoots",
    "UniverseRoots",
    "JNIRoots",
    "ObjectSynchronizerRoots",
    "FlatProfilerRoots",
    "ManagementRoots",
    "SystemDictionaryRoots",
    "CLDGRoots",
    "JVMTIRoots",
    "CodeCacheRoots",
    "CMRefRoots",
    "WaitForStrongCLD",
    "WeakCLDRoots",
    "SATBFiltering",
    "UpdateRS",
    "ScanHR",
    "CodeRoots",
    "ObjCopy",
    "Termination",
    "StringDedupQueueFixup",
    "StringDedupTableFixup",
    "RedirtyCards"};

// One thread does these, and is reported as worker 0.
constexpr std::array<std::pair<SerialPhase, const char*>, 3> kSerialPhaseNames{
    {{SerialPhase::kRemoveSelfForwards, "RemoveSelfForwardingPtr"},
     {SerialPhase::kYoungFreeCset, "YoungFreeCSet"},
     {SerialPhase::kNonYoungFreeCset, "NonYoungFreeCSet"}}};

}  // namespace

void Events::after(const PauseRecord& pause) const {
  const Stamp& stamp = pause.stamp;
  parallel_phases(pause);
  evacuation(pause);
  ages(stamp.id, pause.ages);
  common_.references(stamp, pause.references);
  summaries(pause, When::kAfter);
  common_.pause(stamp, "GC Pause");
  emit_over(collection_, stamp.time, {field("gcId", stamp.id), text_field("type", name_of(pause.type))});
  common_.young_collection(stamp, "G1New", pause.cause, pause.tenuring_threshold);
}

void Events::after(const FullRecord& full) const {
  const Stamp& stamp = full.stamp;
  common_.full_phases(stamp, full.phases());
  ages(stamp.id, {});
  common_.references(stamp, full.references);
  summaries(full, When::kAfter);
  common_.pause(stamp, "GC Pause");
  common_.old_collection(stamp, "G1Full", full.cause, stamp.time.duration_ns, stamp.time.duration_ns);
}

void Events::after(const CycleRecord& cycle) const {
  common_.references(cycle.stamp, cycle.references);
  summaries(cycle, When::kAfter);
  common_.old_collection(cycle.stamp, "G1Old", cycle.cause, cycle.sum_of_pauses_ns, cycle.longest_pause_ns);
}

void Events::concurrent_phase(uint32_t id, ConcurrentPhase phase, Span time) const {
  if (phase == ConcurrentPhase::kMark) return;  // it only groups others
  emit_over(concurrent_phase_, time, {field("gcId", id), text_field("name", name_of(phase))});
}

void Events::mmu(uint32_t id, uint64_t gc_time_ns, const Configuration& configuration) const {
  mmu_.emit({field("gcId", id), field("timeSlice", configuration.pause_interval_ms * kNanosPerMilli),
             field("gcTime", gc_time_ns),
             field("pauseTarget", configuration.pause_target_ms * kNanosPerMilli)});
}

void Events::region_changed(uint32_t index, const char* from, const char* to, uintptr_t start,
                            uint64_t used_bytes) const {
  region_change_.emit({field("index", index), text_field("from", from), text_field("to", to),
                       field("start", start), field("used", used_bytes)});
}

void Events::summaries(const Collection<HeapSummary>& collection, When when) const {
  const HeapSummary& heap = when == When::kBefore ? collection.before : collection.after;
  common_.summaries(collection.stamp, when, heap.space, heap.used_bytes);
  heap_summary_.emit(
      {field("gcId", collection.stamp.id), text_field("when", name_of(when)),
       field("edenUsedSize", heap.eden_used_bytes),
       field("edenTotalSize", std::max(heap.eden_target_regions, heap.eden_regions) * region_bytes_),
       field("survivorUsedSize", heap.survivor_used_bytes),
       field("numberOfRegions", heap.space.committed_bytes / region_bytes_)});
}

void Events::parallel_phases(const PauseRecord& pause) const {
  if (!parallel_phase_.wanted()) return;
  const auto emit = [&](const Span& span, size_t worker, const char* name) {
    if (!span.recorded()) return;
    emit_over(parallel_phase_, span,
              {field("gcId", pause.stamp.id), field("gcWorkerId", worker), text_field("name", name)});
  };
  for (size_t worker = 0; worker < pause.times.workers.size(); ++worker) {
    for (size_t phase = 0; phase < kWorkerPhaseNames.size(); ++phase) {
      emit(pause.times.workers[worker].spans[phase], worker, kWorkerPhaseNames[phase]);
    }
  }
  for (const auto& [phase, name] : kSerialPhaseNames) emit(pause.times[phase], 0, name);
}

void Events::evacuation(const PauseRecord& pause) const {
  const EvacuationSummary& work = pause.evacuation;
  evacuation_.emit({field("gcId", pause.stamp.id), field("cSetRegions", work.cset_regions),
                    field("cSetUsedBefore", work.cset_used_before_bytes),
                    field("cSetUsedAfter", work.cset_used_after_bytes),
                    field("allocationRegions", work.allocation_regions),
                    field("allocationRegionsUsedBefore", work.allocation_used_before_bytes),
                    field("allocationRegionsUsedAfter", work.allocation_used_after_bytes),
                    field("bytesCopied", work.copied_bytes), field("regionsFreed", work.regions_freed)});
  if (pause.failures.object_count == 0) return;
  evacuation_failed_.emit(
      {field("gcId", pause.stamp.id), HS_COPY_FAILED_FIELDS("evacuationFailed", pause.failures)});
}

void Events::ages(uint32_t id, const AgeTable& table) const {
  if (!tenuring_.wanted()) return;
  for (size_t age = 1; age < table.size(); ++age) {
    tenuring_.emit({field("gcId", id), field("age", age), field("size", table[age])});
  }
}

}  // namespace heapstress::g1

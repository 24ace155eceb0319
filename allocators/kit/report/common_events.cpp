#include "allocators/kit/report/common_events.hpp"

#define HS_METASPACE_SIZES_FIELDS(name, sizes)                                                \
  field(name ".committed", (sizes).committed_bytes), field(name ".used", (sizes).used_bytes), \
      field(name ".reserved", (sizes).reserved_bytes)

namespace heapstress::kit {

void CommonEvents::configuration(const Configuration& configuration, const Collectors& collectors) const {
  constexpr uint64_t kNotAvailable = uint64_t{1} << 63;
  EventType(host_, "jdk.GCConfiguration")
      .emit({text_field("youngCollector", collectors.young), text_field("oldCollector", collectors.old),
             field("parallelGCThreads", configuration.parallel_threads),
             field("concurrentGCThreads", configuration.concurrent_threads), field("usesDynamicGCThreads", 0),
             field("isExplicitGCConcurrent", 0), field("isExplicitGCDisabled", 0),
             field("pauseTarget", collectors.has_chosen_pause_target
                                      ? configuration.pause_target_ms * kNanosPerMilli
                                      : kNotAvailable),
             field("gcTimeRatio", configuration.gc_time_ratio)});
  EventType(host_, "jdk.GCHeapConfiguration")
      .emit({field("minSize", configuration.initial_heap_bytes),
             field("maxSize", configuration.max_heap_bytes),
             field("initialSize", configuration.initial_heap_bytes), field("usesCompressedOops", 0),
             text_field("compressedOopsMode", "N/A"), field("objectAlignment", kWordBytes),
             field("heapAddressBits", 8 * sizeof(hs_ref))});
}

void CommonEvents::allocation_requiring_gc(uint32_t id, uint64_t bytes) const {
  requiring_gc_.emit({field("gcId", id), field("size", bytes)});
}

void CommonEvents::allocation_outside_tlab(uint64_t bytes) const {
  outside_tlab_.emit({field("allocationSize", bytes)});
}

void CommonEvents::summaries(const Stamp& stamp, When when, const VirtualSpace& heap,
                             uint64_t used_bytes) const {
  heap_summary_.emit({field("gcId", stamp.id), text_field("when", name_of(when)),
                      HS_VIRTUAL_SPACE_FIELDS("heapSpace", heap), field("heapUsed", used_bytes)});
  const MetaspaceUsage& usage = when == When::kBefore ? stamp.metaspace_before : stamp.metaspace_after;
  metaspace_summary_.emit({field("gcId", stamp.id), text_field("when", name_of(when)),
                           field("gcThreshold", usage.threshold_bytes),
                           HS_METASPACE_SIZES_FIELDS("metaspace", usage.total),
                           HS_METASPACE_SIZES_FIELDS("dataSpace", usage.data),
                           HS_METASPACE_SIZES_FIELDS("classSpace", usage.classes)});
}

// Tools expect all four types. The ABI has no soft or phantom references, so their counts are zero.
void CommonEvents::references(const Stamp& stamp, const ReferenceCounts& counts) const {
  const auto emit = [&](const char* type, uint64_t count) {
    reference_statistics_.emit({field("gcId", stamp.id), text_field("type", type), field("count", count)});
  };
  emit("Soft reference", 0);
  emit("Weak reference", counts.weak);
  emit("Final reference", counts.finalizable);
  emit("Phantom reference", 0);
}

void CommonEvents::pause(const Stamp& stamp, const char* name) const {
  emit_over(pause_, stamp.time, {field("gcId", stamp.id), text_field("name", name)});
}

void CommonEvents::full_phases(const Stamp& stamp, std::span<const NamedSpan> phases) const {
  for (const NamedSpan& phase : phases) {
    emit_over(pause_level1_, phase.span, {field("gcId", stamp.id), text_field("name", phase.name)});
  }
}

void CommonEvents::young_collection(const Stamp& stamp, const char* name, const char* cause,
                                    uint32_t tenuring_threshold) const {
  emit_over(young_collection_, stamp.time,
            {field("gcId", stamp.id), field("tenuringThreshold", tenuring_threshold)});
  collection(stamp, name, cause, stamp.time.duration_ns, stamp.time.duration_ns);
}

void CommonEvents::old_collection(const Stamp& stamp, const char* name, const char* cause,
                                  uint64_t sum_of_pauses_ns, uint64_t longest_pause_ns) const {
  emit_over(old_collection_, stamp.time, {field("gcId", stamp.id)});
  collection(stamp, name, cause, sum_of_pauses_ns, longest_pause_ns);
}

void CommonEvents::collection(const Stamp& stamp, const char* name, const char* cause,
                              uint64_t sum_of_pauses_ns, uint64_t longest_pause_ns) const {
  emit_over(collection_, stamp.time,
            {field("gcId", stamp.id), text_field("name", name), text_field("cause", cause),
             field("sumOfPauses", sum_of_pauses_ns), field("longestPause", longest_pause_ns)});
}

}  // namespace heapstress::kit

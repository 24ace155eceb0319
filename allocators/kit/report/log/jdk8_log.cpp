#include "allocators/kit/report/log/jdk8_log.hpp"

#include <strings.h>

#include "allocators/kit/report/log/append.hpp"
#include "allocators/kit/report/log/jdk8_pause_tree.hpp"

namespace heapstress::kit {
namespace {

Jdk8Log::Level jdk8_level(const Options& options) {
  if (!options.is_set("G1LogLevel")) {
    if (options.enabled("PrintGCDetails")) return Jdk8Log::Level::kFiner;
    return options.enabled("PrintGC") ? Jdk8Log::Level::kFine : Jdk8Log::Level::kNone;
  }
  const std::string given(options.text("G1LogLevel"));
  constexpr std::array kNames{"none", "fine", "finer", "finest"};
  for (size_t level = 0; level < kNames.size(); ++level) {
    if (strcasecmp(given.c_str(), kNames[level]) == 0) return static_cast<Jdk8Log::Level>(level);
  }
  throw OptionError(fmt::format("-XX:G1LogLevel={} is not one of none, fine, finer and finest", given));
}

// A unit is used from a hundred of it upwards.
std::pair<uint64_t, char> unit_for(uint64_t bytes) {
  constexpr std::string_view kLetters = "BKMG";
  size_t index = 0;
  while (index + 1 < kLetters.size() && bytes >= uint64_t{100} << 10 * (index + 1)) ++index;
  return {uint64_t{1} << 10 * index, kLetters[index]};
}

std::string whole_size(uint64_t bytes) {
  const auto [unit_bytes, letter] = unit_for(bytes);
  return fmt::format("{}{}", bytes / unit_bytes, letter);
}

std::string decimal_size(uint64_t bytes) {
  const auto [unit_bytes, letter] = unit_for(bytes);
  return fmt::format("{:.1f}{}", static_cast<double>(bytes) / static_cast<double>(unit_bytes), letter);
}

std::string secs(const Span& time) { return fmt::format("{:.7f} secs", in_seconds(time.duration_ns)); }

std::string g1_change(const G1Heap& before, const G1Heap& after) {
  return fmt::format("{}->{}({})", whole_size(before.used_bytes), whole_size(after.used_bytes),
                     whole_size(after.space.committed_bytes));
}

std::string g1_detailed_change(const G1Heap& before, const G1Heap& after, uint64_t region_bytes) {
  const uint64_t eden_regions = std::max(before.eden_regions, before.eden_target_regions);
  return fmt::format("   [Eden: {}({})->{}({}) Survivors: {}->{} Heap: {}({})->{}({})]",
                     decimal_size(before.eden_used_bytes), decimal_size(eden_regions * region_bytes),
                     decimal_size(after.eden_used_bytes),
                     decimal_size(after.eden_target_regions * region_bytes),
                     decimal_size(before.survivor_used_bytes), decimal_size(after.survivor_used_bytes),
                     decimal_size(before.used_bytes), decimal_size(before.space.committed_bytes),
                     decimal_size(after.used_bytes), decimal_size(after.space.committed_bytes));
}

std::string kibibyte_change(uint64_t before_bytes, uint64_t after_bytes, uint64_t capacity_bytes) {
  return fmt::format("{}K->{}K({}K)", in_kibibytes(before_bytes), in_kibibytes(after_bytes),
                     in_kibibytes(capacity_bytes));
}

std::string metaspace_change(const Stamp& stamp) {
  const MetaspaceSizes& after = stamp.metaspace_after.total;
  return fmt::format(", [Metaspace: {}]", kibibyte_change(stamp.metaspace_before.total.used_bytes,
                                                          after.used_bytes, after.reserved_bytes));
}

std::string young_change(const Collection<ParallelHeap>& record) {
  return fmt::format("[PSYoungGen: {}]",
                     kibibyte_change(record.before.young_used_bytes(), record.after.young_used_bytes(),
                                     record.after.young_capacity_bytes()));
}

std::string parallel_change(const Collection<ParallelHeap>& record) {
  return kibibyte_change(record.before.used_bytes(), record.after.used_bytes(),
                         record.after.capacity_bytes());
}

std::string cpu_line(const Stamp& stamp) {
  return fmt::format(" [Times: user={:.2f} sys={:.2f}, real={:.2f} secs] \n", in_seconds(stamp.cpu.user_ns),
                     in_seconds(stamp.cpu.system_ns), in_seconds(stamp.time.duration_ns));
}

// Null for the phases that JDK 8 does not show.
const char* jdk8_name_of(ConcurrentPhase phase) {
  if (phase == ConcurrentPhase::kScanRootRegions) return "root-region-scan";
  return phase == ConcurrentPhase::kMarkFromRoots ? "mark" : nullptr;
}

}  // namespace

Jdk8Log::Jdk8Log(LogOutput& output, const Options& options)
    : output_(output),
      level_(jdk8_level(options)),
      has_time_stamps_(options.enabled("PrintGCTimeStamps")),
      deduplicates_(options.enabled("UseStringDeduplication")) {}

void Jdk8Log::write(const G1Pause& pause, uint64_t region_bytes) {
  if (!is_on()) return;
  LogOutput::Entry entry(output_);
  std::string& text = entry.text();
  const bool exhausted = pause.failures.object_count > 0;
  append(text, "{}[GC pause ({}) ({})", time_stamp(pause.stamp.time.start_ns), pause.cause,
         pause.type == G1PauseType::kMixed ? "mixed" : "young");
  if (pause.type == G1PauseType::kConcurrentStart) text += " (initial-mark)";
  if (!has_details()) {
    append(text, "{} {}, {}]\n", exhausted ? "--" : "", g1_change(pause.before, pause.after),
           secs(pause.stamp.time));
    return;
  }
  append(text, "{}, {}]\n", exhausted ? " (to-space exhausted)" : "", secs(pause.stamp.time));
  append_jdk8_pause_tree(text, pause, output_,
                         {.finest = level_ == Level::kFinest, .deduplicates = deduplicates_});
  append(text, "{}\n{}", g1_detailed_change(pause.before, pause.after, region_bytes), cpu_line(pause.stamp));
}

void Jdk8Log::write(const G1Full& full, uint64_t region_bytes) {
  if (!is_on()) return;
  LogOutput::Entry entry(output_);
  append(entry.text(), "{}[Full GC ({})  {}, {}]\n", time_stamp(full.stamp.time.start_ns), full.cause,
         g1_change(full.before, full.after), secs(full.stamp.time));
  if (!has_details()) return;
  append(entry.text(), "{}{}\n{}", g1_detailed_change(full.before, full.after, region_bytes),
         metaspace_change(full.stamp), cpu_line(full.stamp));
}

void Jdk8Log::write(const G1CyclePause& pause) {
  if (!is_on()) return;
  LogOutput::Entry entry(output_);
  std::string& text = entry.text();
  text += time_stamp(pause.stamp.time.start_ns);
  if (pause.kind == G1CyclePause::Kind::kCleanup) {
    append(text, "[GC cleanup {}", g1_change(pause.before, pause.after));
  } else {
    text += "[GC remark";
    for (const auto& [name, span] :
         {NamedSpan{"Finalize Marking", pause.finalize_marking},
          NamedSpan{"GC ref-proc", pause.reference_processing}, NamedSpan{"Unloading", pause.unloading}}) {
      if (has_details() && span.recorded())
        append(text, " {}[{}, {}]", time_stamp(span.start_ns), name, secs(span));
    }
  }
  append(text, ", {}]\n", secs(pause.stamp.time));
  if (has_details()) text += cpu_line(pause.stamp);
}

void Jdk8Log::write(const Scavenge& scavenge) {
  if (!is_on()) return;
  LogOutput::Entry entry(output_);
  append(entry.text(), "{}[GC ({}) {}{} {}", time_stamp(scavenge.stamp.time.start_ns), scavenge.cause,
         scavenge.failures.object_count > 0 ? "--" : "", has_details() ? young_change(scavenge) : "",
         parallel_change(scavenge));
  end_parallel_line(entry.text(), scavenge.stamp);
}

void Jdk8Log::write(const ParallelFull& full) {
  if (!is_on()) return;
  LogOutput::Entry entry(output_);
  std::string& text = entry.text();
  append(text, "{}[Full GC ({}) ", time_stamp(full.stamp.time.start_ns), full.cause);
  if (has_details()) {
    append(text, "{} [ParOldGen: {}]", young_change(full),
           kibibyte_change(full.before.old.used_bytes, full.after.old.used_bytes,
                           full.after.old.capacity_bytes));
  }
  append(text, " {}{}", parallel_change(full), has_details() ? metaspace_change(full.stamp) : "");
  end_parallel_line(text, full.stamp);
}

void Jdk8Log::end_parallel_line(std::string& text, const Stamp& stamp) const {
  append(text, ", {}]{}", secs(stamp.time), has_details() ? cpu_line(stamp) : "\n");
}

void Jdk8Log::phase_started(ConcurrentPhase phase) {
  if (const char* name = jdk8_name_of(phase)) concurrent_line(fmt::format("{}-start", name));
}

void Jdk8Log::phase_ended(ConcurrentPhase phase, Span time) {
  if (const char* name = jdk8_name_of(phase)) concurrent_line(fmt::format("{}-end, {}", name, secs(time)));
}

void Jdk8Log::deduplicated(const DedupResult& result, const DedupResult& totals, Span time) {
  concurrent_line(fmt::format("string-deduplication, {}->{}({}), avg {:.1f}%, {}",
                              decimal_size(result.inspected_bytes),
                              decimal_size(result.inspected_bytes - result.shared_bytes),
                              decimal_size(result.shared_bytes), totals.shared_percent(), secs(time)));
}

void Jdk8Log::concurrent_line(std::string_view text) {
  if (!is_on()) return;
  LogOutput::Entry entry(output_);
  append(entry.text(), "{}[GC concurrent-{}]\n", time_stamp(output_.now_ns()), text);
}

std::string Jdk8Log::time_stamp(uint64_t time_ns) const {
  return has_time_stamps_ ? fmt::format("{:.3f}: ", in_seconds(output_.uptime_ns(time_ns))) : "";
}

}  // namespace heapstress::kit

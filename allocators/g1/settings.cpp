#include "allocators/g1/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "allocators/kit/runtime/options.hpp"
#include "allocators/kit/tracing/card_table.hpp"
#include "allocators/kit/tracing/gang.hpp"
#include "allocators/kit/tracing/gc_word.hpp"

namespace heapstress::g1 {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kMinRegionBytes = 64 << 10, kMaxRegionBytes = 32 * kMiB;
constexpr size_t kMinRegions = 4, kFewRegions = 8, kUsualRegions = 2048, kMaxRegions = 65536;
constexpr uint64_t kMaxThreads = kit::Gang::kMaxSize, kMaxBufferEntries = 1 << 20,
                   kMaxPauseMs = 24 * 3600 * 1000;

constexpr hs_option kOptions[] = {
    {"InitialHeapSize", HS_OPTION_SIZE, "heap size to start from (-Xms); the default is the maximum"},
    {"NewSize", HS_OPTION_SIZE, "smallest young generation"},
    {"MaxNewSize", HS_OPTION_SIZE, "largest young generation"},
    {"G1HeapRegionSize", HS_OPTION_SIZE, "region size, rounded up to a power of two from 64k to 32m"},
    {"G1NewSizePercent", HS_OPTION_NUMBER, "smallest young generation, as a share of the heap (5)"},
    {"G1MaxNewSizePercent", HS_OPTION_NUMBER, "largest young generation, as a share of the heap (60)"},
    {"G1ReservePercent", HS_OPTION_NUMBER, "share of the heap kept free against failed copies (10)"},
    {"GCTimeRatio", HS_OPTION_NUMBER, "the heap grows while pauses take over 1 / (1 + N) of the time (12)"},
    {"MaxGCPauseMillis", HS_OPTION_NUMBER, "pause goal (200)"},
    {"GCPauseIntervalMillis", HS_OPTION_NUMBER, "window in which the pause goal holds (the goal plus 1)"},
    {"ParallelGCThreads", HS_OPTION_NUMBER, "workers in a pause"},
    {"ConcGCThreads", HS_OPTION_NUMBER, "workers in concurrent marking"},
    {"G1ConcRefinementThreads", HS_OPTION_NUMBER, "threads that refine dirty cards; 0 leaves all to pauses"},
    {"G1ConcRefinementGreenZone", HS_OPTION_NUMBER,
     "buffers of dirty cards that are left for the next pause"},
    {"G1UpdateBufferSize", HS_OPTION_SIZE, "cards in a thread's buffer of dirty cards (256)"},
    {"G1SATBBufferSize", HS_OPTION_SIZE, "entries in a thread's buffer of overwritten references (256)"},
    {"MaxTenuringThreshold", HS_OPTION_NUMBER, "most collections that an object stays young for (15)"},
    {"SurvivorRatio", HS_OPTION_NUMBER, "survivors get at most 1 / N of the young generation (8)"},
    {"TargetSurvivorRatio", HS_OPTION_NUMBER, "percentage of survivor space that ageing aims to fill (50)"},
    {"InitiatingHeapOccupancyPercent", HS_OPTION_NUMBER, "old occupancy that starts marking (45)"},
    {"G1UseAdaptiveIHOP", HS_OPTION_SWITCH, "learn from earlier cycles when to start marking (on)"},
    {"MarkStackSize", HS_OPTION_SIZE, "entries beyond which the mark stack overflows (4m)"},
    {"G1HeapWastePercent", HS_OPTION_NUMBER, "garbage that mixed collections may leave (5)"},
    {"G1MixedGCLiveThresholdPercent", HS_OPTION_NUMBER, "old regions this full are not evacuated (85)"},
    {"G1MixedGCCountTarget", HS_OPTION_NUMBER, "most mixed collections that a cycle should need (8)"},
    {"G1OldCSetRegionThresholdPercent", HS_OPTION_NUMBER, "most old regions in a mixed collection (10)"},
    {"G1RSetSparseRegionEntries", HS_OPTION_NUMBER, "cards of one region remembered without a bitmap (4)"},
    {"G1RSetRegionEntries", HS_OPTION_NUMBER, "bitmaps in a remembered set before it coarsens (256)"},
    {"G1EagerReclaimHumongousObjects", HS_OPTION_SWITCH, "free dead humongous objects in every pause (on)"},
    {"VerifyBeforeGC", HS_OPTION_SWITCH, "check the collector's own invariants before each pause"},
    {"VerifyAfterGC", HS_OPTION_SWITCH, "check the collector's own invariants after each pause"},
    {"ZapUnusedHeapArea", HS_OPTION_SWITCH, "poison freed memory and dead objects"},
};

template <typename Number>
void read_number(const kit::Options& options, const char* name, Number& setting, uint64_t least,
                 uint64_t most) {
  setting = static_cast<Number>(options.number(name, setting, least, most));
}

void require_at_most(const char* name, uint64_t value, const char* bound_name, uint64_t bound) {
  if (value <= bound) return;
  throw kit::OptionError(fmt::format("{} ({}) must not exceed {} ({})", name, value, bound_name, bound));
}

size_t default_region_bytes(size_t heap_bytes) {
  const size_t usual = std::clamp(std::bit_ceil(heap_bytes / kUsualRegions), kMiB, kMaxRegionBytes);
  return std::min(usual, std::bit_floor(heap_bytes / kFewRegions));
}

void read_heap_size(const kit::Options& options, size_t heap_bytes, Settings& settings) {
  require_at_most("the maximum heap size", heap_bytes, "G1's limit", kit::GcWord::kMaxHeapBytes);
  const size_t asked_bytes = options.number("G1HeapRegionSize", 0, 0, kMaxRegionBytes);
  settings.region_bytes = std::max(
      asked_bytes != 0 ? std::bit_ceil(asked_bytes) : default_region_bytes(heap_bytes), kMinRegionBytes);
  const size_t regions = kit::divide_up(heap_bytes, settings.region_bytes);
  if (regions < kMinRegions || regions > kMaxRegions) {
    throw kit::OptionError(
        fmt::format("a heap of {} bytes has {} regions of {} bytes (G1HeapRegionSize), and G1 needs {} to {}",
                    heap_bytes, regions, settings.region_bytes, kMinRegions, kMaxRegions));
  }
  settings.max_regions = static_cast<uint32_t>(regions);

  const size_t initial_bytes = options.number("InitialHeapSize", heap_bytes);
  require_at_most("InitialHeapSize", initial_bytes, "the maximum heap size", heap_bytes);
  settings.initial_regions =
      static_cast<uint32_t>(std::max(kit::divide_up(initial_bytes, settings.region_bytes), kMinRegions));
}

void read_young_size(const kit::Options& options, Settings& settings) {
  const auto regions_of = [&](const char* name) -> uint32_t {
    if (!options.is_set(name)) return 0;
    return std::clamp<uint64_t>(options.number(name, 0) / settings.region_bytes, 1, settings.max_regions);
  };
  require_at_most("NewSize", options.number("NewSize", 0), "MaxNewSize",
                  options.number("MaxNewSize", UINT64_MAX));
  require_at_most("NewSize", options.number("NewSize", 0), "the maximum heap size",
                  settings.max_heap_bytes());
  settings.min_young_regions = regions_of("NewSize");
  settings.max_young_regions = regions_of("MaxNewSize");

  read_number(options, "G1NewSizePercent", settings.min_young_percent, 0, 100);
  read_number(options, "G1MaxNewSizePercent", settings.max_young_percent, 0, 100);
  require_at_most("G1NewSizePercent", settings.min_young_percent, "G1MaxNewSizePercent",
                  settings.max_young_percent);
  read_number(options, "G1ReservePercent", settings.reserve_percent, 0, 50);
  read_number(options, "MaxTenuringThreshold", settings.max_tenuring_threshold, 0, kit::GcWord::kMaxAge + 1);
  read_number(options, "SurvivorRatio", settings.survivor_ratio, 1, UINT32_MAX);
  read_number(options, "TargetSurvivorRatio", settings.target_survivor_percent, 0, 100);
}

void read_pause_goal(const kit::Options& options, Settings& settings) {
  if (options.is_set("GCPauseIntervalMillis") && !options.is_set("MaxGCPauseMillis")) {
    throw kit::OptionError("GCPauseIntervalMillis cannot be set without MaxGCPauseMillis");
  }
  read_number(options, "MaxGCPauseMillis", settings.pause_goal_ms, 1, kMaxPauseMs);
  settings.pause_interval_ms =
      options.number("GCPauseIntervalMillis", settings.pause_goal_ms + 1, 1, kMaxPauseMs);
  if (settings.pause_interval_ms <= settings.pause_goal_ms) {
    throw kit::OptionError(
        fmt::format("GCPauseIntervalMillis ({}) must be greater than MaxGCPauseMillis ({})",
                    settings.pause_interval_ms, settings.pause_goal_ms));
  }
  read_number(options, "GCTimeRatio", settings.gc_time_ratio, 0, UINT32_MAX);
}

void read_threads(const kit::Options& options, Settings& settings) {
  settings.parallel_threads = kit::default_worker_count();
  read_number(options, "ParallelGCThreads", settings.parallel_threads, 1, kMaxThreads);
  settings.marking_threads = settings.refinement_threads = std::max(1U, (settings.parallel_threads + 2) / 4);
  read_number(options, "ConcGCThreads", settings.marking_threads, 1, kMaxThreads);
  require_at_most("ConcGCThreads", settings.marking_threads, "ParallelGCThreads", settings.parallel_threads);
  read_number(options, "G1ConcRefinementThreads", settings.refinement_threads, 0, kMaxThreads);
  if (settings.deterministic) settings.parallel_threads = settings.marking_threads = 1;
}

void read_marking(const kit::Options& options, Settings& settings) {
  read_number(options, "InitiatingHeapOccupancyPercent", settings.marking_occupancy_percent, 0, 100);
  settings.adaptive_marking_start = options.enabled("G1UseAdaptiveIHOP", true);
  read_number(options, "MarkStackSize", settings.mark_stack_entries, 1, UINT32_MAX);
  read_number(options, "G1SATBBufferSize", settings.snapshot_buffer_entries, 1, kMaxBufferEntries);
  read_number(options, "G1HeapWastePercent", settings.heap_waste_percent, 0, 100);
  read_number(options, "G1MixedGCLiveThresholdPercent", settings.mixed_live_percent, 0, 100);
  read_number(options, "G1MixedGCCountTarget", settings.mixed_count_target, 1, UINT32_MAX);
  read_number(options, "G1OldCSetRegionThresholdPercent", settings.max_old_cset_percent, 0, 100);
}

void read_remembered_sets(const kit::Options& options, Settings& settings) {
  read_number(options, "G1RSetSparseRegionEntries", settings.sparse_cards, 0, UINT32_MAX);
  read_number(options, "G1RSetRegionEntries", settings.fine_tables, 0, UINT32_MAX);
  read_number(options, "G1UpdateBufferSize", settings.card_buffer_entries, 1, kMaxBufferEntries);

  // A pause scans a card more cheaply than refinement does, so it gets as many as a tenth of its goal allows.
  constexpr size_t kCardsPerTenthOfMs = 400, kShareOfHeap = 64;
  const size_t cards = std::min(settings.pause_goal_ms * kCardsPerTenthOfMs,
                                settings.max_heap_bytes() / kit::kCardBytes / kShareOfHeap);
  settings.refinement_threshold_cards =
      options.number("G1ConcRefinementGreenZone", cards / settings.card_buffer_entries, 0, UINT32_MAX) *
      settings.card_buffer_entries;
}

}  // namespace

std::span<const hs_option> declared_options() { return kOptions; }

Settings read_settings(const kit::Options& options, const hs_config& config) {
  Settings settings;
  settings.deterministic = config.deterministic != 0;
  read_heap_size(options, config.max_heap_bytes, settings);
  read_young_size(options, settings);
  read_pause_goal(options, settings);
  read_threads(options, settings);
  read_marking(options, settings);
  read_remembered_sets(options, settings);
  settings.eager_reclaim = options.enabled("G1EagerReclaimHumongousObjects", true);
  settings.verify_before = options.enabled("VerifyBeforeGC");
  settings.verify_after = options.enabled("VerifyAfterGC");
  settings.poison_freed_memory = options.enabled("ZapUnusedHeapArea");
  return settings;
}

}  // namespace heapstress::g1

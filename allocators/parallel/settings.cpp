#include "allocators/parallel/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "allocators/kit/tracing/gang.hpp"
#include "allocators/kit/tracing/gc_word.hpp"

namespace heapstress::parallel {
namespace {

constexpr size_t kMinHeapBytes = 256 << 10;

constexpr hs_option kOptions[] = {
    {"InitialHeapSize", HS_OPTION_SIZE, "heap size to start with, also -Xms (the maximum)"},
    {"NewSize", HS_OPTION_SIZE, "initial and least size of the young generation"},
    {"MaxNewSize", HS_OPTION_SIZE, "largest size of the young generation"},
    {"NewRatio", HS_OPTION_NUMBER, "old generation's size over the young one's (2)"},
    {"SurvivorRatio", HS_OPTION_NUMBER, "eden's size over one survivor space's (adaptive)"},
    {"InitialTenuringThreshold", HS_OPTION_NUMBER,
     "scavenges that an object survives before promotion, at first (7)"},
    {"MaxTenuringThreshold", HS_OPTION_NUMBER,
     "most scavenges that an object survives before promotion (15)"},
    {"UseAdaptiveSizePolicy", HS_OPTION_SWITCH, "adapt the young spaces and the tenuring threshold (on)"},
    {"MaxGCPauseMillis", HS_OPTION_NUMBER, "shrink eden while scavenges take longer than this (no goal)"},
    {"GCTimeRatio", HS_OPTION_NUMBER,
     "grow eden while mutators get less than this many times the pauses (99)"},
    {"ParallelGCThreads", HS_OPTION_NUMBER, "threads that work in a pause (by the number of processors)"},
    {"ZapUnusedHeapArea", HS_OPTION_SWITCH, "overwrite memory as it is freed"}};

size_t aligned(size_t bytes) { return kit::round_down(bytes, kSpaceAlignment); }

void size_generations(Settings& settings, const kit::Options& options) {
  const size_t heap_bytes = settings.heap_bytes;
  const size_t most_young_bytes = heap_bytes - kSpaceAlignment;
  for (const char* name : {"NewSize", "MaxNewSize"}) {
    if (options.number(name, 0) <= most_young_bytes) continue;
    throw kit::OptionError(
        fmt::format("the young generation (-Xmn or -XX:{}, {}) must be smaller than the heap (-Xmx, {})",
                    name, kit::flag_size(options.number(name, 0)), kit::flag_size(heap_bytes)));
  }
  const size_t parts = options.number("NewRatio", 2, 1, UINT32_MAX) + 1;
  const size_t least_bytes = options.number("NewSize", kMinYoungBytes, kMinYoungBytes);
  const size_t most_bytes =
      options.number("MaxNewSize", std::max(least_bytes, heap_bytes / parts), kMinYoungBytes);
  if (least_bytes > most_bytes) {
    throw kit::OptionError(fmt::format("-XX:NewSize={} exceeds -XX:MaxNewSize={}",
                                       kit::flag_size(least_bytes), kit::flag_size(most_bytes)));
  }
  settings.min_young_bytes = aligned(least_bytes);
  settings.max_young_bytes = aligned(most_bytes);
  settings.large_object_bytes = settings.max_young_bytes / 4;

  const bool starts_small = settings.initial_heap_bytes < heap_bytes;
  const size_t initial_bytes = starts_small ? settings.initial_heap_bytes / parts : most_bytes;
  settings.initial_young_bytes =
      aligned(options.is_set("NewSize") ? least_bytes : std::clamp(initial_bytes, least_bytes, most_bytes));
}

}  // namespace

std::span<const hs_option> Settings::options() { return kOptions; }

Settings Settings::from(const kit::Options& options, const hs_config& config) {
  if (config.max_heap_bytes < kMinHeapBytes) {
    throw kit::OptionError(fmt::format("-Xmx is too small: the least is {}k", kMinHeapBytes >> 10));
  }
  Settings settings;
  settings.heap_bytes = aligned(config.max_heap_bytes);
  settings.initial_heap_bytes =
      aligned(options.number("InitialHeapSize", config.max_heap_bytes, 0, config.max_heap_bytes));
  size_generations(settings, options);

  settings.survivor_ratio = options.number("SurvivorRatio", 6, 1, 1 << 20);
  settings.adapts = options.enabled("UseAdaptiveSizePolicy", true);
  settings.adapts_survivors = settings.adapts && !options.is_set("SurvivorRatio");
  const uint32_t oldest =
      options.number("MaxTenuringThreshold", kit::GcWord::kMaxAge, 0, kit::GcWord::kMaxAge);
  settings.max_tenuring_threshold = oldest;
  settings.initial_tenuring_threshold =
      options.number("InitialTenuringThreshold", settings.adapts ? std::min(7U, oldest) : oldest, 0, oldest);
  settings.pause_goal_ms = options.number("MaxGCPauseMillis", 0, 1, UINT32_MAX);
  settings.gc_time_ratio = options.number("GCTimeRatio", 99, 0, UINT32_MAX);

  const uint32_t workers =
      options.number("ParallelGCThreads", kit::default_worker_count(), 1, kit::Gang::kMaxSize);
  settings.workers = config.deterministic != 0 ? 1 : workers;
  settings.mutators = config.mutator_threads;
  settings.poisons = options.enabled("ZapUnusedHeapArea");
  return settings;
}

}  // namespace heapstress::parallel

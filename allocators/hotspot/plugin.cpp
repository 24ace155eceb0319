#include <algorithm>
#include <bit>
#include <cstdio>
#include <vector>

#include "allocators/hotspot/cycle_control.hpp"
#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/jvm_output.hpp"
#include "allocators/hotspot/launcher.hpp"
#include "allocators/hotspot/reserve.hpp"
#include "allocators/hotspot/whitebox.hpp"

namespace heapstress::hotspot {
namespace {

constexpr uint64_t kMiB = 1 << 20;
// What a JVM that records itself keeps alive, with the regions of its class archive.
constexpr uint64_t kJvmOwnBytes = 6 * kMiB;
constexpr uint64_t kSmallestHeapBytes = 10 * kMiB;
constexpr uint32_t kNeverPoll = 0;

WhiteBoxHook<Local> boolean_flag("getBooleanVMFlag", "(Ljava/lang/String;)Ljava/lang/Boolean;");
WhiteBoxHook<Local> text_flag("getStringVMFlag", "(Ljava/lang/String;)Ljava/lang/String;");
WhiteBoxHook<jlong> object_bytes_of("getObjectSize0", "(Ljava/lang/Object;)J");
WhiteBoxHook<jint> g1_region_bytes("g1RegionSize", "()I");
Method<bool> boolean_value("java/lang/Boolean", "booleanValue", "()Z");

const Jdk kJdk = find_jdk();
std::filesystem::path temporary_folder;

// The JVM judges every flag of the user's. Of those that a stressor adds, it gets only these.
std::vector<hs_option> options_for_stressors() {
  constexpr const char* kHelp = "as in the JVM, like every other -X flag";
  std::vector<hs_option> options;
  for (const char* name :
       {"InitialHeapSize", "NewSize", "MaxNewSize", "MetaspaceSize", "MaxMetaspaceSize",
        "ReservedCodeCacheSize", "G1HeapRegionSize", "G1SATBBufferSize", "G1UpdateBufferSize"}) {
    options.push_back({name, HS_OPTION_SIZE, kHelp});
  }
  for (const char* name :
       {"MaxTenuringThreshold", "ParallelGCThreads", "InitiatingHeapOccupancyPercent", "G1HeapWastePercent",
        "G1MixedGCLiveThresholdPercent", "G1MixedGCCountTarget", "PromotedPadding"}) {
    options.push_back({name, HS_OPTION_NUMBER, kHelp});
  }
  for (const char* name : {"G1UseAdaptiveIHOP", "UseStringDeduplication", "SegmentedCodeCache"}) {
    options.push_back({name, HS_OPTION_SWITCH, kHelp});
  }
  // Later JDKs have other remembered sets.
  for (const char* name : {"G1RSetSparseRegionEntries", "G1RSetRegionEntries", "G1ConcRefinementGreenZone"}) {
    if (kJdk.feature_version == 17) options.push_back({name, HS_OPTION_NUMBER, kHelp});
  }
  options.emplace_back();
  return options;
}

bool is_switched_on(const char* flag) {
  const Local value = boolean_flag(java_string(flag));
  return value != nullptr && boolean_value(value);
}

void identify_collector(hs_heap_info& info) {
  constexpr std::pair<const char*, Collector> kCollectors[] = {{"G1", Collector::kG1},
                                                               {"Parallel", Collector::kParallel},
                                                               {"Serial", Collector::kSerial},
                                                               {"Z", Collector::kZ},
                                                               {"Shenandoah", Collector::kShenandoah}};
  for (const auto& [name, collector] : kCollectors) {
    if (!is_switched_on((std::string("Use") + name + "GC").c_str())) continue;
    info.collector = name;
    jvm.collector = collector;
    return;
  }
  throw RefusedFlags("the plugin drives only G1, Parallel, Serial, ZGC and Shenandoah");
}

// The JVM is asked, since many flags change these, and differently in each release.
void find_out_what_flags_allow() {
  constexpr int kFirstWithOnlyGenerationalZ = 24;
  jvm.is_concurrent = jvm.collector != Collector::kParallel && jvm.collector != Collector::kSerial;
  if (jvm.collector == Collector::kZ) {
    jvm.is_generational =
        kJdk.feature_version >= kFirstWithOnlyGenerationalZ || is_switched_on("ZGenerational");
  } else if (jvm.collector == Collector::kShenandoah) {
    const std::string mode = text_of(text_flag(java_string("ShenandoahGCMode")));
    jvm.is_generational = mode == "generational";
    jvm.is_concurrent = mode != "passive";
  }
  jvm.unloads_classes = is_switched_on("ClassUnloading");
  jvm.has_compiler = is_switched_on("UseCompiler");
}

// The most heap that an object takes for each byte that the harness counts, with some room to collect in.
uint64_t most_bytes_for_each_counted(uint64_t heap_bytes) {
  // A small object with slots is two arrays, and takes up to 1.75 times as much.
  constexpr uint64_t kUsual = 3;
  if (jvm.collector != Collector::kZ) return kUsual;
  // ZGC's pages are multiples of 2 MiB. The largest that objects share is a 32nd of the heap, rounded down to
  // a power of two, and an object of more than an eighth of that gets a page to itself.
  constexpr uint64_t kPageBytes = 2 * kMiB;
  const uint64_t most_shared_bytes = std::max(kPageBytes, std::bit_floor(heap_bytes / 32)) / 8;
  return std::max(kUsual, kPageBytes / most_shared_bytes);
}

void describe_heap(hs_heap_info& info) {
  identify_collector(info);
  find_out_what_flags_allow();
  if (jvm.collector == Collector::kG1) {
    info.region_bytes = g1_region_bytes();
    info.large_object_bytes = info.region_bytes / 2;
  }
  if (!jvm.is_concurrent) info.capabilities &= ~HS_CONCURRENT;
  if (!jvm.is_generational) info.capabilities &= ~HS_GENERATIONAL;
  if (!is_switched_on("UseStringDeduplication")) info.capabilities &= ~HS_DEDUPLICATES;
  info.collections_to_reclaim = 2;  // for loaders

  const uint64_t reserve_bytes = std::min(2 * std::max(info.region_bytes, kMiB), info.max_heap_bytes / 8);
  reserve::set_aside(reserve_bytes);
  info.max_live_bytes =
      (info.max_heap_bytes - kJvmOwnBytes - reserve_bytes) / most_bytes_for_each_counted(info.max_heap_bytes);
  // Or less, if each array is padded to a wide alignment.
  info.max_live_bytes /= std::max<jlong>(1, object_bytes_of(checked(env().NewByteArray(0))) / 16);
}

void start_jvm(const hs_host& host, const hs_config& config, hs_heap_info& info) {
  if (!kJdk.problem.empty()) throw std::runtime_error(kJdk.problem);
  if (config.max_heap_bytes < kSmallestHeapBytes)
    throw RefusedFlags("a JVM that records needs -Xmx10m or more");
  temporary_folder = std::filesystem::path(config.case_folder) / "jvm-temporary";
  jvm.host = &host;
  std::filesystem::create_directory(temporary_folder);
  jvm.vm = &launch_jvm(kJdk, host, config, temporary_folder);
  run_aside(*jvm.vm, [&] {
    link_java_members();
    silently([] { register_whitebox(); });  // it warns of each hook that WhiteBox.java leaves out
    describe_heap(info);
    cycle_control::set_up();
    set_up_finalizers();
    find_code_heaps();
  });
}

void remove_temporary_folder() {
  std::error_code ignored;
  std::filesystem::remove_all(temporary_folder, ignored);
}

hs_status create_heap(const hs_host* host, const hs_config* config, hs_heap** heap, hs_heap_info* info,
                      char* error, size_t error_capacity) noexcept {
  *heap = nullptr;  // the process's one JVM needs no handle
  try {
    start_jvm(*host, *config, *info);
    return HS_OK;
  } catch (const std::exception& failure) {
    remove_temporary_folder();
    std::snprintf(error, error_capacity, "%s", failure.what());
    return dynamic_cast<const RefusedFlags*>(&failure) != nullptr ? HS_BAD_OPTION : HS_FAILED;
  }
}

void shut_down(hs_heap* /*heap*/) noexcept {
  close_recording();
  remove_temporary_folder();
}

// Outside a JNI call a thread never holds up a pause, so it needs neither polls nor blocking regions.
void run_thread(hs_heap* /*heap*/, const hs_thread_config* config, hs_thread_body body, void* data) noexcept {
  config->fast_paths->poll_flag = &kNeverPoll;
  run_attached(*jvm.vm, config->name, [&] {
    // Without a Java frame, what JNI itself allocates would be recorded with no stack.
    std::function run([&] { body(reinterpret_cast<hs_thread*>(&env()), data); });
    kRecordingTable.run_in_frame(
        nullptr, "run_mutator", [](void* pending) { (*static_cast<decltype(run)*>(pending))(); }, &run);
  });
}

const hs_part* list_parts() noexcept {
  static const std::string kLibraryBuild = describe_library_build(kJdk);
  static const hs_part kParts[] = {{"jdk", kJdk.build.c_str()}, {"libjvm", kLibraryBuild.c_str()}, {}};
  return kParts;
}

const hs_jdk_table kJdkTable = {.size = sizeof(hs_jdk_table), .home = [] { return kJdk.home.c_str(); }};
const hs_parts_table kPartsTable = {.size = sizeof(hs_parts_table), .list = list_parts};

const void* find_table(const char* name) {
  const std::pair<std::string_view, const void*> tables[] = {
      {HS_TABLE_HANDLES, &kHandlesTable},
      {HS_TABLE_SHORTCUTS, &kShortcutsTable},
      {HS_TABLE_RECORDING, &kRecordingTable},
      {HS_TABLE_WEAK, &kWeakTable},
      {HS_TABLE_FINALIZER, &kFinalizerTable},
      {HS_TABLE_BULK, &kBulkTable},
      {HS_TABLE_ATOMIC, &kAtomicTable},
      {HS_TABLE_HASH, &kHashTable},
      {HS_TABLE_PLACEMENT, &kPlacementTable},
      {HS_TABLE_COUNTERS, &kCountersTable},
      {HS_TABLE_PARTS, &kPartsTable},
      {HS_TABLE_EVENT_TYPES, &kEventTypesTable},
      {HS_TABLE_JDK, &kJdkTable},
      // The harness asks again once the JVM runs, when the flags may have ruled these out.
      {HS_TABLE_METASPACE, jvm.unloads_classes ? &kMetaspaceTable : nullptr},
      {HS_TABLE_CODE_CACHE, jvm.has_compiler ? &kCodeCacheTable : nullptr},
      {HS_TABLE_BREAKPOINTS, has_breakpoints() ? &cycle_control::kBreakpointsTable : nullptr}};
  for (const auto& [table_name, table] : tables) {
    if (table_name == name) return table;
  }
  return nullptr;
}

const std::string kSummary =
    kJdk.problem.empty() ? "the HotSpot JVM " + kJdk.version + " in " + kJdk.home.string() : kJdk.problem;
const std::vector<hs_option> kOptions = options_for_stressors();

const hs_plugin kPlugin = {
    .size = sizeof(hs_plugin),
    .abi_major = HS_ABI_MAJOR,
    .abi_minor = HS_ABI_MINOR,
    .name = "hotspot",
    .summary = kSummary.c_str(),
    .capabilities = HS_CAN_MOVE | HS_GENERATIONAL | HS_CONCURRENT | HS_EMITS_EVENTS | HS_DEDUPLICATES |
                    HS_RAW_FLAGS | HS_UNIFIED_LOG,
    .options = kOptions.data(),
    .create_heap = create_heap,
    .shut_down = shut_down,
    .run_thread = run_thread,
    .run_blocking = [](hs_thread*, void (*body)(void* data), void* data) { body(data); },
    .poll = [](hs_thread*) {},
    .allocate = allocate,
    .load = load,
    .store = store,
    .collect = collect,
    .read_stats = read_stats,
    .find_table = find_table};

}  // namespace
}  // namespace heapstress::hotspot

const hs_plugin* heapstress_plugin() { return &heapstress::hotspot::kPlugin; }

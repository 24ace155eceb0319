#include <fmt/format.h>

#include <array>

#include "harness/base/text.hpp"
#include "stressors/fuzz/fuzzer.hpp"

namespace heapstress {
namespace {

// Small thresholds bring old objects, marking, mixed collections and coarsening within a few thousand moves.
std::vector<std::string> fuzz_flags(uint64_t heap_bytes, uint64_t seed) {
  Random swarm(derive_seed(seed, 2 * kMaxThreads + 1));
  std::vector<std::string> flags = {young_flag(heap_bytes, 4 << swarm.below(3)), "-XX:G1HeapWastePercent=0",
                                    "-XX:G1MixedGCLiveThresholdPercent=100"};
  const auto sometimes = [&](uint32_t one_in, const std::string& flag) {
    if (swarm.one_in(one_in)) flags.push_back(flag);
  };
  sometimes(1, fmt::format("-XX:MaxTenuringThreshold={}", swarm.skewed(7)));
  if (swarm.one_in(2)) {
    const uint32_t workers = swarm.between(1, 4);
    flags.push_back(fmt::format("-XX:ParallelGCThreads={}", workers));
    flags.push_back(fmt::format("-XX:ConcGCThreads={}", swarm.between(1, workers)));
  }
  sometimes(2, fmt::format("-XX:InitiatingHeapOccupancyPercent={}", swarm.below(30)));
  sometimes(2, fmt::format("-XX:G1MixedGCCountTarget={}", swarm.between(1, 4)));
  sometimes(2, fmt::format("-XX:G1RSetSparseRegionEntries={}", swarm.between(1, 4)));
  sometimes(2, fmt::format("-XX:G1RSetRegionEntries={}", swarm.between(1, 2)));
  sometimes(2, fmt::format("-XX:G1UpdateBufferSize={}", swarm.between(1, 32)));
  sometimes(2, fmt::format("-XX:G1SATBBufferSize={}", swarm.between(1, 32)));
  sometimes(2, "-XX:G1ConcRefinementGreenZone=0");
  sometimes(2, "-XX:+UseStringDeduplication");
  return flags;
}

// Settings at the ends of what HotSpot allows. Each row has up to three, and each of those is a list of
// flags.
constexpr std::array<const char*, 3> kExtremeSettings[] = {
    {"-XX:G1HeapRegionSize=64k", "-XX:G1HeapRegionSize=4m"},
    {"-Xms2m -XX:GCTimeRatio=0", "-Xms2m -XX:GCTimeRatio=1000000"},
    {"-Xmn1m", "-XX:G1NewSizePercent=100 -XX:G1MaxNewSizePercent=100 -XX:NewRatio=1",
     "-XX:G1NewSizePercent=0 -XX:G1MaxNewSizePercent=1 -XX:NewRatio=4294967295"},
    {"-XX:SurvivorRatio=1", "-XX:SurvivorRatio=65536"},
    {"-XX:TargetSurvivorRatio=0", "-XX:TargetSurvivorRatio=100"},
    {"-XX:MaxTenuringThreshold=0", "-XX:MaxTenuringThreshold=15 -XX:InitialTenuringThreshold=15",
     "-XX:MaxTenuringThreshold=1 -XX:InitialTenuringThreshold=0"},
    {"-XX:MaxGCPauseMillis=1 -XX:GCPauseIntervalMillis=2",
     "-XX:MaxGCPauseMillis=1 -XX:GCPauseIntervalMillis=1000", "-XX:MaxGCPauseMillis=100000"},
    {"-XX:ParallelGCThreads=1 -XX:ConcGCThreads=1", "-XX:ParallelGCThreads=17 -XX:ConcGCThreads=5"},
    {"-XX:G1ConcRefinementThreads=0", "-XX:G1ConcRefinementThreads=4 -XX:G1ConcRefinementGreenZone=0"},
    {"-XX:G1UpdateBufferSize=1", "-XX:G1UpdateBufferSize=128k"},
    {"-XX:G1SATBBufferSize=1", "-XX:G1SATBBufferSize=128k"},
    {"-XX:MarkStackSize=1", "-XX:MarkStackSize=2"},
    {"-XX:G1ReservePercent=0", "-XX:G1ReservePercent=50"},
    {"-XX:InitiatingHeapOccupancyPercent=0 -XX:-G1UseAdaptiveIHOP", "-XX:InitiatingHeapOccupancyPercent=0",
     "-XX:InitiatingHeapOccupancyPercent=100"},
    {"-XX:G1HeapWastePercent=0 -XX:G1MixedGCLiveThresholdPercent=100", "-XX:G1HeapWastePercent=100",
     "-XX:G1HeapWastePercent=0"},
    {"-XX:G1MixedGCCountTarget=1 -XX:G1OldCSetRegionThresholdPercent=100",
     "-XX:G1MixedGCCountTarget=65536 -XX:G1OldCSetRegionThresholdPercent=0"},
    {"-XX:G1RSetSparseRegionEntries=0", "-XX:G1RSetSparseRegionEntries=64"},
    {"-XX:G1RSetRegionEntries=0", "-XX:G1RSetRegionEntries=65536"},
    {"-XX:-G1EagerReclaimHumongousObjects"},
    {"-XX:-UseAdaptiveSizePolicy"},
    {"-XX:+VerifyBeforeGC -XX:+VerifyAfterGC"},
    {"-XX:+UseStringDeduplication -XX:StringDeduplicationAgeThreshold=1",
     "-XX:+UseStringDeduplication -XX:StringDeduplicationAgeThreshold=15"},
    {"-XX:MetaspaceSize=0", "-XX:MetaspaceSize=256k"},
    {"-XX:MinMetaspaceFreeRatio=0 -XX:MaxMetaspaceFreeRatio=0",
     "-XX:MinMetaspaceFreeRatio=99 -XX:MaxMetaspaceFreeRatio=100"},
    {"-XX:+SegmentedCodeCache -XX:ReservedCodeCacheSize=16m -XX:NonNMethodCodeHeapSize=8m",
     "-XX:+SegmentedCodeCache -XX:ReservedCodeCacheSize=16m -XX:ProfiledCodeHeapSize=4m",
     "-XX:+SegmentedCodeCache -XX:ReservedCodeCacheSize=16m -XX:NonProfiledCodeHeapSize=4m"}};

// Four seeds that differ only in their lowest two bits try every setting of every row, and each row's
// default.
std::vector<std::string> extreme_flags(uint64_t /*heap_bytes*/, uint64_t seed) {
  Random turns(derive_seed(seed / 4, 2 * kMaxThreads + 2));
  std::vector<std::string> flags;
  for (const auto& row : kExtremeSettings) {
    const uint64_t choice = (seed + turns.below(4)) % 4;
    if (choice >= row.size() || row[choice] == nullptr) continue;
    for (const std::string_view flag : split(row[choice], ' ')) flags.emplace_back(flag);
  }
  return flags;
}

// However few the iterations, the graph meets a collection, and no cycle stays held while others run.
void end_fuzzing(Mutator& mutator, const Controller& controller) {
  if (controller.thread_index() != 0) return;
  collect_young(mutator);
  if (!mutator.cycle_phases().empty()) mutator.finish_cycle();
}

void fuzz_graph(Mutator& mutator, Controller& controller) {
  Fuzzer fuzzer(mutator, controller, controller.option("edition"));
  while (controller.next_iteration()) fuzzer.run_iteration();
  end_fuzzing(mutator, controller);
}

void fuzz_under_extreme_flags(Mutator& mutator, Controller& controller) {
  Fuzzer fuzzer(mutator, controller, Fuzzer::kLatestEdition);
  while (controller.next_iteration()) fuzzer.run_iteration();
  end_fuzzing(mutator, controller);
}

void fuzz_as_guests(Mutator& mutator, Controller& controller) {
  Fuzzer fuzzer(mutator, controller, Fuzzer::kLatestEdition);
  while (controller.next_iteration()) fuzzer.run_iteration_as_guests();
  end_fuzzing(mutator, controller);
}

void prove_graph_fuzz(Proof& proof) {
  proof.require("links");
  proof.require("collections");
  if (proof.is_counted("foreign_loads")) proof.require("foreign_loads");
}

const Registration kGraphFuzz({
    .name = "graph-fuzz",
    .summary = "random allocation, stores, copies and references, over graphs that threads share and race on",
    .options = {{"edition", Fuzzer::kLatestEdition,
                 "which moves a seed stands for; 1 has those of the first release", 1,
                 Fuzzer::kLatestEdition}},
    .heap_bytes = 48 * kMiB,
    .flags = fuzz_flags,
    .starts_threads = [](const auto& options) { return options.at("edition") >= 2; },
    .run = fuzz_graph,
    .prove = prove_graph_fuzz,
});

const Registration kExtremeFlags({
    .name = "extreme-flags",
    .summary = "the moves of graph-fuzz, with HotSpot's flags at the ends of their ranges",
    .heap_bytes = 48 * kMiB,
    .flags = extreme_flags,
    .starts_threads = [](const auto& /*options*/) { return true; },
    .run = fuzz_under_extreme_flags,
    .prove = prove_graph_fuzz,
});

const Registration kPassingThreads({
    .name = "passing-threads",
    .summary = "the moves of graph-fuzz, made by short-lived threads that attach and detach while others run",
    .heap_bytes = 48 * kMiB,
    .flags = fuzz_flags,
    .starts_threads = [](const auto& /*options*/) { return true; },
    .run = fuzz_as_guests,
    .prove =
        [](Proof& proof) {
          prove_graph_fuzz(proof);
          proof.require("guest_threads");
        },
});

}  // namespace
}  // namespace heapstress

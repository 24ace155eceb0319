#include <fmt/format.h>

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

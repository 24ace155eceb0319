// The stressors that are Java programs. They reach what calls through JNI cannot: compiled code, instance and
// static fields, edges that only the JVM knows, and the sizing of the heap.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <numeric>
#include <unordered_set>

#include "stressors/java/java_program.hpp"
#include "stressors/java/model.hpp"
#include "stressors/support.hpp"

namespace heapstress::java {
namespace {

// ---- Flags. Most are off for most seeds. A release ignores those that it lacks, and a collector those of
// others.

void draw_from(Random& random, uint32_t one_in, const std::vector<Flags>& alternatives, Flags& flags) {
  for (const Flags& choices : alternatives) {
    if (random.one_in(one_in)) flags.push_back(choices[random.below(choices.size())]);
  }
}

void draw_layout(Random& random, Flags& flags) {
  draw_from(random, 4,
            {{"-XX:-UseCompressedOops", "-XX:HeapBaseMinAddress=8g", "-XX:HeapBaseMinAddress=40g"},
             {"-XX:-UseCompressedClassPointers", "-XX:+UseCompactObjectHeaders"},
             {"-XX:ObjectAlignmentInBytes=16", "-XX:ObjectAlignmentInBytes=32"},
             {"-XX:GCCardSizeInBytes=128", "-XX:GCCardSizeInBytes=1024"},
             {"-XX:ParallelGCThreads=1", "-XX:ParallelGCThreads=3"},
             {"-XX:MaxTenuringThreshold=0", "-XX:MaxTenuringThreshold=1"}},
            flags);
}

void draw_pace_of_collection(Random& random, Flags& flags) {
  // A barrier matters mostly while a concurrent cycle runs, so one nearly always does.
  draw_from(random, 1,
            {{"-Xmn2m", "-Xmn4m", "-Xmn8m"},
             {"-XX:+ExplicitGCInvokesConcurrent", "-XX:-ExplicitGCInvokesConcurrent"},
             {"-XX:InitiatingHeapOccupancyPercent=0"},
             {"-XX:-G1UseAdaptiveIHOP"},
             {"-XX:ZCollectionInterval=0.01", "-XX:ZCollectionInterval=0.05"},
             {"-XX:ZFragmentationLimit=0"},
             {"-XX:ShenandoahGCHeuristics=aggressive", "-XX:ShenandoahGuaranteedGCInterval=10"}},
            flags);
}

void draw_compilation(Random& random, Flags& flags) {
  draw_from(random, 5,
            {{"-XX:-ReduceInitialCardMarks"},
             {"-XX:+UseCondCardMark"},
             {"-XX:-DoEscapeAnalysis", "-XX:-ReduceBulkZeroing"},
             {"-XX:+UseCountedLoopSafepoints", "-XX:+OptimizeFill"},
             {"-XX:-UseTypeProfile", "-XX:UseAVX=0", "-XX:UseAVX=2"},
             {"-XX:+StressGCM", "-XX:+StressLCM", "-XX:+StressIGVN"}},
            flags);
}

Parts numbered_in(const std::string& report, const char* pattern, uint32_t parts_for_each) {
  uint32_t number = 0;
  Parts parts(RE2::PartialMatch(report, pattern, &number) ? parts_for_each : 0);
  std::iota(parts.begin(), parts.end(), number * parts_for_each);
  return parts;
}

// ---- java-mutator

constexpr uint32_t kStatementsInMethod = 10;
constexpr uint32_t kCallsInCycle = 3;  // of each method

// An upper bound, for the widest layout.
uint64_t live_bytes_of(const Model& model) {
  constexpr uint64_t kNodeBytes = 128, kArrayHeaderBytes = 32;
  uint64_t bytes = 0;
  std::vector<const Node*> pending = {model.head, model.strong};
  pending.insert(pending.end(), model.slots.begin(), model.slots.end());
  for (const NodeArray* array : model.arrays) {
    bytes += kArrayHeaderBytes + 8 * array->size();
    pending.insert(pending.end(), array->begin(), array->end());
  }
  for (const auto& array : model.primitives) bytes += kArrayHeaderBytes + 8 * array.size();
  for (std::unordered_set<const Node*> seen; !pending.empty();) {
    const Node* node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    bytes += kNodeBytes;
    pending.insert(pending.end(), node->fields.begin(), node->fields.end());
  }
  return bytes;
}

// Its parts are the statements of its methods. The last method digests the whole world.
class MutatorProgram {
 public:
  MutatorProgram(Random& random, uint32_t methods, uint64_t steps)
      : steps_(steps), threads_(random.between(2, 3)) {
    for (uint32_t method = 0; method <= methods; ++method) {
      StatementMaker maker(random);
      firsts_.push_back(maker.first_of_method());
      lasts_.push_back(maker.last_of_method());
      for (uint32_t count = 0; method < methods && count < kStatementsInMethod; ++count)
        statements_.push_back(maker.any());
      if (method == methods) digest_of_world_ = maker.digest_of_world();
    }
  }

  uint32_t part_count() const { return statements_.size(); }

  std::string generate(const Parts& kept) const {
    std::map<uint32_t, std::vector<const Statement*>> bodies;
    for (const uint32_t part : kept) bodies[part / kStatementsInMethod].push_back(&statements_.at(part));
    std::vector<uint32_t> cycle;
    for (uint32_t call = 0; call < kCallsInCycle; ++call) {
      for (const auto& [method, body] : bodies) cycle.push_back(method);
    }
    cycle.push_back(firsts_.size() - 1);
    bodies[cycle.back()] = {&digest_of_world_};
    for (auto& [method, body] : bodies) {
      body.insert(body.begin(), &firsts_[method]);
      body.push_back(&lasts_[method]);
    }

    Model model;
    std::vector<int64_t> digests;
    uint64_t most_live_bytes = 0;
    for (const uint32_t method : cycle) {
      model.index = digests.size();
      for (const Statement* statement : bodies[method]) statement->run(model);
      digests.push_back(static_cast<int64_t>(model.digest));
      most_live_bytes = std::max(most_live_bytes, live_bytes_of(model));
    }

    std::string text = fmt::format(
        "  static final int SLOTS = {}, ARRAYS = {}, THREADS = {};\n"
        "  static final long STEPS = {}L, WORLD_BYTES = {};\n"
        "  static final int[] METHODS = {{{}}};\n  static final long[] EXPECTED = {{{}L}};\n\n"
        "  static long step(World w, int i) throws Throwable {{\n    switch (METHODS[i]) {{\n",
        kWorldSlots, kWorldArrays, threads_, steps_, most_live_bytes, fmt::join(cycle, ", "),
        fmt::join(digests, "L, "));
    for (const auto& [method, body] : bodies)
      text += fmt::format("      case {0}: return step{0}(w, i);\n", method);
    text += "      default: throw new AssertionError();\n    }\n  }\n";
    for (const auto& [method, body] : bodies) {
      text += fmt::format("\n  static long step{}(World w, int i) throws Throwable {{\n", method);
      for (const Statement* statement : body)
        text += "    " + boost::replace_all_copy(statement->text, "\n", "\n    ") + "\n";
      text += "  }\n";
    }
    return text;
  }

 private:
  uint64_t steps_;
  uint32_t threads_;
  std::vector<Statement> firsts_, statements_, lasts_;
  Statement digest_of_world_;
};

// Every program runs through all tiers, and then with one compiler alone.
std::vector<Launch> mutator_launches(Random& random) {
  std::vector<Launch> launches(2);
  for (Launch& launch : launches) {
    launch.needed = {
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
        // So that all is compiled in a short run, however busy the machine is.
        "-Xbatch", "-XX:CompileCommand=quiet",
        "-XX:CompileCommand=CompileThresholdScaling,Mutator::step*,0.3",
        "-XX:CompileCommand=dontinline,Mutator::step*", "-XX:CompileCommand=dontinline,Mutator*::disturb",
        "-XX:CompileCommand=dontinline,Mutator::*OfAny", "-XX:CompileCommand=dontinline,Mutator*::nextSize",
        // Before JDK 22, an allocation gives up after waiting twice for a pinned array.
        "-XX:GCLockerRetryAllocationCount=1000", fmt::format("-XX:StressSeed={}", random.below(1 << 30))};
    draw_layout(random, launch.drawn);
    draw_pace_of_collection(random, launch.drawn);
    draw_compilation(random, launch.drawn);
    draw_from(random, 2, {{"-Xms8m"}}, launch.drawn);
  }
  launches[1].drawn.emplace_back(random.one_in(2) ? "-XX:TieredStopAtLevel=1" : "-XX:-TieredCompilation");
  return launches;
}

void run_java_mutators(Mutator& mutator, Controller& controller) {
  while (controller.next_iteration()) {
    const MutatorProgram program(controller.random(), controller.option("methods"),
                                 controller.option("steps"));
    const auto suspects = [&](const std::string& report) {
      const Parts parts = numbered_in(report, R"(step(\d+))", kStatementsInMethod);
      return parts.empty() || parts.back() >= program.part_count() ? Parts{} : parts;
    };
    run_program(mutator, controller,
                {"Mutator", program.part_count(), [&](const Parts& kept) { return program.generate(kept); },
                 suspects},
                mutator_launches(controller.random()));
  }
}

const Registration kJavaMutator({
    .name = "java-mutator",
    .summary = "seeded Java methods under the interpreter and both compilers, checked against a model",
    .needs = {HS_TABLE_JDK},
    .options = {{"methods", 12, "methods in a program", 1, 200},
                {"steps", 200'000, "calls of them in a run"},
                kShrinkOption},
    .threads = 1,
    .heap_bytes = 96 * kMiB,
    .run = run_java_mutators,
    .prove =
        [](Proof& proof) {
          proof.require("java_steps_checked");
          proof.require("java_collections");
          if (proof.has(HS_TABLE_CODE_CACHE)) proof.require("java_compilations");
        },
});

// ---- java-loaders

// System.gc() is the collection that unloads, so it runs both as a full collection and as a concurrent one.
void run_java_loaders(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kEdges = 20;  // in Loaders.java
  const Program program{
      "Loaders", kEdges,
      [](const Parts& kept) {
        return fmt::format("  static final int[] CHOSEN_EDGES = {{{}}};\n", fmt::join(kept, ", "));
      },
      [](const std::string& report) { return numbered_in(report, R"(\(edge (\d+)\))", 1); }};
  while (controller.next_iteration()) {
    std::vector<Launch> launches = {{.drawn = {"-XX:-ExplicitGCInvokesConcurrent"}},
                                    {.drawn = {"-XX:+ExplicitGCInvokesConcurrent"}}};
    for (Launch& launch : launches) draw_layout(controller.random(), launch.drawn);
    run_program(mutator, controller, program, launches);
  }
}

const Registration kJavaLoaders({
    .name = "java-loaders",
    .summary = "Java classes kept alive by each kind of edge, from arrays to stack frames",
    .needs = {HS_TABLE_JDK, HS_TABLE_METASPACE},
    .options = {kShrinkOption},
    .threads = 1,
    .run = run_java_loaders,
    .prove =
        [](Proof& proof) {
          proof.require("java_classes_kept");
          proof.require("java_classes_unloaded", proof.count("java_classes_kept") / 2);
        },
});

// ---- java-heap-growth

void run_java_heap_growth(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kWaves = 3, kLaunches = 4;
  Random& random = controller.random();
  const Program program{"Growth", kWaves,
                        [](const Parts& kept) {
                          return fmt::format("  static final int[] WAVES = {{{}}};\n", fmt::join(kept, ", "));
                        },
                        [](const std::string& report) { return numbered_in(report, R"(wave (\d+))", 1); }};
  while (controller.next_iteration()) {
    std::vector<Launch> launches(kLaunches);
    for (Launch& launch : launches) {
      launch.needed = {fmt::format("-Dseed={}", random.below(1 << 30)), "-XX:TieredStopAtLevel=1"};
      launch.drawn = {fmt::format("-Xms{}m", 2 << random.below(4))};
      if ((&launch - launches.data()) % 2 == 1) launch.drawn.emplace_back("-XX:-UseAdaptiveSizePolicy");
      draw_from(random, 3,
                {{"-XX:NewRatio=1", "-XX:NewRatio=7", "-XX:MaxNewSize=8m"},
                 {"-XX:SurvivorRatio=1", "-XX:SurvivorRatio=30"},
                 {"-XX:MinHeapFreeRatio=15"},
                 {"-XX:MaxHeapFreeRatio=45", "-XX:-ShrinkHeapInSteps"},
                 {"-XX:MaxTenuringThreshold=0", "-XX:-UseTLAB"}},
                launch.drawn);
    }
    run_program(mutator, controller, program, launches);
  }
}

const Registration kJavaHeapGrowth({
    .name = "java-heap-growth",
    .summary = "a Java heap that starts small, and must grow for what fits",
    .needs = {HS_TABLE_JDK},
    .options = {kShrinkOption},
    .threads = 1,
    .heap_bytes = 128 * kMiB,
    .run = run_java_heap_growth,
    // The user's -Xms may leave a heap no room to grow.
    .prove =
        [](Proof& proof) {
          proof.require("java_waves");
          proof.hope_for("java_heaps_grown");
        },
});

}  // namespace
}  // namespace heapstress::java

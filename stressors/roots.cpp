// Makes each kind of root in turn the only path to some objects, collects, and fetches them back.

#include "stressors/support.hpp"

namespace heapstress {
namespace {

// After the ABI's kinds come the two that a plugin holds.
constexpr uint32_t kCodeCacheRoots = HS_ROOT_KIND_COUNT, kFinalizerQueue = HS_ROOT_KIND_COUNT + 1;
constexpr uint32_t kRootSets = HS_ROOT_KIND_COUNT + 2;

std::string root_set_name(uint32_t set) {
  if (set == kCodeCacheRoots) return "code-cache";
  return set == kFinalizerQueue ? "finalizer-queue" : std::string(root_kind_name(set));
}

class RootTrial {
 public:
  RootTrial(Mutator& mutator, Controller& controller, uint32_t set)
      : mutator_(mutator), controller_(controller), set_(set), count_(controller.option("roots")) {
    if (set == kCodeCacheRoots) count_ = std::min(count_, kBlobCount * kRootsInBlob);
  }

  void run() {
    for (uint32_t index = 0; index < count_; ++index) plant(index);
    mutator_.drop(r0);
    mutator_.drop(r1);
    // The objects join the queue in one collection, and are held by it in the next.
    if (set_ == kFinalizerQueue) mutator_.collect(Collection::kFull);
    collect_in_turn();
    const uint64_t fetched = set_ == kFinalizerQueue ? mutator_.run_finalizers(r0) : fetch_all();
    controller_.add("roots." + root_set_name(set_), fetched);
  }

 private:
  // Beyond the first few, neighbouring roots share an object, so that a million of them need little heap.
  void plant(uint32_t index) {
    constexpr uint32_t kDistinctObjects = 1024;
    if (index < kDistinctObjects) {
      mutator_.allocate(r0, 1, 1);
      mutator_.allocate(r1, 0, 1);
      mutator_.store(r0, 0, r1);
    } else if (set_ == kFinalizerQueue) {
      mutator_.allocate(r0, 0);
    }
    if (set_ == kFinalizerQueue) return mutator_.add_finalizer(r0);
    if (set_ != kCodeCacheRoots) return mutator_.set_root(set_, index, r0);
    if (index % kRootsInBlob == 0) {
      mutator_.allocate_blob(index / kRootsInBlob, mutator_.code_heaps().at(0).blob_type, 64);
    }
    mutator_.set_blob_root(index / kRootsInBlob, index % kRootsInBlob, r0);
  }

  // Each kind of collection scans roots with code of its own.
  void collect_in_turn() {
    const uint64_t turn = controller_.iteration() % 4;
    collect_young(mutator_);
    if (turn == 1) mutator_.collect(Collection::kFull);
    if (turn >= 2) {
      for (uint32_t age = 0; age < 2; ++age) collect_young(mutator_);
      if (turn == 3) complete_cycle(mutator_, controller_);
    }
    mutator_.churn(64, 30);
  }

  uint64_t fetch_all() {
    uint64_t fetched = 0;
    for (uint32_t index = 0; index < count_; ++index) {
      if (set_ == kCodeCacheRoots) {
        mutator_.get_blob_root(r0, index / kRootsInBlob, index % kRootsInBlob);
        if (index % kRootsInBlob == kRootsInBlob - 1) mutator_.free_blob(index / kRootsInBlob);
      } else {
        mutator_.get_root(r0, set_, index);
        mutator_.set_root(set_, index, kNull);
      }
      if (mutator_.slot_count(r0) > 0) mutator_.load(r1, r0, 0);
      if (!mutator_.is_null(r0)) ++fetched;
    }
    return fetched;
  }

  Mutator& mutator_;
  Controller& controller_;
  const uint32_t set_;
  uint32_t count_;
};

void try_each_root_kind(Mutator& mutator, Controller& controller) {
  const uint64_t chosen = controller.option("kind");
  std::vector<uint32_t> sets;
  for (uint32_t set = 0; set < kRootSets; ++set) {
    // A JVM's blobs cannot hold our objects.
    const bool is_offered = set == kCodeCacheRoots
                                ? controller.has(HS_TABLE_CODE_CACHE) && !controller.has(HS_TABLE_HANDLES)
                                : set != kFinalizerQueue || controller.has(HS_TABLE_FINALIZER);
    if (is_offered && (chosen == 0 || chosen == set + 1)) sets.push_back(set);
  }
  if (sets.empty()) controller.skip("the allocator has no " + root_set_name(chosen - 1) + " roots");
  for (const uint32_t set : sets) controller.add("roots." + root_set_name(set), 0);
  while (controller.next_iteration()) {
    for (const uint32_t set : sets) RootTrial(mutator, controller, set).run();
  }
}

void prove_roots(Proof& proof) {
  proof.require("collections");
  for (uint32_t set = 0; set < kRootSets; ++set) {
    const std::string count_name = "roots." + root_set_name(set);
    if (proof.is_counted(count_name)) proof.require(count_name);
  }
}

const Registration kRoots({
    .name = "roots",
    .summary = "makes each kind of root in turn the only path to an object",
    .options = {{"roots", 100, "roots of a kind on each thread", 1, 1 << 24},
                {"kind", 0,
                 "0 for all; 1 to 12 for thread, string table, universe, JNI handles, monitors, profiler, "
                 "management, system dictionary, loader graph, JVMTI, code cache, finalizer queue",
                 0, kRootSets}},
    .threads = 2,
    .heap_bytes = 96 * kMiB,
    .flags = [](uint64_t, uint64_t) { return std::vector<std::string>{"-XX:MaxTenuringThreshold=1"}; },
    .run = try_each_root_kind,
    .prove = prove_roots,
});

}  // namespace
}  // namespace heapstress

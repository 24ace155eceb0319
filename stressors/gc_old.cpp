// The shape of a long-running server, after Detlefs's GCOld: a forest of long-lived trees, in which each step
// makes short-lived garbage, replaces some subtrees, and swaps others between trees.
#include "stressors/support.hpp"

namespace heapstress::gc_old {
namespace {

constexpr uint32_t kTallestTree = 10, kGarbageWords = 96;
constexpr uint64_t kNodeBytes = object_bytes(2, 1), kStepBytes = kMiB;
// Trees are built and walked with one register for each level, from kLevels on.
constexpr Reg kForest = r0, kParent = r1, kOtherParent = r2, kChild = r3, kOtherChild = r4, kLevels{8};

constexpr uint64_t tree_bytes(uint32_t height) { return ((uint64_t{1} << height) - 1) * kNodeBytes; }

class Forest {
 public:
  Forest(Mutator& mutator, Controller& controller) : mutator_(mutator), controller_(controller) {
    const uint64_t live_bytes = controller.live_share_bytes() / 2;
    while (height_ > 2 && 4 * tree_bytes(height_) > live_bytes) --height_;
    mutator.allocate(kForest, std::max<uint64_t>(live_bytes / tree_bytes(height_), 2));
    for (uint32_t tree = 0; tree < mutator.slot_count(kForest); ++tree) {
      build(kLevels, height_);
      mutator.store(kForest, tree, kLevels);
    }
  }

  // Returns the bytes that it allocated.
  uint64_t replace_subtree() {
    const uint32_t height = controller_.random().between(1, height_ - 1);
    build(kLevels, height);
    mutator_.store(kParent, descend(kParent, height), kLevels);
    return tree_bytes(height);
  }

  void swap_subtrees() {
    const uint32_t height = controller_.random().between(1, height_ - 1);
    const uint32_t side = descend(kParent, height), other_side = descend(kOtherParent, height);
    mutator_.load(kChild, kParent, side);
    mutator_.load(kOtherChild, kOtherParent, other_side);
    mutator_.store(kParent, side, kOtherChild);
    mutator_.store(kOtherParent, other_side, kChild);
  }

  void check_one_tree() {
    mutator_.load(kLevels, kForest, controller_.random().below(mutator_.slot_count(kForest)));
    check(kLevels, height_);
  }

 private:
  void build(Reg node, uint32_t height) {
    mutator_.allocate(node, 2, 1);
    mutator_.write(node, 0, height);
    for (uint32_t side = 0; side < 2 && height > 1; ++side) {
      build(node + 1, height - 1);
      mutator_.store(node, side, node + 1);
    }
  }

  void check(Reg node, uint32_t height) {
    if ((mutator_.is_null(node) ? 0 : mutator_.read(node, 0)) != height) {
      controller_.fail("broken-tree",
                       "A subtree of height " + std::to_string(height) + " has another height.");
    }
    for (uint32_t side = 0; side < 2 && height > 0; ++side) {
      mutator_.load(node + 1, node, side);
      check(node + 1, height - 1);
    }
  }

  // Leaves the parent of a random subtree of this height in `parent`, and returns the subtree's slot.
  uint32_t descend(Reg parent, uint32_t height) {
    Random& random = controller_.random();
    mutator_.load(parent, kForest, random.below(mutator_.slot_count(kForest)));
    for (uint32_t level = height_ - 1; level > height; --level)
      mutator_.load(parent, parent, random.below(2));
    return random.below(2);
  }

  Mutator& mutator_;
  Controller& controller_;
  uint32_t height_ = kTallestTree;
};

void age_forest(Mutator& mutator, Controller& controller) {
  Forest forest(mutator, controller);
  const uint64_t long_lived_bytes = kStepBytes / controller.option("short-to-long");
  const uint64_t swaps = controller.option("swaps");
  const uint64_t pauses_at_start = controller.collections().pauses();
  while (controller.next_iteration()) {
    mutator.churn(kStepBytes / (kGarbageWords * sizeof(uint64_t)), kGarbageWords);
    uint64_t replaced = 0;
    for (uint64_t bytes = 0; bytes < long_lived_bytes; ++replaced) bytes += forest.replace_subtree();
    for (uint64_t swap = 0; swap < swaps; ++swap) forest.swap_subtrees();
    forest.check_one_tree();
    if (controller.collections().pauses() > pauses_at_start)
      controller.add("surviving_subtrees_replaced", replaced);
  }
}

void prove(Proof& proof) { proof.require("surviving_subtrees_replaced"); }

std::vector<std::string> flags(uint64_t heap_bytes, uint64_t /*seed*/) {
  return {young_flag(heap_bytes, 8), "-XX:MaxTenuringThreshold=2"};
}

const Registration kRegistration({
    .name = "gc-old",
    .summary = "replaces and swaps subtrees of a long-lived forest, amid short-lived garbage",
    .options = {{"short-to-long", 4, "short-lived bytes for each long-lived one", 1, 1000},
                {"swaps", 200, "subtree swaps in each step", 0, 1'000'000}},
    .threads = 2,
    .heap_bytes = 32 * kMiB,
    .flags = flags,
    .run = age_forest,
    .prove = prove,
});

}  // namespace
}  // namespace heapstress::gc_old

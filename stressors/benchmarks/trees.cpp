#include <bit>

#include "stressors/benchmarks/benchmark.hpp"

namespace heapstress {
namespace {

// The recursion keeps its nodes in registers, as a stack would: one for each level, from `node` up.
class TreesPart final : public BenchmarkPart {
 public:
  TreesPart(Mutator& mutator, const Controller& controller) : BenchmarkPart(mutator, controller) {
    const uint32_t depth = 20 - std::countr_zero(threads_);
    mutator_.allocate(kFurtherTrees, scale_ - 1);
    for (uint32_t tree = 0; tree < scale_; ++tree) {
      if (tree > 0) mutator_.store(kFurtherTrees, tree - 1, kLongLived);
      make_node(mutator_, kStack, 1);
      grow_top_down(mutator_, kStack, depth);
      mutator_.move(kLongLived, kStack);
      allocations_ += nodes_in(depth);
    }
  }

  void step() override {
    for (uint32_t depth = 4; depth <= 16; depth += 2) {
      for (uint32_t count = 1 << (16 - depth); count > 0; --count) {
        make_node(mutator_, kStack, random_.next());
        grow_top_down(mutator_, kStack, depth);
        sample(depth);
        grow_bottom_up(mutator_, kStack, random_.next(), depth);
        sample(depth);
        allocations_ += 2 * nodes_in(depth);
      }
    }
  }

 private:
  static constexpr Reg kLongLived = kOwnRegisters, kFurtherTrees = kOwnRegisters + 1,
                       kStack = kOwnRegisters + 2;

  static uint64_t nodes_in(uint32_t depth) { return (uint64_t{2} << depth) - 1; }

  static void grow_top_down(Mutator& mutator, Reg node, uint32_t depth) {
    const uint64_t value = mutator.read(node, 0);
    make_node(mutator, node + 1, 2 * value);
    mutator.store(node, kLeft, node + 1);
    make_node(mutator, node + 1, 2 * value + 1);
    mutator.store(node, kRight, node + 1);
    if (depth == 1) return;
    mutator.load(node + 1, node, kLeft);
    grow_top_down(mutator, node + 1, depth - 1);
    mutator.load(node + 1, node, kRight);
    grow_top_down(mutator, node + 1, depth - 1);
  }

  static void grow_bottom_up(Mutator& mutator, Reg node, uint64_t value, uint32_t depth) {
    if (depth == 1) {
      make_node(mutator, node + 1, 2 * value);
      make_node(mutator, node + 2, 2 * value + 1);
    } else {
      grow_bottom_up(mutator, node + 1, 2 * value, depth - 1);
      grow_bottom_up(mutator, node + 2, 2 * value + 1, depth - 1);
    }
    make_node(mutator, node, value);
    mutator.store(node, kLeft, node + 1);
    mutator.store(node, kRight, node + 2);
  }

  // Adds the values on one random path to the long-lived root, and drops the tree.
  void sample(uint32_t depth) {
    uint64_t sum = mutator_.read(kLongLived, 0);
    for (uint64_t path = random_.next(); !mutator_.is_null(kStack); path >>= 1) {
      sum += mutator_.read(kStack, 0);
      mutator_.load(kStack, kStack, (path & 1) != 0 ? kRight : kLeft);
    }
    mutator_.write(kLongLived, 0, sum);
    for (uint32_t level = 1; level <= 2 * depth; ++level) mutator_.drop(kStack + level);
  }

  uint64_t fold_preorder(uint64_t hash, Reg node) {
    if (mutator_.is_null(node)) return hash;
    hash = fold(hash, mutator_.read(node, 0));
    for (const uint32_t side : {kLeft, kRight}) {
      mutator_.load(node + 1, node, side);
      hash = fold_preorder(hash, node + 1);
    }
    return hash;
  }

  uint64_t digest(uint64_t hash) override {
    mutator_.move(kStack, kLongLived);
    return fold_preorder(hash, kStack);
  }
};

const Registration kTreesBenchmark(describe_benchmark("trees",
                                                      "binary trees of many sizes beside a long-lived one",
                                                      160, 192, run_parts<TreesPart>),
                                   Catalog::kBenchmarks);

}  // namespace
}  // namespace heapstress

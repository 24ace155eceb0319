#include "stressors/benchmarks/benchmark.hpp"

namespace heapstress {
namespace {

class RemsetPart final : public BenchmarkPart {
 public:
  RemsetPart(Mutator& mutator, const Controller& controller)
      : BenchmarkPart(mutator, controller), rows_(1024 * scale_ / threads_) {
    mutator_.allocate(kTable, rows_);
    for (uint32_t row = 0; row < rows_; ++row) {
      mutator_.allocate(kRow, kRowSlots);
      mutator_.store(kTable, row, kRow);
      for (uint32_t column = 0; column < kRowSlots; ++column) {
        make_node(mutator_, kCell, random_.next());
        mutator_.store(kRow, column, kCell);
      }
    }
    allocations_ += 1 + uint64_t{rows_} * (kRowSlots + 1);
  }

  void step() override {
    constexpr uint32_t kReplacementsInStep = 8;
    lap();
    for (uint32_t count = 0; count < kReplacementsInStep; ++count) {
      const uint32_t slot = random_.below(rows_ * kRowSlots);
      make_node(mutator_, kCell, value_in(slot) * 3 + 1);
      mutator_.store(kRow, slot % kRowSlots, kCell);
    }
    allocations_ += kReplacementsInStep;
  }

 private:
  static constexpr uint32_t kRowSlots = 1024;
  static constexpr Reg kTable = kOwnRegisters, kRow = kOwnRegisters + 1, kCell = kOwnRegisters + 2;

  // Leaves the slot's row in kRow.
  uint64_t value_in(uint32_t slot) {
    mutator_.load(kRow, kTable, slot / kRowSlots);
    mutator_.load(kCell, kRow, slot % kRowSlots);
    return mutator_.read(kCell, 0);
  }

  uint64_t digest(uint64_t hash) override {
    for (uint32_t slot = 0; slot < rows_ * kRowSlots; ++slot) hash = fold(hash, value_in(slot));
    return hash;
  }

  const uint32_t rows_;
};

const Registration kRemsetBenchmark(describe_benchmark("remset",
                                                       "young nodes stored at random into a large old table",
                                                       160'000, 112, run_parts<RemsetPart>),
                                    Catalog::kBenchmarks);

}  // namespace
}  // namespace heapstress

#include "stressors/benchmarks/benchmark.hpp"

namespace heapstress {
namespace {

class LargeArraysPart final : public BenchmarkPart {
 public:
  LargeArraysPart(Mutator& mutator, const Controller& controller)
      : BenchmarkPart(mutator, controller), arrays_(16 * scale_ / threads_) {
    mutator_.allocate(kArrays, arrays_);
    ++allocations_;
    for (uint32_t slot = 0; slot < arrays_; ++slot) replace(slot, slot);
  }

  void step() override {
    constexpr uint32_t kLapsInStep = 64;
    for (uint32_t count = 0; count < kLapsInStep; ++count) lap();
    const uint32_t slot = random_.below(arrays_);
    replace(slot, fold_array(0, slot));
  }

 private:
  static constexpr uint32_t kStrideWords = 512;
  static constexpr Reg kArrays = kOwnRegisters, kArray = kOwnRegisters + 1;

  void replace(uint32_t slot, uint64_t seed) {
    const uint32_t words = 131072 + random_.below(262144);
    mutator_.allocate(kArray, 0, words);
    for (uint32_t word = 0; word < words; word += kStrideWords) mutator_.write(kArray, word, seed + word);
    mutator_.store(kArrays, slot, kArray);
    ++allocations_;
  }

  uint64_t fold_array(uint64_t hash, uint32_t slot) {
    mutator_.load(kArray, kArrays, slot);
    const uint32_t words = mutator_.payload_words(kArray);
    uint64_t sum = 0;
    for (uint32_t word = 0; word < words; word += kStrideWords) sum += mutator_.read(kArray, word);
    return fold(fold(hash, words), sum);
  }

  uint64_t digest(uint64_t hash) override {
    for (uint32_t slot = 0; slot < arrays_; ++slot) hash = fold_array(hash, slot);
    return hash;
  }

  const uint32_t arrays_;
};

const Registration kLargeArraysBenchmark(describe_benchmark("humongous",
                                                            "arrays of 1 to 3 MiB, replaced one by one",
                                                            4'000, 120, run_parts<LargeArraysPart>),
                                         Catalog::kBenchmarks);

}  // namespace
}  // namespace heapstress

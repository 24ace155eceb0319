#include <fmt/format.h>

#include "stressors/benchmarks/benchmark.hpp"

namespace heapstress {
namespace {

class EdenPart final : public BenchmarkPart {
 public:
  using BenchmarkPart::BenchmarkPart;

  void step() override { lap(); }

 private:
  uint64_t digest(uint64_t hash) override { return hash; }
};

Stressor eden_benchmark() {
  Stressor eden =
      describe_benchmark("eden", "small objects that all die young", 1'000'000, 64, run_parts<EdenPart>);
  eden.flags = [](uint64_t heap_bytes, uint64_t) {
    return std::vector{fmt::format("-Xms{}k", heap_bytes / kKiB), young_flag(heap_bytes, 2)};
  };
  return eden;
}

const Registration kEdenBenchmark(eden_benchmark(), Catalog::kBenchmarks);

}  // namespace
}  // namespace heapstress

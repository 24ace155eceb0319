// The frame that all benchmarks share: a warm-up pass of a quarter of the steps, a full collection, and the
// timed pass on fresh state. Threads share no objects. New objects take their values from those they replace,
// so the checksum depends on every step, and on no object layout. docs/benchmarks.md defines each workload.
#pragma once

#include <functional>

#include "stressors/support.hpp"

namespace heapstress {

constexpr uint64_t fold(uint64_t hash, uint64_t value) { return mix(hash + value + 1); }

// One thread's part of one pass.
class BenchmarkPart {
 public:
  BenchmarkPart(Mutator& mutator, const Controller& controller);
  virtual ~BenchmarkPart();

  virtual void step() = 0;
  uint64_t checksum(uint64_t hash);
  uint64_t allocations() const { return allocations_; }

 protected:
  // A node has two slots and a value.
  static constexpr uint32_t kLeft = 0, kRight = 1;
  // Registers from here up are the workload's.
  static constexpr Reg kOwnRegisters = r4;

  virtual uint64_t digest(uint64_t hash) = 0;

  // Hot code passes the mutator along, since a member would be read again after every heap access.
  [[gnu::always_inline]] static void make_node(Mutator& mutator, Reg to, uint64_t value) {
    mutator.allocate_with_word(to, 2, value);
  }

  // Replaces the ring and every node in it, so that all of them die young.
  void lap();

  Mutator& mutator_;
  Random random_;
  const uint32_t threads_, scale_;
  uint64_t allocations_ = 0;

 private:
  static constexpr uint32_t kRingSlots = 256;
  static constexpr Reg kRing = r0, kFreshRing = r1, kNode = r2;
};

using PartFactory = std::function<std::unique_ptr<BenchmarkPart>()>;
void run_benchmark(Mutator& mutator, Controller& controller, const PartFactory& make_part);

Stressor describe_benchmark(std::string name, std::string summary, uint64_t steps, uint64_t heap_mib,
                            void (*run)(Mutator&, Controller&));

template <typename Part>
void run_parts(Mutator& mutator, Controller& controller) {
  run_benchmark(mutator, controller, [&] { return std::make_unique<Part>(mutator, controller); });
}

}  // namespace heapstress

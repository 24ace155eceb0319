#include "stressors/benchmarks/benchmark.hpp"

#include <fmt/format.h>

#include "harness/base/clock.hpp"

namespace heapstress {
namespace {

// Threads fold into it one after another, between barriers.
uint64_t running_checksum = 0;

std::unique_ptr<BenchmarkPart> run_pass(Controller& controller, const PartFactory& make_part,
                                        uint64_t steps) {
  std::unique_ptr<BenchmarkPart> part = make_part();
  for (uint64_t step = steps / controller.thread_count(); step > 0; --step) part->step();
  controller.barrier();
  return part;
}

}  // namespace

BenchmarkPart::BenchmarkPart(Mutator& mutator, const Controller& controller)
    : mutator_(mutator),
      random_(controller.thread_index() + 1),
      threads_(controller.thread_count()),
      scale_(controller.option("scale")),
      allocations_(kRingSlots + 1) {
  mutator_.allocate(kRing, kRingSlots);
  for (uint32_t slot = 0; slot < kRingSlots; ++slot) {
    make_node(mutator_, kNode, slot);
    mutator_.store(kRing, slot, kNode);
  }
}

BenchmarkPart::~BenchmarkPart() {
  for (uint32_t index = 0; index < kNullRegister; ++index) mutator_.drop(Reg(index));
}

void BenchmarkPart::lap() {
  Mutator& mutator = mutator_;
  const uint64_t increment = random_.next();
  mutator.allocate(kFreshRing, kRingSlots);
  for (uint32_t slot = 0; slot < kRingSlots; ++slot) {
    mutator.load(kNode, kRing, slot);
    make_node(mutator, kNode, mutator.read(kNode, 0) * 3 + increment);
    mutator.store(kFreshRing, slot, kNode);
  }
  mutator.move(kRing, kFreshRing);
  allocations_ += kRingSlots + 1;
}

uint64_t BenchmarkPart::checksum(uint64_t hash) {
  for (uint32_t slot = 0; slot < kRingSlots; ++slot) {
    mutator_.load(kNode, kRing, slot);
    hash = fold(hash, mutator_.read(kNode, 0));
  }
  return digest(hash);
}

void run_benchmark(Mutator& mutator, Controller& controller, const PartFactory& make_part) {
  const bool leads = controller.thread_index() == 0;
  const uint64_t steps = controller.option("steps") * controller.option("scale");
  run_pass(controller, make_part, steps / 4).reset();
  controller.barrier();
  if (leads) mutator.collect(Collection::kFull);
  const uint64_t collections_before = controller.collections().pauses();
  const auto checkpoints = [&] { return controller.checkpoints() + controller.partial_checkpoints(); };
  const uint64_t checkpoints_before = checkpoints();
  controller.barrier();

  const uint64_t start_ns = now_ns();
  const auto part = run_pass(controller, make_part, steps);
  if (leads) {
    controller.add("timed_ns", now_ns() - start_ns);
    controller.add("timed_collections", controller.collections().pauses() - collections_before);
    controller.add("timed_checkpoints", checkpoints() - checkpoints_before);
  }
  controller.add("timed_allocations", part->allocations());
  for (uint32_t turn = 0; turn < controller.thread_count(); ++turn) {
    if (turn == controller.thread_index()) running_checksum = part->checksum(running_checksum);
    controller.barrier();
  }
  // In halves, because readers of JSON keep only 53 bits of a number.
  if (leads) controller.add("checksum_high", running_checksum >> 32);
  if (leads) controller.add("checksum_low", running_checksum & UINT32_MAX);
}

Stressor describe_benchmark(std::string name, std::string summary, uint64_t steps, uint64_t heap_mib,
                            void (*run)(Mutator&, Controller&)) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .options = {{"steps", steps, "steps of the timed pass, shared among the threads"},
                      {"scale", 1, "multiplies the steps and the live set", 1, 100}},
          .threads = 1,
          .heap_bytes = heap_mib * kMiB,
          .flags = [](uint64_t heap_bytes,
                      uint64_t) { return std::vector{fmt::format("-Xms{}k", heap_bytes / kKiB)}; },
          .run = run};
}

}  // namespace heapstress

#include "stressors/support.hpp"

#include <fmt/core.h>

namespace heapstress {

std::string young_flag(uint64_t heap_bytes, uint32_t heap_divisor) {
  return fmt::format("-Xmn{}m", std::max<uint64_t>(1, heap_bytes / heap_divisor / kMiB));
}

void collect_young(Mutator& mutator) {
  if (!mutator.collect(Collection::kYoung)) mutator.collect(Collection::kFull);
}

bool complete_cycle(Mutator& mutator, const Controller& controller) {
  if (controller.thread_index() != 0 || mutator.cycle_phases().empty()) return false;
  const bool started = mutator.run_to(0);
  mutator.finish_cycle();
  return started;
}

}  // namespace heapstress

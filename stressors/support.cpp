#include "stressors/support.hpp"

#include <fmt/format.h>

namespace heapstress {

std::string young_flag(uint64_t heap_bytes, uint32_t heap_divisor) {
  return fmt::format("-Xmn{}m", std::max<uint64_t>(1, heap_bytes / heap_divisor / kMiB));
}

void collect_young(Mutator& mutator) {
  if (!mutator.collect(Collection::kYoung)) mutator.collect(Collection::kFull);
}

void promote(Mutator& mutator, Reg object) {
  constexpr uint32_t kHighestUsualAge = 15;
  for (uint32_t age = 0; age <= kHighestUsualAge && mutator.collect(Collection::kYoung); ++age) {
    const uint32_t space = mutator.space(object);
    if (space == HS_SPACE_OLD || space == HS_SPACE_LARGE) return;
  }
  // Some settings never tenure an object while the survivor space has room.
  if (mutator.space(object) == HS_SPACE_YOUNG) mutator.collect(Collection::kFull);
}

bool complete_cycle(Mutator& mutator, const Controller& controller) {
  if (controller.thread_index() != 0 || mutator.cycle_phases().empty()) return false;
  const bool started = mutator.run_to(0);
  mutator.finish_cycle();
  return started;
}

}  // namespace heapstress

#include "allocators/g1/allocation.hpp"

#include <cstring>

namespace heapstress::g1 {

Address Allocation::allocate_slowly(Mutator& mutator, size_t bytes) {
  kit::poll(*environment_.host.world);
  // Concurrent work keeps pace with allocation, however seldom the harness asks for a step.
  background_.step_if_deterministic(std::max(tlab_bytes(), bytes) / kit::kWordBytes);

  Address start = try_allocate(mutator, bytes, Eden::Urgency::kNormal);
  if (start == 0) start = allocate_or_collect(mutator, bytes);
  if (start == 0 || start + bytes == mutator.fast_paths.cursor) return start;

  // Outside a TLAB. The zeroing comes last, so that no pause is made longer by it.
  std::memset(kit::object_at(start), 0, bytes);
  environment_.reporter.allocation_outside_tlab(bytes);
  return start;
}

Address Allocation::allocate_or_collect(Mutator& mutator, size_t bytes) {
  const std::lock_guard turn(pauses_.turn());
  while (true) {
    // Another pause may have made room while this thread waited.
    if (const Address start = try_allocate(mutator, bytes, Eden::Urgency::kNormal)) return start;
    const kit::WorldStop stop(*environment_.host.world);
    if (stop) return collect_and_allocate(mutator, bytes);
  }
}

Address Allocation::collect_and_allocate(Mutator& mutator, size_t bytes) {
  assert(kit::world_is_stopped());
  environment_.reporter.allocation_requires_gc(bytes);
  if (!is_humongous(bytes)) {
    pauses_.evacuate({cause::kEvacuation});
  } else {
    const Pauses::Request request{cause::kHumongous, heap_.regions.regions_for(bytes)};
    // While there are humongous objects, a pause may reclaim enough of them to make marking needless.
    const bool only_marking_helps =
        pauses_.marking_is_due(request.humongous_regions) && heap_.regions.humongous_count() == 0;
    only_marking_helps ? pauses_.start_cycle(request) : pauses_.evacuate(request);
  }
  if (const Address start = try_allocate(mutator, bytes, Eden::Urgency::kAfterPause)) return start;

  for (const Compaction compaction : {Compaction::kParallel, Compaction::kMaximal}) {
    environment_.reporter.allocation_requires_gc(bytes);
    pauses_.collect_fully(cause::kCompaction, compaction);
    if (const Address start = try_allocate(mutator, bytes, Eden::Urgency::kAfterPause)) return start;
  }
  return 0;
}

Address Allocation::try_allocate(Mutator& mutator, size_t bytes, Eden::Urgency urgency) {
  if (!is_humongous(bytes)) return allocate_in_eden(mutator, bytes);
  if (urgency == Eden::Urgency::kNormal && pauses_.marking_is_due(heap_.regions.regions_for(bytes))) return 0;
  return eden_.allocate_humongous(bytes, urgency).start;
}

Address Allocation::allocate_in_eden(Mutator& mutator, size_t bytes) {
  constexpr size_t kWasteFraction = 32;
  // Never allocated, so that the gap between two buffers' objects has room for a filler.
  constexpr size_t kReserveBytes = kit::kMinObjectBytes;
  const size_t desired_bytes = tlab_bytes();
  const size_t least_bytes = bytes + kReserveBytes;
  if (least_bytes > desired_bytes || mutator.tlab.free_bytes() > desired_bytes / kWasteFraction) {
    return eden_.allocate(bytes, bytes).start;
  }
  const Range range = eden_.allocate(least_bytes, desired_bytes);
  if (!range) return 0;
  mutator.tlab.refill({range.start, range.end - kReserveBytes});
  return mutator.tlab.allocate(bytes);
}

/// A pause finds each thread's buffer half used on average, so this wastes a few percent of eden.
size_t Allocation::tlab_bytes() const {
  constexpr size_t kRefillsPerPause = 16, kLeastBytes = 2 << 10;
  const size_t eden_bytes = eden_.target_regions() * heap_.settings.region_bytes;
  return std::clamp(std::bit_floor(eden_bytes / (environment_.mutators.count() * kRefillsPerPause)),
                    kLeastBytes, heap_.settings.region_bytes / 4);
}

}  // namespace heapstress::g1

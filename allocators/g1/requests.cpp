#include "allocators/g1/requests.hpp"

#include <chrono>
#include <thread>

namespace heapstress::g1 {
namespace {

constexpr Cycle::Phase kBreakpoints[] = {Cycle::Phase::kRootRegions, Cycle::Phase::kLateMarking,
                                         Cycle::Phase::kRemark, Cycle::Phase::kRebuild,
                                         Cycle::Phase::kCleanup};
static_assert(std::size(kBreakpoints) + 1 == std::size(Requests::kPhaseNames));

/// Short steps let the middle of marking be found even in a small heap.
constexpr size_t kShortStepSlots = 64, kLongStepSlots = 16 << 10;

}  // namespace

hs_status Requests::collect(uint32_t kind) {
  if (kind == HS_COLLECT_YOUNG) {
    pauses_.with_world_stopped([&] { pauses_.evacuate({kit::cause::kRequestedYoung}); });
  } else if (kind == HS_COLLECT_CYCLE) {
    start_cycle_unless_running({cause::kRequestedCycle});
  } else if (kind == HS_COLLECT_FULL) {
    pauses_.with_world_stopped([&] { pauses_.collect_fully(kit::cause::kSystemGc, Compaction::kParallel); });
  } else {
    return HS_UNSUPPORTED;
  }
  return HS_OK;
}

void Requests::collect_for_metadata(kit::MetadataNeed need, uint64_t bytes) {
  const auto is_needless = [&] { return need == kit::MetadataNeed::kThreshold && cycle_.is_running(); };
  background_.step_if_deterministic(kLongStepSlots);
  if (is_needless()) return;
  pauses_.with_world_stopped([&] {
    if (is_needless()) return;
    environment_.reporter.allocation_requires_gc(bytes);
    if (need == kit::MetadataNeed::kThreshold) {
      pauses_.start_cycle({.cause = kit::cause::kMetadataThreshold, .promote_all = true});
    } else {
      pauses_.collect_fully(kit::cause::kMetadataThreshold, Compaction::kParallel);
    }
  });
}

void Requests::start_cycle_unless_running(const Pauses::Request& request) {
  if (cycle_.is_running()) return;
  pauses_.with_world_stopped([&] {
    if (!cycle_.is_running()) pauses_.start_cycle(request);
  });
}

void Requests::await_end_of_cycle() {
  constexpr std::chrono::microseconds kNap{200};
  const hs_world& world = *environment_.host.world;
  for (const uint64_t ended = cycle_.ended_count(); cycle_.is_running() && cycle_.ended_count() == ended;) {
    if (cycle_.is_held()) {
      pauses_.with_world_stopped([&] {
        cycle_.set_held(false);
        background_.wake();
      });
    } else if (settings_.deterministic) {
      background_.step_if_deterministic(kLongStepSlots);
    } else {
      world.leave();
      std::this_thread::sleep_for(kNap);
      world.join();
    }
  }
}

hs_status Requests::run_to(uint32_t breakpoint) {
  if (breakpoint >= std::size(kBreakpoints)) return HS_UNSUPPORTED;
  const Cycle::Phase phase = kBreakpoints[breakpoint];
  while (true) {
    if (!cycle_.is_held()) {
      pauses_.with_world_stopped([&] {
        if (!cycle_.is_running()) pauses_.start_cycle({cause::kRequestedCycle});
        cycle_.set_held(true);
      });
    }
    if (cycle_.phase() <= phase) break;
    finish_cycle();
  }
  step_held_cycle_to(phase, phase == Cycle::Phase::kLateMarking ? kShortStepSlots : kLongStepSlots);
  return cycle_.is_held() ? HS_OK : HS_FAILED;
}

void Requests::finish_cycle() {
  const uint64_t ended = cycle_.ended_count();
  step_held_cycle_to(Cycle::Phase::kIdle, kLongStepSlots);
  if (cycle_.ended_count() == ended) await_end_of_cycle();
}

void Requests::step_held_cycle_to(Cycle::Phase phase, size_t step_slots) {
  while (cycle_.is_held() && cycle_.phase() != phase) {
    cycle_.step(step_slots);
    kit::poll(*environment_.host.world);
  }
}

}  // namespace heapstress::g1

#include "allocators/hotspot/cycle_control.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <thread>

#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/whitebox.hpp"

namespace heapstress::hotspot::cycle_control {
namespace {

WhiteBoxHook<bool> is_g1_in_cycle("g1InConcurrentMark", "()Z");
WhiteBoxHook<void> take_control("concurrentGCAcquireControl0", "()V");
WhiteBoxHook<void> give_up_control("concurrentGCReleaseControl0", "()V");
WhiteBoxHook<void> run_to_idle("concurrentGCRunToIdle0", "()V");
WhiteBoxHook<bool> run_to_breakpoint("concurrentGCRunTo0", "(Ljava/lang/String;)Z");

constexpr const char* kBreakpoints[] = {"AFTER MARKING STARTED", "BEFORE MARKING COMPLETED", nullptr};
constexpr std::chrono::milliseconds kStallPeriod(25);

// Calls that have begun and ended. Threads spread over the lanes so as not to share a cache line.
struct alignas(64) CallLane {
  std::atomic<uint64_t> begun, ended;
};
std::array<CallLane, 256> call_lanes;
std::atomic<uint32_t> lanes_taken;
thread_local CallLane& own_lane = call_lanes[lanes_taken++ % call_lanes.size()];

// The plugin has control of the cycle exactly while it holds one. Under control, no cycle starts by itself.
std::mutex control_mutex;  // guards the three below
std::optional<uint32_t> held_at;
uint64_t full_before_hold = 0;
std::array<jobject, 2> breakpoint_names;  // made early, since under control an allocation could stall

bool is_abandoned() {
  return held_at && jvm.collector == Collector::kG1 && finished_collections().full != full_before_hold;
}

void release() {
  give_up_control();
  held_at.reset();
}

bool advance_to(uint32_t phase) {
  if (!held_at) {
    take_control();
  } else if (is_abandoned() || phase < *held_at) {
    run_to_idle();
  } else if (phase == *held_at) {
    return true;
  }
  full_before_hold = finished_collections().full;
  held_at = phase;
  if (!run_to_breakpoint(breakpoint_names.at(phase)) || is_abandoned()) release();
  return held_at.has_value();
}

hs_status run_to(hs_thread* /*thread*/, uint32_t phase) noexcept {
  if (!jvm.is_concurrent) return HS_UNSUPPORTED;
  const std::lock_guard lock(control_mutex);
  return advance_to(phase) ? HS_OK : HS_FAILED;
}

void finish_cycle(hs_thread* /*thread*/) noexcept {
  if (!jvm.is_concurrent) return;
  const std::lock_guard lock(control_mutex);
  // Taking control waits for the end of a cycle that runs freely.
  held_at ? run_to_idle() : take_control();
  release();
}

[[noreturn]] void release_for_stalled_calls() {
  std::array<uint64_t, call_lanes.size()> begun_a_period_ago{};
  for (;;) {
    std::this_thread::sleep_for(kStallPeriod);
    bool is_stalled = false;
    for (size_t lane = 0; lane < call_lanes.size(); ++lane) {
      is_stalled |= call_lanes[lane].ended < std::exchange(begun_a_period_ago[lane], call_lanes[lane].begun);
    }
    if (!is_stalled) continue;
    const std::lock_guard lock(control_mutex);
    if (held_at) release();
  }
}

}  // namespace

void set_up() {
  for (size_t phase = 0; phase < breakpoint_names.size(); ++phase) {
    breakpoint_names[phase] = env().NewGlobalRef(java_string(kBreakpoints[phase]));
  }
  if (!jvm.is_concurrent || !frees_concurrently()) return;
  std::thread([] { run_attached(*jvm.vm, "heapstress-hold", release_for_stalled_calls); }).detach();
}

void start_unless_running() {
  const std::lock_guard lock(control_mutex);
  if (held_at || (jvm.collector == Collector::kG1 && is_g1_in_cycle())) return;
  if (advance_to(0)) release();
}

void release_if_abandoned() {
  const std::unique_lock lock(control_mutex, std::try_to_lock);
  if (lock && is_abandoned()) release();
}

// Under the lock, because Shenandoah keeps one request at a time, and would lose that for a breakpoint.
void collect_without_hold(void (*collect)()) {
  const std::lock_guard lock(control_mutex);
  if (held_at) release();
  collect();
}

PossibleStall::PossibleStall() { ++own_lane.begun; }
PossibleStall::~PossibleStall() { ++own_lane.ended; }

const hs_breakpoints_table kBreakpointsTable = {.size = sizeof(hs_breakpoints_table),
                                                .phases = kBreakpoints,
                                                .run_to = run_to,
                                                .finish_cycle = finish_cycle};

}  // namespace heapstress::hotspot::cycle_control

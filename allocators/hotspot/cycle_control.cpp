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
WhiteBoxHook<void> run_shenandoah_cycle("youngGC", "()V");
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

std::atomic<uint64_t> zgc_holds_ended = 0;
std::atomic<bool> is_cycle_wanted = false;  // of Shenandoah

void note_end_of_hold() {
  if (held_at && jvm.collector == Collector::kZ) ++zgc_holds_ended;
}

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
    note_end_of_hold();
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
  if (!has_breakpoints()) return HS_UNSUPPORTED;
  const std::lock_guard lock(control_mutex);
  return advance_to(phase) ? HS_OK : HS_FAILED;
}

void finish_cycle(hs_thread* /*thread*/) noexcept {
  if (!has_breakpoints()) return;
  const std::lock_guard lock(control_mutex);
  // Taking control waits for the end of a cycle that runs freely.
  held_at ? run_to_idle() : take_control();
  note_end_of_hold();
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
    note_end_of_hold();
    if (held_at) release();
  }
}

// The request waits for the cycle, so a thread of its own makes it.
[[noreturn]] void run_wanted_cycles() {
  for (;;) {
    is_cycle_wanted.wait(false);
    const std::lock_guard lock(control_mutex);
    run_shenandoah_cycle();
    is_cycle_wanted = false;
  }
}

}  // namespace

void set_up() {
  for (size_t phase = 0; phase < breakpoint_names.size(); ++phase) {
    breakpoint_names[phase] = env().NewGlobalRef(java_string(kBreakpoints[phase]));
  }
  if (!jvm.is_concurrent || !frees_concurrently()) return;
  // Attaching allocates, so it must be over before a workload can fill the heap.
  static std::atomic<bool> is_attached = false;
  std::thread([] {
    run_attached(*jvm.vm, "heapstress-cycles", [] {
      is_attached = true;
      is_attached.notify_one();
      has_breakpoints() ? release_for_stalled_calls() : run_wanted_cycles();
    });
  }).detach();
  is_attached.wait(false);
}

uint64_t held_cycles() { return zgc_holds_ended; }

void start_unless_running() {
  if (!has_breakpoints()) {
    is_cycle_wanted = true;
    return is_cycle_wanted.notify_one();
  }
  const std::lock_guard lock(control_mutex);
  if (held_at || (jvm.collector == Collector::kG1 && is_g1_in_cycle())) return;
  if (advance_to(0)) release();
}

void release_if_abandoned() {
  const std::unique_lock lock(control_mutex, std::try_to_lock);
  if (lock && is_abandoned()) release();
}

// Under the lock, because Shenandoah keeps one request at a time, and a full collection must not
// be replaced by a mere cycle.
void collect_without_hold(void (*collect)()) {
  const std::lock_guard lock(control_mutex);
  note_end_of_hold();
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

/*
 * @test
 * @summary Each pause gives a G1MMU event, with the goals from the flags and the recent pause time.
 * @key g1 events
 * @requires vm.gc.G1
 * @run main/othervm -XX:+UseG1GC -XX:NewSize=2m -XX:MaxNewSize=2m -Xmx32m
 *      -XX:MaxGCPauseMillis=75 -XX:GCPauseIntervalMillis=150 -Xlog:gc+mmu=debug G1MMUEvent
 */
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <heapstress/test.hpp>

using namespace heapstress;

namespace {

constexpr uint64_t kSliceNs = milliseconds(150), kTargetNs = milliseconds(75);
constexpr uint64_t kRoundingNs = milliseconds(1);    // a recording holds whole milliseconds
constexpr uint64_t kClockSkewNs = milliseconds(20);  // a JVM's events are timed by a clock of its own

uint64_t monotonic_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Pauses over nothing but garbage would all round to zero, so a list is kept for them to copy.
void allocate_arrays(Mutator& mutator) {
  constexpr uint32_t kArrays = 1024, kArrayBytes = 5 * kKiB, kNodesForEachArray = 40, kArraysInList = 256;
  for (uint32_t array = 0; array < kArrays; ++array) {
    mutator.allocate(r0, 0, kArrayBytes / 8);
    if (array % kArraysInList == 0) mutator.drop(r1);
    for (uint32_t node = 0; node < kNodesForEachArray; ++node) {
      mutator.allocate(r2, 1);
      mutator.store(r2, 0, r1);
      mutator.move(r1, r2);
    }
  }
}

uint64_t end_ns(const Event& event) { return event.start_ns + event.duration_ns; }

// The pause time from one slice before `slice_end_ns` up to `to_ns`.
uint64_t paused_ns(const std::vector<Event>& pauses, uint64_t slice_end_ns, uint64_t to_ns) {
  const uint64_t from_ns = slice_end_ns - std::min(slice_end_ns, kSliceNs);
  uint64_t total_ns = 0;
  for (const Event& pause : pauses) {
    total_ns += std::clamp(end_ns(pause), from_ns, to_ns) - std::clamp(pause.start_ns, from_ns, to_ns);
  }
  return total_ns;
}

// The last pause that began before the event. Null if the recording missed the event's own.
const Event* pause_of(const Event& event, const std::vector<Event>& pauses) {
  const Event* latest = nullptr;
  for (const Event& pause : pauses) {
    if (pause.start_ns <= event.start_ns && (!latest || pause.start_ns > latest->start_ns)) latest = &pause;
  }
  return latest != nullptr && latest->number("gcId") == event.number("gcId") ? latest : nullptr;
}

}  // namespace

HEAPSTRESS_TEST(mutator, controller) {
  Recording recording(controller);
  recording.enable("jdk.G1MMU").enable("jdk.GCPhasePause").start();
  // A JVM pauses while it starts the recording, which holds only some of those pauses. gcTime can be
  // recomputed once they have left the window.
  const uint64_t recomputable_from_ns = monotonic_ns() + kSliceNs + kClockSkewNs;
  mutator.blocking([] { usleep((kSliceNs + 2 * kClockSkewNs) / 1000); });
  const CollectionCounts before = controller.collections();
  for (int round = 0; round < 4; ++round) allocate_arrays(mutator);
  const CollectionCounts after = controller.collections();
  assert_equal(after.full, before.full);
  recording.stop();

  const std::vector<Event> pauses = recording.read("jdk.GCPhasePause"), events = recording.read("jdk.G1MMU");
  assert_that(after.pauses() > before.pauses(), "there was no pause");
  assert_that(events.size() >= after.pauses() - before.pauses(), "some pauses have no G1MMU event");

  uint64_t reported_ns = 0, recomputed_ns = 0;
  for (const Event& event : events) {
    assert_field(event, "timeSlice").equals(kSliceNs);
    assert_field(event, "pauseTarget").equals(kTargetNs);
    const Event* pause = pause_of(event, pauses);
    if (pause == nullptr || pause->start_ns < recomputable_from_ns) continue;
    const uint64_t in_window_ns = paused_ns(pauses, end_ns(*pause), end_ns(*pause));
    // A JVM times the pause anew, from a little later to a little earlier. Its window then reaches further
    // back.
    if (controller.has(HS_TABLE_RECORDING)) {
      assert_field(event, "gcTime").at_most(paused_ns(pauses, pause->start_ns, end_ns(*pause)) + kRoundingNs);
    } else {
      assert_field(event, "gcTime")
          .at_most(in_window_ns + kRoundingNs)
          .at_least(static_cast<int64_t>(in_window_ns - kRoundingNs));
    }
    reported_ns += event.number("gcTime") + kRoundingNs;
    recomputed_ns += in_window_ns;
  }
  assert_that(recomputed_ns > 0, "no G1MMU event belongs to a recorded pause");
  assert_that(2 * reported_ns >= recomputed_ns, "gcTime leaves out most of the pause time");
  assert_that(
      !controller.has("unified-log") || controller.gc_log().find("ms (75.0ms/150.0ms)") != std::string::npos,
      "the log has no MMU line with the goals");
}

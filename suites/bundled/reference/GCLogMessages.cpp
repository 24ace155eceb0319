/*
 * @test id=jdk8
 * @summary Each label of a pause is in the log at its own level of detail and above, and absent below.
 * @key g1 logs
 * @requires vm.gc.G1 & allocator.jdk8_log
 * @run main/othervm -XX:+UseG1GC -Xmx10M -XX:+PrintGC GCLogMessages normal 1
 * @run main/othervm -XX:+UseG1GC -Xmx10M -XX:+UseStringDeduplication -XX:+PrintGCDetails GCLogMessages normal
 * 2
 * @run main/othervm -XX:+UseG1GC -Xmx10M -XX:+UseStringDeduplication -XX:+PrintGCDetails
 *      -XX:+UnlockExperimentalVMOptions -XX:G1LogLevel=finest GCLogMessages normal 3
 */

/*
 * @test id=jdk8-exhaustion
 * @key g1 logs
 * @requires vm.gc.G1 & allocator.jdk8_log
 * @run main/othervm -XX:+UseG1GC -Xmx32M -Xmn16M -XX:+PrintGC GCLogMessages exhaustion 1
 * @run main/othervm -XX:+UseG1GC -Xmx32M -Xmn16M -XX:+PrintGCDetails GCLogMessages exhaustion 2
 * @run main/othervm -XX:+UseG1GC -Xmx32M -Xmn16M -XX:+PrintGCDetails
 *      -XX:+UnlockExperimentalVMOptions -XX:G1LogLevel=finest GCLogMessages exhaustion 3
 */

/*
 * @test id=unified
 * @key g1 logs
 * @requires vm.gc.G1 & allocator.unified_log
 * @run main/othervm -XX:+UseG1GC -Xmx16M -Xlog:gc GCLogMessages normal 1
 * @run main/othervm -XX:+UseG1GC -Xmx16M -Xlog:gc,gc+phases=debug GCLogMessages normal 2
 * @run main/othervm -XX:+UseG1GC -Xmx16M -Xlog:gc,gc+phases=trace GCLogMessages normal 3
 */

/*
 * @test id=unified-exhaustion
 * @key g1 logs
 * @requires vm.gc.G1 & allocator.unified_log
 * @run main/othervm -XX:+UseG1GC -Xmx32M -Xmn16M -Xlog:gc GCLogMessages exhaustion 1
 * @run main/othervm -XX:+UseG1GC -Xmx32M -Xmn16M -Xlog:gc,gc+phases=debug GCLogMessages exhaustion 2
 * @run main/othervm -XX:+UseG1GC -Xmx32M -Xmn16M -Xlog:gc,gc+phases=trace GCLogMessages exhaustion 3
 */
#include <heapstress/test.hpp>

using namespace heapstress;

namespace {

struct Landmark {
  LogFormat format;
  int level;
  bool needs_exhaustion;
  const char* label;
};

// find_label_faults knows every label, and reads the level from the flags. These few hold it to the level
// that the action names.
constexpr Landmark kLandmarks[] = {
    {LogFormat::kJdk8, 2, false, "Ext Root Scanning"},
    {LogFormat::kJdk8, 2, false, "Humongous Reclaim"},
    {LogFormat::kJdk8, 3, false, "Thread Roots"},
    {LogFormat::kJdk8, 3, false, "Young Free CSet"},
    {LogFormat::kJdk8, 2, true, "Evacuation Failure"},
    {LogFormat::kJdk8, 3, true, "Remove Self Forwards"},
    {LogFormat::kUnified, 2, false, "Ext Root Scanning"},
    {LogFormat::kUnified, 3, false, "Thread Roots"},
    {LogFormat::kUnified, 2, true, "Remove Self Forwards"},
};

void allocate_garbage(Mutator& mutator) {
  for (int array = 0; array < 1024; ++array) mutator.allocate(r0, 0, 128 * kKiB / 8);
}

void keep_arrays_until_full(Mutator& mutator) {
  while (mutator.try_allocate(r1, 1, 10 * kKiB / 8)) {
    mutator.store(r1, 0, r0);
    mutator.move(r0, r1);
  }
  mutator.drop(r0);
}

void check_pause(const LogPause& pause, int level, const LogLevels& levels) {
  const std::string place = "the pause at line " + std::to_string(pause.line) + " of gc.log: ";
  for (const std::string& fault : find_label_faults(pause, levels)) fail_test(place + fault);
  for (const Landmark& landmark : kLandmarks) {
    if (landmark.format != pause.format) continue;
    const bool is_due = level >= landmark.level && (pause.to_space_exhausted || !landmark.needs_exhaustion);
    assert_that(is_due == (pause.find(landmark.label) != nullptr),
                place + landmark.label + (is_due ? " is missing" : " is out of place"));
  }
}

}  // namespace

HEAPSTRESS_TEST(mutator, controller) {
  const bool wants_exhaustion = controller.arguments().at(0) == "exhaustion";
  (wants_exhaustion ? keep_arrays_until_full : allocate_garbage)(mutator);

  const LogLevels levels = log_levels_of(controller.flags(), controller.has("jdk8-log"));
  uint64_t evacuations = 0, exhausted = 0;
  for (const LogPause& pause : parse_gc_log(controller.gc_log())) {
    if (!pause.is_g1_evacuation) continue;
    check_pause(pause, std::stoi(controller.arguments().at(1)), levels);
    ++evacuations;
    exhausted += pause.to_space_exhausted ? 1 : 0;
  }
  assert_that(evacuations > exhausted || wants_exhaustion, "the log has no ordinary evacuation pause");
  assert_that(exhausted > 0 || !wants_exhaustion, "the log has no pause that exhausted to-space");
  controller.add("pauses_checked", evacuations);
}

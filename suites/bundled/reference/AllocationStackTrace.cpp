/*
 * @test id=g1-young
 * @summary The allocation that forces a collection is recorded with its thread and its stack.
 * @key g1 events
 * @requires vm.gc.G1
 * @run main/othervm -XX:+UseG1GC -Xlog:gc* -Xms64M -Xmx64M -Xmn8M
 *      AllocationStackTrace g1-young
 */

/*
 * @test id=g1-old
 * @key g1 events
 * @requires vm.gc.G1
 * @run main/othervm -XX:+UseG1GC -Xlog:gc* -XX:MaxNewSize=10M -Xms128M -Xmx128M
 *      AllocationStackTrace g1-old
 */

/*
 * @test id=g1-humongous
 * @key g1 events
 * @requires vm.gc.G1
 * @run main/othervm -XX:+UseG1GC -Xlog:gc* -Xms64M -Xmx64M -Xmn16M
 *      -XX:InitiatingHeapOccupancyPercent=100 AllocationStackTrace g1-humongous
 */

/*
 * @test id=g1-metaspace
 * @key g1 events
 * @requires vm.gc.G1
 * @run main/othervm -XX:+UseG1GC -Xlog:gc* -XX:MaxMetaspaceSize=64M -Xmx256M -Xmn128M
 *      AllocationStackTrace g1-metaspace
 */

/*
 * @test id=parallel-young
 * @key parallel events
 * @requires vm.gc.Parallel
 * @run main/othervm -XX:+UseParallelGC -Xlog:gc*
 *      AllocationStackTrace parallel-young
 */

/*
 * @test id=parallel-old
 * @key parallel events
 * @requires vm.gc.Parallel
 * @run main/othervm -XX:+UseParallelGC -Xlog:gc* -XX:MaxNewSize=10M -Xmx64M
 *      AllocationStackTrace parallel-old
 */

/*
 * @test id=parallel-metaspace
 * @key parallel events
 * @requires vm.gc.Parallel
 * @run main/othervm -XX:+UseParallelGC -Xlog:gc* -XX:MaxMetaspaceSize=64M -Xmx256M -Xmn128M
 *      AllocationStackTrace parallel-metaspace
 */

#include <algorithm>
#include <heapstress/test.hpp>

using namespace heapstress;

namespace {

constexpr int kAttempts = 5;
constexpr uint32_t kArrayBytes = 10 * kKiB, kHumongousBytes = 5 * kMiB, kClassBytes = 16 * kKiB;

void keep_last_array(Mutator& mutator) { mutator.allocate(r0, 0, kArrayBytes / 8); }

void keep_last_humongous(Mutator& mutator) { mutator.allocate(r0, 0, kHumongousBytes / 8); }

// The list only grows, so a full collection must come, however well marking keeps up.
void keep_all_arrays(Mutator& mutator) {
  if (!mutator.try_allocate(r1, 1, kArrayBytes / 8)) return;
  mutator.store(r1, 0, r0);
  mutator.move(r0, r1);
}

void load_class(Mutator& mutator) {
  mutator.allocate(r0, 0);
  mutator.define_class(r0, kClassBytes);
}

struct Scenario {
  std::string name;
  void (*allocate)(Mutator&);
  uint64_t least_size;
  std::string counter;
  std::string collection;
  std::vector<std::string> causes;
};

const Scenario kScenarios[] = {
    {"g1-young", keep_last_array, kArrayBytes, "G1 Young Generation", "G1New", {"G1 Evacuation Pause"}},
    {"g1-old", keep_all_arrays, kArrayBytes, "G1 Old Generation", "G1Full", {"G1 Compaction Pause"}},
    {"g1-humongous",
     keep_last_humongous,
     kHumongousBytes,
     "G1 Young Generation",
     "G1New",
     {"G1 Humongous Allocation"}},
    {"g1-metaspace", load_class, 1, "G1 Young Generation", "G1New", {"Metadata GC Threshold"}},
    {"parallel-young",
     keep_last_array,
     kArrayBytes,
     "PS Scavenge",
     "ParallelScavenge",
     {"Allocation Failure"}},
    {"parallel-old",
     keep_all_arrays,
     kArrayBytes,
     "PS MarkSweep",
     "ParallelOld",
     {"Ergonomics", "Allocation Failure"}},
    {"parallel-metaspace", load_class, 1, "PS MarkSweep", "ParallelOld", {"Metadata GC Threshold"}},
};

// These two are the frames that the event must show, with none between. in_frame shows them to a JVM too.
void allocate_once(Mutator& mutator, const Scenario& scenario) {
  mutator.in_frame(__func__, [&] { scenario.allocate(mutator); });
}

void allocate_until_collection(Mutator& mutator, Controller& controller, const Scenario& scenario) {
  const uint64_t before = controller.collector_count(scenario.counter);
  while (controller.collector_count(scenario.counter) == before) allocate_once(mutator, scenario);
}

bool is_full(const Event& collection) {
  return collection.text("name") == "G1Full" || collection.text("name") == "ParallelOld";
}

// The first one of the scenario's kind after the full collection that an attempt begins with.
const Event& forced_collection(const std::vector<Event>& collections, const Scenario& scenario) {
  bool has_begun = false;
  for (const Event& collection : collections) {
    if (has_begun && collection.text("name") == scenario.collection) return collection;
    has_begun = has_begun || is_full(collection);
  }
  fail_test(scenario.counter + " counted a collection, but no " + scenario.collection + " was recorded");
}

// An event names the next id, and a young pause and the cycle that it starts may come before a full
// collection.
const Event& trigger_of(const Event& collection, const std::vector<Event>& triggers) {
  const uint64_t most_ids_between = is_full(collection) ? 2 : 0;
  const uint64_t id = collection.number("gcId");
  const Event* latest = nullptr;
  for (const Event& trigger : triggers) {
    if (trigger.start_ns <= collection.start_ns && (!latest || trigger.start_ns > latest->start_ns))
      latest = &trigger;
  }
  assert_that(latest != nullptr, "no jdk.AllocationRequiringGC came before collection " + std::to_string(id));
  assert_field(*latest, "gcId").at_most(id).at_least(static_cast<int64_t>(id - most_ids_between));
  return *latest;
}

// With an empty eden, the last humongous object may start marking, for which a JVM records no allocation.
void occupy_eden(Mutator& mutator) { mutator.churn((kHumongousBytes + kMiB) / kArrayBytes, kArrayBytes / 8); }

void attempt(Mutator& mutator, Controller& controller, const Scenario& scenario) {
  Recording recording(controller);
  recording.enable("jdk.AllocationRequiringGC").enable("jdk.GarbageCollection").start();
  // What a JVM allocates to start a recording must not be what fills the heap.
  mutator.collect(Collection::kFull);
  if (scenario.allocate == keep_last_humongous) occupy_eden(mutator);
  mutator.in_frame("allocate_until_collection",
                   [&] { allocate_until_collection(mutator, controller, scenario); });
  mutator.drop(r0);
  mutator.drop(r1);
  recording.stop();

  const std::vector<Event> collections = recording.read("jdk.GarbageCollection");
  const Event& collection = forced_collection(collections, scenario);
  std::vector<std::string> causes = scenario.causes;
  // JDK 17 collects before an allocation that would leave too few regions to copy into.
  if (controller.has(HS_TABLE_RECORDING) && scenario.collection == "G1New" &&
      scenario.allocate != load_class) {
    causes.emplace_back("G1 Preventive Collection");
  }
  assert_field(collection, "cause").is_one_of(causes);

  const std::vector<Event> triggers = recording.read("jdk.AllocationRequiringGC");
  const Event& trigger = trigger_of(collection, triggers);
  assert_equal(trigger.thread, thread_name(controller));
  assert_stack(trigger, {"allocate_once", "allocate_until_collection"}, FrameGaps::kForbidden);
  // A collector may report the buffer that it wanted for the object.
  assert_field(trigger, "size").at_least(scenario.least_size);
}

}  // namespace

// In a JVM another thread may be the one that fills the heap, so there are several attempts.
HEAPSTRESS_TEST(mutator, controller) {
  const Scenario* scenario = std::ranges::find(kScenarios, controller.arguments().at(0), &Scenario::name);
  assert_that(scenario != std::end(kScenarios), "there is no such scenario");
  for (int number = 1;; ++number) {
    controller.add("attempts");
    try {
      return attempt(mutator, controller, *scenario);
    } catch (const EventAssertionFailure&) {
      if (number == kAttempts) throw;
    }
  }
}

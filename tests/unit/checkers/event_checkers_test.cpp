// Each test damages a sound stream of G1's events in one way.
#include "checkers/events/event_checkers.hpp"

#include <algorithm>
#include <set>

#include "harness/base/units.hpp"
#include "harness/trace/event_types.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

using Kinds = std::set<std::string>;
constexpr uint64_t kMilli = 1'000'000;
constexpr uint64_t kPauses = 8;

std::shared_ptr<const Stack> stack_of(std::initializer_list<const char*> functions) {
  Stack stack;
  for (const char* function : functions) stack.push_back({.function = function});
  return std::make_shared<const Stack>(stack);
}

// Pauses of 10 ms begin every 100 ms, so a slice of 150 ms holds two.
class SoundRun {
 public:
  SoundRun() {
    note_configuration(500 * kMilli);
    for (uint64_t id = 0; id < kPauses; ++id) add_pause(id);
    note_configuration(9000 * kMilli);
  }

  void add_pause(uint64_t id) {
    const uint64_t start = (1000 + 100 * id) * kMilli;
    const uint64_t end = start + 10 * kMilli;
    const auto stack = stack_of({"g1::allocate", "app::inner", "app::between", "app::outer"});
    events.push_back(
        {"jdk.AllocationRequiringGC", start - 1, 0, "mutator-1", stack, {{"gcId", id}, {"size", 24U}}});
    add("jdk.GCHeapSummary", start, 0, {{"gcId", id}, {"when", "Before GC"}});
    add("jdk.G1MMU", end, 0,
        {{"gcId", id},
         {"timeSlice", 150 * kMilli},
         {"gcTime", (id == 0 ? 10 : 20) * kMilli},
         {"pauseTarget", 75 * kMilli}});
    add("jdk.GCHeapSummary", end, 0, {{"gcId", id}, {"when", "After GC"}});
    add("jdk.GCPhasePause", start, end - start, {{"gcId", id}});
    add("jdk.YoungGarbageCollection", start, end - start, {{"gcId", id}});
    add("jdk.G1GarbageCollection", start, end - start, {{"gcId", id}, {"type", "Normal"}});
    add("jdk.GarbageCollection", start, end - start,
        {{"gcId", id}, {"name", "G1New"}, {"cause", "G1 Evacuation Pause"}});
  }

  void add(const char* type, uint64_t start_ns, uint64_t duration_ns, std::vector<EventField> fields) {
    events.push_back(
        {.type = type, .start_ns = start_ns, .duration_ns = duration_ns, .fields = std::move(fields)});
  }

  std::vector<Event>::iterator find(const std::string& type, uint64_t id, const std::string& when = "") {
    const auto found = std::find_if(events.begin(), events.end(), [&](const Event& event) {
      return event.type == type && event.number("gcId") == id && (when.empty() || event.text("when") == when);
    });
    REQUIRE(found != events.end());
    return found;
  }

  void set(const std::string& type, uint64_t id, const EventField& changed) {
    for (EventField& field : find(type, id)->fields) {
      if (field.name == changed.name) field = changed;
    }
  }

  void remove_type(const std::string& type) {
    std::erase_if(events, [&](const Event& event) { return event.type == type; });
  }

  void remove_collection(uint64_t id) {
    std::erase_if(events,
                  [&](const Event& event) { return event.has("gcId") && event.number("gcId") == id; });
  }

  Kinds as_run() { return check(&facts); }
  Kinds as_recording() { return check(nullptr); }

  std::vector<Event> events;
  RunFacts facts{.mutator_threads = 2,
                 .flags = {"-XX:MaxGCPauseMillis=75", "-XX:GCPauseIntervalMillis=150"},
                 .max_heap_bytes = 64 * kMiB,
                 .max_young_bytes = 4 * kMiB,
                 .expected_trigger = ExpectedTrigger{{"inner", "outer"}, {"G1 Evacuation Pause"}},
                 .allocated_bytes = 36 * kMiB,
                 .allocated_small_bytes = 36 * kMiB,
                 .collections = {.young = kPauses},
                 .collectors = {{"G1 Young Generation", kPauses}}};
  Counts counts;

 private:
  void note_configuration(uint64_t time_ns) { add("jdk.GCConfiguration", time_ns, 0, {}); }

  Kinds check(const RunFacts* known) {
    Kinds kinds;
    const auto checkers = make_event_checkers(known, [&](const Finding& found) { kinds.insert(found.kind); });
    for (const auto& checker : checkers) {
      for (const Event& event : events) checker->on_event(event);
      checker->finish(counts);
    }
    return kinds;
  }
};

TEST_CASE_METHOD(SoundRun, "a sound stream passes, and all of it is checked") {
  CHECK(as_recording().empty());
  CHECK(as_run().empty());
  for (const char* name : {"collection_events_complete", "event_stacks_matched", "mmu_events_recomputed"}) {
    CHECK(counts.at(name) == kPauses);
  }
}

TEST_CASE_METHOD(SoundRun, "the loss of any one event of a collection is found") {
  const uint64_t id = GENERATE(uint64_t{0}, 3, kPauses - 1);
  SECTION("the collection") { events.erase(find("jdk.GarbageCollection", id)); }
  SECTION("its before") { events.erase(find("jdk.GCHeapSummary", id, "Before GC")); }
  SECTION("its MMU event") { events.erase(find("jdk.G1MMU", id)); }
  SECTION("its young collection") { events.erase(find("jdk.YoungGarbageCollection", id)); }
  SECTION("its G1 collection") { events.erase(find("jdk.G1GarbageCollection", id)); }
  SECTION("its after") { events.erase(find("jdk.GCHeapSummary", id, "After GC")); }
  CHECK(as_run() == Kinds{"missing-event"});
  CHECK(as_recording() == Kinds{"missing-event"});
}

TEST_CASE_METHOD(SoundRun, "a collection with no events at all is found") {
  remove_collection(3);
  CHECK(as_run().contains("missing-event"));
  CHECK(as_recording().contains("missing-event"));
}

TEST_CASE_METHOD(SoundRun, "a recording may begin and end within a collection, but a run may not") {
  remove_type("jdk.GCConfiguration");
  events.erase(find("jdk.GCHeapSummary", 0, "Before GC"));
  events.erase(find("jdk.YoungGarbageCollection", 0));
  events.erase(find("jdk.G1MMU", 0));
  events.erase(find("jdk.GarbageCollection", kPauses - 1));
  CHECK(as_recording().empty());
  CHECK(as_run() == Kinds{"missing-event"});
}

TEST_CASE_METHOD(SoundRun, "a recording may lack a whole type, but not half of one") {
  SECTION("whole") {
    remove_type("jdk.GCHeapSummary");
    CHECK(as_recording().empty());
  }
  SECTION("half") {
    for (uint64_t id = 0; id < kPauses; ++id) events.erase(find("jdk.GCHeapSummary", id, "After GC"));
    CHECK(as_recording() == Kinds{"missing-event"});
  }
  CHECK(as_run() == Kinds{"missing-event"});
}

TEST_CASE_METHOD(SoundRun, "only a concurrent collector may leave a collection unfinished") {
  add("jdk.GCHeapSummary", 8000 * kMilli, 0, {{"gcId", kPauses}, {"when", "Before GC"}});
  CHECK(as_run() == Kinds{"missing-event"});
  facts.is_concurrent = true;
  CHECK(as_run().empty());
}

TEST_CASE_METHOD(SoundRun, "a doubled event is found") {
  const auto original = find(
      GENERATE("jdk.GarbageCollection", "jdk.GCHeapSummary", "jdk.G1MMU", "jdk.YoungGarbageCollection"), 3);
  events.insert(original, Event(*original));
  CHECK(as_run().contains("doubled-event"));
  CHECK(as_recording() == Kinds{"doubled-event"});
}

TEST_CASE_METHOD(SoundRun, "a collection that the counters do not know is invented") {
  facts.is_concurrent = GENERATE(false, true);
  add_pause(kPauses);
  CHECK(as_run() == Kinds{"invented-event"});
}

TEST_CASE_METHOD(SoundRun, "each counter is compared") {
  SECTION("by name") { facts.collectors["G1 Young Generation"] += 1; }
  SECTION("mixed pauses") { facts.collections = {.young = kPauses - 1, .mixed = 1}; }
  SECTION("full collections") { facts.collections = {.young = kPauses - 1, .full = 1}; }
  CHECK(as_run().contains("missing-event"));
}

TEST_CASE_METHOD(SoundRun, "events and counters that agree may still be too few for the bytes allocated") {
  SECTION("in the young generation") { facts.allocated_bytes = facts.allocated_small_bytes += 1; }
  SECTION("in the whole heap") { facts.allocated_bytes = (kPauses + 2) * facts.max_heap_bytes + 1; }
  CHECK(as_run() == Kinds{"missing-event"});
}

TEST_CASE_METHOD(SoundRun, "ids must rise, and an after must follow its before") {
  SECTION("ids") {
    for (Event& event : events) {
      if (event.has("gcId")) event.fields[0].value = kPauses - 1 - event.number("gcId");
    }
  }
  SECTION("summaries") { find("jdk.GCHeapSummary", 3, "After GC")->start_ns -= 11 * kMilli; }
  CHECK(as_run() == Kinds{"event-order"});
}

TEST_CASE_METHOD(SoundRun, "a stack without the stressor's frames, in their order, is wrong") {
  const auto stack = GENERATE(stack_of({"app::outer"}), stack_of({"app::outer", "app::inner"}),
                              stack_of({"app::spinner", "app::outer"}));
  for (uint64_t id = 0; id < kPauses; ++id) find("jdk.AllocationRequiringGC", id)->stack = stack;
  CHECK(as_run() == Kinds{"wrong-stack"});
}

TEST_CASE_METHOD(SoundRun, "one trigger without a stack is found") {
  find("jdk.AllocationRequiringGC", 3)->stack = nullptr;
  CHECK(as_run() == Kinds{"missing-stack"});
}

TEST_CASE_METHOD(SoundRun, "one trigger from a thread that is no mutator is found") {
  find("jdk.AllocationRequiringGC", 3)->thread = GENERATE("GC Thread#1", "mutator-2", "mutator-1x");
  CHECK(as_run() == Kinds{"wrong-thread"});
}

TEST_CASE_METHOD(SoundRun, "collections must have the cause that the stressor expects") {
  for (uint64_t id = 0; id < kPauses; ++id) set("jdk.GarbageCollection", id, {"cause", "System.gc()"});
  CHECK(as_run() == Kinds{"wrong-cause"});
}

TEST_CASE_METHOD(SoundRun, "collections that allocations forced need triggers") {
  remove_type("jdk.AllocationRequiringGC");
  CHECK(as_run() == Kinds{"missing-event"});
}

TEST_CASE_METHOD(SoundRun, "an MMU event is held against the flags and the pauses") {
  SECTION("a slice in the wrong unit") { set("jdk.G1MMU", 0, {"timeSlice", 150'000 * kMilli}); }
  SECTION("another target") { set("jdk.G1MMU", 3, {"pauseTarget", 76 * kMilli}); }
  SECTION("only the last pause") { set("jdk.G1MMU", 3, {"gcTime", 10 * kMilli}); }
  SECTION("a window that does not slide") {
    set("jdk.G1MMU", 3, {"gcTime", 40 * kMilli});
    CHECK(as_recording() == Kinds{"wrong-mmu"});
  }
  CHECK(as_run() == Kinds{"wrong-mmu"});
}

TEST_CASE_METHOD(SoundRun, "a young pause needs its MMU event, and that its pause") {
  events.erase(find(GENERATE("jdk.G1MMU", "jdk.GCPhasePause"), 3));
  CHECK(as_run() == Kinds{"missing-event"});
  CHECK(as_recording() == Kinds{"missing-event"});
}

TEST_CASE_METHOD(SoundRun, "a JVM may write the pause of a marking cycle late, or never") {
  constexpr uint64_t kCycleId = 99;
  Event remark_mmu = *find("jdk.G1MMU", 3);
  remark_mmu.fields[0].value = kCycleId;
  remark_mmu.start_ns += 50 * kMilli;
  events.insert(find("jdk.AllocationRequiringGC", 4), remark_mmu);
  set("jdk.G1MMU", 4, {"gcTime", 30 * kMilli});
  if (GENERATE(false, true)) {
    events.insert(
        find("jdk.GarbageCollection", 6) + 1,
        {"jdk.GCPhasePause", remark_mmu.start_ns - 10 * kMilli, 10 * kMilli, "", {}, {{"gcId", kCycleId}}});
  }
  CHECK(as_recording().empty());
  CHECK(as_run().contains("missing-event"));
}

TEST_CASE_METHOD(SoundRun, "JDK 8 stamps each MMU event with the next id, and is checked all the same") {
  for (uint64_t id = kPauses; id-- > 0;) set("jdk.G1MMU", id, {"gcId", id + 1});
  SECTION("sound") {
    CHECK(as_recording().empty());
    CHECK(counts.at("mmu_events_recomputed") >= kPauses - 2);
  }
  SECTION("one is wrong") {
    set("jdk.G1MMU", 4, {"gcTime", 40 * kMilli});
    CHECK(as_recording() == Kinds{"wrong-mmu"});
  }
  SECTION("one is missing") {
    events.erase(find("jdk.G1MMU", 4));
    CHECK(as_recording() == Kinds{"missing-event"});
  }
  CHECK(as_run().contains("missing-event"));
}

TEST_CASE_METHOD(SoundRun, "JDK 9 gives the times of an MMU event in seconds") {
  for (uint64_t id = 0; id < kPauses; ++id) {
    for (const EventField& field :
         {EventField{"timeSlice", 0.15}, {"pauseTarget", 0.075}, {"gcTime", 0.02}}) {
      set("jdk.G1MMU", id, field);
    }
  }
  CHECK(as_recording().empty());
  set("jdk.G1MMU", 4, {"gcTime", 0.04});
  CHECK(as_recording() == Kinds{"wrong-mmu"});
}

TEST_CASE_METHOD(SoundRun, "where the clocks disagree, the pause time may fit either, but must fit one") {
  events.insert(events.begin(), {.type = kClocksDisagreeType,
                                 .fields = {{"byTicks", 1000 * kMilli}, {"byWallClock", 1500 * kMilli}}});
  CHECK(as_recording().empty());
  set("jdk.G1MMU", 3, {"gcTime", 30 * kMilli});
  CHECK(as_recording() == Kinds{"wrong-clock"});
  set("jdk.G1MMU", 3, {"gcTime", 40 * kMilli});
  CHECK(as_recording() == Kinds{"wrong-mmu"});
}

TEST_CASE_METHOD(SoundRun, "only Shenandoah may run two collections under one id") {
  const std::string name = GENERATE("Shenandoah", "Z");
  events.clear();
  for (const uint64_t start : {1000 * kMilli, 2000 * kMilli}) {
    add("jdk.GCHeapSummary", start, 0, {{"gcId", 5U}, {"when", "Before GC"}});
    add("jdk.GarbageCollection", start, kMilli, {{"gcId", 5U}, {"name", name}, {"cause", "Timer"}});
    add("jdk.GCHeapSummary", start + 2 * kMilli, 0, {{"gcId", 5U}, {"when", "After GC"}});
  }
  CHECK(as_recording() == (name == "Z" ? Kinds{"doubled-event"} : Kinds{}));
}

TEST_CASE_METHOD(SoundRun, "an event without a field is malformed") {
  find("jdk.AllocationRequiringGC", 3)->fields.pop_back();
  CHECK(as_run() == Kinds{"malformed-event"});
}

TEST_CASE_METHOD(SoundRun, "dropped events fail a run, and are not blamed on the collector") {
  *find("jdk.GCHeapSummary", 3) = {.type = kEventsDroppedType, .fields = {{"count", 1U}}};
  CHECK(as_run() == Kinds{"dropped-events"});
  CHECK(as_recording() == Kinds{"dropped-events"});
}

// One young pause that copies 100 of 1000 bytes.
struct SoundFigures {
  Kinds check() const {
    Kinds kinds;
    const RunFacts facts;
    const auto checker = make_figure_checker(&facts, [&](const Finding& found) { kinds.insert(found.kind); });
    for (const Event& event : events) checker->on_event(event);
    Counts counts;
    checker->finish(counts);
    CHECK(counts["event_relations_checked"] > 0);
    return kinds;
  }

  Event& find(const std::string& type) { return *std::ranges::find(events, type, &Event::type); }

  static Event event(const char* type, std::vector<EventField> fields) {
    fields.push_back({"gcId", 3U});
    return {.type = type, .start_ns = 100, .duration_ns = 50, .fields = std::move(fields)};
  }

  std::vector<Event> events = {
      event("jdk.AllocationRequiringGC", {}),
      event("jdk.GCHeapSummary", {{"when", "Before GC"}, {"heapUsed", 1500U}}),
      event("jdk.G1HeapRegionTypeChange", {{"index", 7U}, {"from", "Free"}, {"to", "Survivor"}}),
      event("jdk.MetaspaceGCThreshold", {{"oldValue", 10U}, {"newValue", 20U}}),
      event("jdk.EvacuationInformation", {{"bytesCopied", 100U}, {"cSetUsedBefore", 1000U}}),
      event("jdk.TenuringDistribution", {{"size", 60U}}),
      event("jdk.TenuringDistribution", {{"size", 40U}}),
      event("jdk.GCPhaseParallel", {}),
      event("jdk.GarbageCollection", {{"name", "G1New"}, {"cause", "G1 Evacuation Pause"}})};
};

TEST_CASE_METHOD(SoundFigures, "figures must agree within a collection") {
  CHECK(check().empty());
  SECTION("within one event") { find("jdk.EvacuationInformation").fields[0].value = 1001U; }
  SECTION("across events") { find("jdk.GCHeapSummary").fields[1].value = 999U; }
  SECTION("as a sum") { find("jdk.TenuringDistribution").fields[0].value = 61U; }
  SECTION("a phase begins early") { find("jdk.GCPhaseParallel").start_ns = 99; }
  SECTION("a phase ends late") { find("jdk.GCPhaseParallel").duration_ns = 51; }
  CHECK(check() == Kinds{"wrong-figure"});
}

TEST_CASE_METHOD(SoundFigures, "a story of events must have no gap") {
  SECTION("of a region") { events.push_back(find("jdk.G1HeapRegionTypeChange")); }
  SECTION("of the threshold") { events.push_back(find("jdk.MetaspaceGCThreshold")); }
  SECTION("of a failed allocation") { events.erase(events.begin()); }
  CHECK(check() == Kinds{"missing-event"});
}

}  // namespace
}  // namespace heapstress

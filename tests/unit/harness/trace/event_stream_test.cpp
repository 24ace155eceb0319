#include <malloc.h>

#include <mutex>
#include <thread>

#include "checkers/events/event_checkers.hpp"
#include "harness/trace/event_types.hpp"
#include "harness/trace/recording.hpp"
#include "tests/unit/catch.hpp"
#include "tests/unit/harness/trace/scratch_file.hpp"

namespace heapstress {
namespace {

void emit(EventStream& stream, const char* type, std::initializer_list<hs_field> fields) {
  stream.emit({.type = type, .fields = fields.begin(), .field_count = static_cast<uint32_t>(fields.size())});
}

void emit_collection(EventStream& stream, uint64_t id) {
  const hs_field gc_id{"gcId", nullptr, id};
  emit(stream, "jdk.GCHeapSummary", {gc_id, {"when", "Before GC"}});
  emit(stream, "jdk.GCHeapSummary", {gc_id, {"when", "After GC"}});
  emit(stream, "jdk.GarbageCollection", {gc_id, {"name", "G1Full"}, {"cause", "System.gc()"}});
}

TEST_CASE("threads that overrun a small queue wait, and lose neither events nor their order") {
  constexpr uint64_t kThreads = 4, kEventsEach = 1000;
  EventStream stream("", {}, {.capacity_words = 1 << 12, .max_wait_ns = UINT64_MAX / 2});
  std::map<std::string, uint64_t> next_by_thread;
  uint64_t out_of_order = 0;
  stream.subscribe(
      [&](const Event& event) { out_of_order += event.number("n") != next_by_thread[event.thread]++; });
  stream.start();
  std::vector<std::thread> threads(kThreads);
  for (size_t index = 0; index < kThreads; ++index) {
    threads[index] = std::thread([&, index] {
      EventStream::name_thread("emitter-" + std::to_string(index));
      for (uint64_t n = 0; n < kEventsEach; ++n) emit(stream, "test.Tick", {{"n", nullptr, n}});
    });
  }
  for (std::thread& thread : threads) thread.join();
  stream.close();
  CHECK(out_of_order == 0);
  CHECK(next_by_thread.size() == kThreads);
  for (const auto& [thread, count] : next_by_thread) CHECK(count == kEventsEach);
}

TEST_CASE_METHOD(ScratchFile, "while delivery is stuck, every dropped event is counted, in the file too") {
  constexpr uint64_t kEmitted = 1000;
  EventStream stream(path, {}, {.capacity_words = 1 << 10, .max_wait_ns = 1'000'000});
  std::mutex obstacle;
  stream.subscribe([&](const Event&) { const std::lock_guard wait(obstacle); });
  stream.start();
  {
    const std::lock_guard stuck(obstacle);
    for (uint64_t n = 0; n < kEmitted; ++n) emit(stream, "test.Tick", {{"n", nullptr, n}});
  }
  stream.close();

  uint64_t kept = 0, announced = 0;
  for (const Event& event : read_back()) {
    event.type == kEventsDroppedType ? announced += event.number("count") : ++kept;
  }
  CHECK(announced > 0);
  CHECK(announced == stream.dropped_events());
  CHECK(kept + announced == kEmitted);
}

TEST_CASE_METHOD(ScratchFile, "recording and checking take no more memory as a run goes on") {
  constexpr uint64_t kRound = 20'000;
  EventStream stream(path, {});
  size_t findings = 0;
  const RunFacts facts{.collections = {.full = 6 * kRound}};
  const auto checkers = make_event_checkers(&facts, [&](const Finding&) { ++findings; });
  stream.subscribe([&](const Event& event) {
    for (const auto& checker : checkers) checker->on_event(event);
  });
  uint64_t id = 0;
  const auto bytes_in_use_after = [&](uint64_t collections) {
    for (uint64_t left = collections; left > 0; --left) {
      emit_collection(stream, id++);
      if (left % 100 == 1) stream.flush();
    }
    const struct mallinfo2 usage = mallinfo2();
    return usage.uordblks + usage.hblkhd;
  };
  const size_t early_bytes = bytes_in_use_after(kRound);
  // Less than one byte for each further event.
  CHECK(bytes_in_use_after(5 * kRound) < early_bytes + 100'000);
  stream.close();
  Counts counts;
  for (const auto& checker : checkers) checker->finish(counts);
  CHECK(findings == 0);
  CHECK(counts.at("collection_events_complete") == id);
}

TEST_CASE("events that a plugin emits while it starts reach a later subscriber") {
  EventStream stream("", {});
  emit_collection(stream, 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  int received = 0;
  stream.subscribe([&](const Event&) { ++received; });
  stream.start();
  stream.close();
  CHECK(received == 3);
}

TEST_CASE("a recording holds the enabled events from its start to its stop") {
  EventStream stream("", {});
  Recording recording(stream, [&] { stream.flush(); });
  CHECK_THROWS_AS(recording.start(), EventAssertionFailure);
  emit_collection(stream, 0);
  recording.enable("GarbageCollection").start();
  emit_collection(stream, 1);
  recording.stop();
  emit_collection(stream, 2);
  stream.flush();

  CHECK_THROWS_AS(recording.read("GCHeapSummary"), EventAssertionFailure);
  const std::vector<Event> events = recording.read();
  REQUIRE(events.size() == 1);
  const Event& event = events[0];
  assert_field(event, "gcId").equals(1).at_least(1).at_most(1);
  CHECK_THROWS_WITH(assert_field(event, "gcId").equals(2), ContainsSubstring("is 1, but should be 2"));
  CHECK_THROWS_WITH(assert_field(event, "cause").equals("Ergonomics"), ContainsSubstring("System.gc()"));
  CHECK_THROWS_WITH(assert_field(event, "colour").equals(1), ContainsSubstring("is missing"));
  CHECK_THROWS_AS(assert_stack(event, {"main"}), EventAssertionFailure);
}

TEST_CASE("frames match by whole names, in order") {
  const Stack stack{{"app::Loop<int>::run<4>"}, {"app::between"}, {"com.example.Main.main"}};
  CHECK(stack_matches(stack, {"Loop::run", "Main.main"}));
  CHECK(stack_matches(stack, {"run", "between"}, FrameGaps::kForbidden));
  CHECK_FALSE(stack_matches(stack, {"run", "main"}, FrameGaps::kForbidden));
  CHECK_FALSE(stack_matches(stack, {"main", "run"}));
  CHECK_FALSE(stack_matches(stack, {"un"}));
  CHECK_FALSE(stack_matches(stack, {"main", "beyond_the_last"}, FrameGaps::kForbidden));
}

}  // namespace
}  // namespace heapstress

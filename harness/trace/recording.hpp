#pragma once

#include <concepts>
#include <functional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/trace/event_stream.hpp"
#include "harness/trace/frames.hpp"

// Recordings for tests:
//
//   Recording recording(controller);
//   recording.enable("jdk.G1MMU").start();
//   ...
//   for (const Event& event : recording.stop()) assert_field(event, "timeSlice").equals(milliseconds(150));
//
// An assertion that does not hold throws, so there is no result to forget.
namespace heapstress {

struct EventAssertionFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Holds the enabled events between start and stop. For one thread at a time.
class Recording {
 public:
  // Reading a recording that grew beyond this many events fails.
  static constexpr size_t kMaxEvents = 500'000;

  // `flush` brings every event so far to the stream's subscribers. `enable` has a type recorded.
  Recording(EventStream& stream, std::function<void()> flush,
            std::function<void(const std::string&)> enable = {});
  template <typename Controller>
  requires requires(Controller& controller) { controller.flush_events(); }
  explicit Recording(Controller& controller)
      : Recording(
            controller.events(), [&controller] { controller.flush_events(); },
            [&controller](const std::string& type) { controller.enable_event(type); }) {}
  ~Recording();
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  // Before start. The prefix "jdk." may be left out, here and in read. A type that the allocator lacks
  // skips the test.
  Recording& enable(const std::string& type);
  // Forgets the events of an earlier start.
  void start();
  // Returns read().
  std::vector<Event> stop();
  // The events so far, of one enabled type or of all.
  [[nodiscard]] std::vector<Event> read(const std::string& type = {});

 private:
  EventStream& stream_;
  std::function<void()> flush_;
  std::function<void(const std::string&)> enable_;
  std::set<std::string> types_;
  uint64_t subscription_ = 0;  // zero unless it is running
  std::unique_ptr<struct RecordedEvents> recorded_;
};

// Spans of time in events are nanoseconds.
constexpr uint64_t milliseconds(uint64_t count) { return count * 1'000'000; }

// As std::source_location, which clang 14 lacks.
struct SourcePlace {
  const char* file;
  int line;

  static SourcePlace of_caller(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

// Numbers compare as signed, so that a negative count is below zero.
class FieldAssertion {
 public:
  FieldAssertion(const Event& event, const std::string& field, const SourcePlace& where);

  const FieldAssertion& equals(uint64_t expected) const;
  const FieldAssertion& equals(const std::string& expected) const;
  const FieldAssertion& differs_from(uint64_t unexpected) const;
  const FieldAssertion& at_least(int64_t lowest) const;
  const FieldAssertion& at_most(int64_t highest) const;
  const FieldAssertion& is_one_of(const std::vector<std::string>& allowed) const;
  // A fraction would be cut to a whole number without a word.
  const FieldAssertion& equals(std::floating_point auto) const = delete;

 private:
  const FieldAssertion& require(bool holds, const std::string& expectation) const;
  uint64_t number() const;

  std::string subject_;
  decltype(EventField::value) value_;
};

// Fails at once if the event has no such field.
[[nodiscard]] FieldAssertion assert_field(const Event& event, const std::string& field,
                                          const SourcePlace& where = SourcePlace::of_caller());

// Fails unless the event has a stack with these frames, innermost first.
void assert_stack(const Event& event, const std::vector<std::string>& frames,
                  FrameGaps gaps = FrameGaps::kAllowed, const SourcePlace& where = SourcePlace::of_caller());

}  // namespace heapstress

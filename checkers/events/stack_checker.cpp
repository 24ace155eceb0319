// Every jdk.AllocationRequiringGC must come from a mutator and have a stack. A stressor also allocates
// outside the loop that it expects to force collections, and threads race to force one. So its expected
// frames and cause need not hold for every such event, but must for some.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "checkers/events/event_checker.hpp"
#include "checkers/events/event_checkers.hpp"
#include "harness/trace/frames.hpp"

namespace heapstress {
namespace {

std::optional<uint32_t> mutator_index(std::string_view thread) {
  constexpr std::string_view kPrefix = "mutator-";
  if (!thread.starts_with(kPrefix)) return std::nullopt;
  uint32_t index = 0;
  const auto [end, error] = std::from_chars(thread.begin() + kPrefix.size(), thread.end(), index);
  return error == std::errc() && end == thread.end() ? std::optional(index) : std::nullopt;
}

bool is_caused_by_allocation(std::string_view cause) {
  return cause == "Allocation Failure" || cause == "G1 Evacuation Pause";
}

class StackChecker : public EventChecker {
 public:
  using EventChecker::EventChecker;

  void finish(Counts& counts) override {
    counts["event_stacks"] = stacks_;
    if (is_observed() && triggers_ == 0 && forced_collections_ > 0) {
      report("missing-event", fmt::format("allocations forced {} collections, but none was announced as "
                                          "jdk.AllocationRequiringGC",
                                          forced_collections_));
    }
    const ExpectedTrigger* expected = expected_trigger();
    if (expected == nullptr) return;
    counts["event_stacks_matched"] = matched_;
    if (stacks_ > 0 && stacks_with_expected_frames_ == 0) {
      report("wrong-stack",
             fmt::format("none of {} allocations that forced a collection has the frames {}", stacks_,
                         fmt::join(expected->frames, ", ")),
             {last_stack_});
    } else if (matched_ == 0 && !last_wrong_cause_.empty()) {
      report("wrong-cause", fmt::format("the collections forced by {} have the cause '{}', not '{}'",
                                        fmt::join(expected->frames, ", "), last_wrong_cause_,
                                        fmt::join(expected->causes, "' or '")));
    }
  }

 private:
  const ExpectedTrigger* expected_trigger() const {
    return facts_ != nullptr && facts_->expected_trigger ? &*facts_->expected_trigger : nullptr;
  }

  void check(const Event& event) override {
    if (event.is("jdk.AllocationRequiringGC")) add_trigger(event);
    if (event.is("jdk.GarbageCollection") && event.text("name") != "G1Old") add_collection(event);
  }

  void add_trigger(const Event& event) {
    ++triggers_;
    const std::string subject = fmt::format("the jdk.AllocationRequiringGC for GC({}) on thread '{}'",
                                            event.number("gcId"), event.thread);
    if (event.number("size") == 0) report("malformed-event", subject + " has a size of zero");

    const std::optional<uint32_t> index = mutator_index(event.thread);
    const bool is_mutator = index && (facts_ == nullptr || *index < facts_->mutator_threads);
    const bool has_stack = event.stack && !event.stack->empty();
    if (!is_mutator && is_observed()) {
      report("wrong-thread", subject + " does not come from the mutator whose allocation failed",
             {{event.thread, has_stack ? *event.stack : Stack()}});
    }
    // A recording may have been made without stacks, and a JVM's own threads may have no Java frames.
    const bool needs_stack = facts_ != nullptr || stacks_ > 0;
    if (is_mutator && !has_stack && needs_stack) {
      report("missing-stack", subject + " has no stack");
    }
    if (has_stack && (is_mutator || facts_ == nullptr)) add_stack(event);
  }

  void add_stack(const Event& event) {
    ++stacks_;
    const ExpectedTrigger* expected = expected_trigger();
    if (expected == nullptr) return;
    if (stack_matches(*event.stack, expected->frames)) {
      ++stacks_with_expected_frames_;
      awaits_cause_ = true;
    } else if (stacks_with_expected_frames_ == 0) {
      last_stack_ = {event.thread, *event.stack};
    }
  }

  // One failed allocation may force a young collection and then a full one, with another cause.
  void add_collection(const Event& event) {
    const std::string& cause = event.text("cause");
    forced_collections_ += is_caused_by_allocation(cause);
    const ExpectedTrigger* expected = expected_trigger();
    if (expected == nullptr || !awaits_cause_) return;
    if (expected->causes.empty() || std::ranges::count(expected->causes, cause) > 0) {
      ++matched_;
      awaits_cause_ = false;
    } else {
      last_wrong_cause_ = cause;
    }
  }

  uint64_t triggers_ = 0;
  uint64_t forced_collections_ = 0;
  uint64_t stacks_ = 0;
  uint64_t stacks_with_expected_frames_ = 0;
  uint64_t matched_ = 0;
  bool awaits_cause_ = false;
  ThreadStack last_stack_;
  std::string last_wrong_cause_;
};

}  // namespace

std::unique_ptr<Checker> make_event_stack_checker(const RunFacts* facts, FindingSink sink) {
  return std::make_unique<StackChecker>(facts, std::move(sink));
}

}  // namespace heapstress

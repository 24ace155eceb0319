#include "harness/instrumented/scheduled_case.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <tbb/global_control.h>

#include <algorithm>
#include <array>
#include <set>

#include "harness/base/random.hpp"
#include "harness/instrumented/coverage.hpp"
#include "harness/instrumented/loaded_runtime.hpp"
#include "harness/instrumented/schedule_choice.hpp"
#include "harness/model/finding.hpp"
#include "harness/trace/frames.hpp"
#include "harness/trace/symbolizer.hpp"

namespace heapstress {
namespace {

using instrumented::Action;
using instrumented::RaceSort;
using instrumented::Sighting;

const char* noun_of(Action action) {
  constexpr std::array kNouns = {"a read",          "a write",          "an atomic load",
                                 "an atomic store", "an atomic update", "a lock, wait or signal"};
  return kNouns.at(static_cast<size_t>(action));
}

std::string place_of(const Stack& stack) {
  const auto found = std::ranges::find_if(stack, is_allocators_own);
  const Frame& frame = found != stack.end() ? *found : stack.front();
  if (frame.file.empty()) return "in " + frame.function;
  return fmt::format("at {}:{} in {}", std::filesystem::path(frame.file).filename().string(), frame.line,
                     frame.function);
}

class Narrator final : public instrumented::ScheduleObserver {
 public:
  explicit Narrator(const ScheduleOutputs& outputs) : outputs_(outputs) {}

  void on_hold(const instrumented::HoldReport& hold) override {
    const ThreadStack held = stack_of(hold.held);
    std::string text = fmt::format("{} was held before {} {}", held.thread, noun_of(hold.held.action),
                                   place_of(held.frames));
    if (hold.delayed_store != 0) {
      text = fmt::format("{} was held after {} {}, which had overtaken its store {}", held.thread,
                         noun_of(hold.held.action), place_of(held.frames),
                         place_of(*symbolizer_.symbolize({&hold.delayed_store, 1})));
    }
    report("hold", fmt::format("Hold {}: {}.", hold.number, text), {held});
    outputs_.reporter.update_counts(
        {{"schedule.last_hold", hold.number}, {"schedule.last_hold_site", hold.site}});
  }

  void on_partner(uint64_t hold_number, const Sighting& partner) override {
    const ThreadStack stack = stack_of(partner);
    report("hold",
           fmt::format("During hold {}, {} came to the same memory with {} {}.", hold_number, stack.thread,
                       noun_of(partner.action), place_of(stack.frames)),
           {stack});
  }

  void on_hold_end(uint64_t hold_number, const Sighting& interrupted) override {
    const ThreadStack stack = stack_of(interrupted);
    report("hold",
           fmt::format("Hold {} ended, and {} was stopped before {} {}.", hold_number, stack.thread,
                       noun_of(interrupted.action), place_of(stack.frames)),
           {stack});
  }

  void on_data_race(const Sighting& held, const Sighting& partner, RaceSort sort) override {
    constexpr std::array kHeadlines = {
        "Two threads accessed one word at once, and not both atomically.",
        "Two threads changed one word at once, with no lock in common and no atomic access.",
        "A thread wrote a word under no lock, while another was using it under one."};
    const bool is_defect = sort != RaceSort::kPerhapsIntended;
    constexpr uint32_t kMostOfAKind = 3;
    uint32_t& reported = is_defect ? data_races_ : racy_accesses_;
    if (reported == kMostOfAKind) return;
    const ThreadStack first = stack_of(held);
    const ThreadStack second = stack_of(partner);
    const std::string first_place = place_of(first.frames);
    const std::string second_place = place_of(second.frames);
    if (!places_reported_
             .insert(fmt::format("{} {} {}", is_defect, std::min(first_place, second_place),
                                 std::max(first_place, second_place)))
             .second)
      return;
    ++reported;
    report(is_defect ? "data-race" : "racy-access",
           fmt::format("{}\n{} was held before {} {},\nwhile {} made {} {}.",
                       kHeadlines.at(static_cast<size_t>(sort)), first.thread, noun_of(held.action),
                       first_place, second.thread, noun_of(partner.action), second_place),
           {first, second});
  }

  [[gnu::noinline]] void on_blocked_thread(const char* awaited) override {
    std::array<uint64_t, kMaxStackDepth> addresses{};
    const std::span captured(addresses.data(), capture_stack(__builtin_return_address(0), addresses));
    Stack frames = *symbolizer_.symbolize(captured);
    const auto is_of_runtime = [](const Frame& frame) {
      return frame.file.find("instrumented/runtime/") != std::string::npos;
    };
    frames.erase(frames.begin(), std::ranges::find_if_not(frames, is_of_runtime));
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    waits_ += fmt::format("\n{} waits for {}{}.", name.data(), awaited,
                          frames.empty() ? "" : " " + place_of(frames));
    blocked_.push_back({name.data(), std::move(frames)});
  }

  void on_deadlock() override {
    std::stable_partition(blocked_.begin(), blocked_.end(),
                          [](const ThreadStack& stack) { return stack.thread.starts_with("mutator-"); });
    report_counts();
    report("deadlock", "Every thread waits for another." + waits_, blocked_);
    outputs_.end_process();
  }

  void on_schedule_abandoned(const char* reason) override {
    outputs_.reporter.identify(kAbandonedPart, reason);
    report("unscheduled",
           fmt::format(
               "The schedule was given up, because {}. The threads ran on freely, with random delays, so "
               "a replay of this case is not exact.",
               reason),
           {});
  }

  void report_counts() {
    const instrumented::ScheduleStatistics totals = find_runtime()->statistics();
    outputs_.reporter.update_counts({{"schedule.steps", totals.steps},
                                     {"schedule.switches", totals.switches},
                                     {"schedule.holds", totals.holds},
                                     {"schedule.holds_with_partner", totals.holds_with_partner},
                                     {"schedule.delayed_stores", totals.delayed_stores}});
  }

 private:
  ThreadStack stack_of(const Sighting& sighting) {
    return {sighting.thread.data(),
            *symbolizer_.symbolize({sighting.return_addresses.data(), sighting.depth})};
  }

  void report(const char* kind, std::string message, std::vector<ThreadStack> stacks) {
    Finding finding = make_finding(kind, std::move(message));
    finding.stacks = std::move(stacks);
    finding.kind == "data-race" ? outputs_.on_data_race(finding) : outputs_.reporter.add_finding(finding);
  }

  const ScheduleOutputs outputs_;
  Symbolizer symbolizer_;
  uint32_t data_races_ = 0, racy_accesses_ = 0;
  std::set<std::string> places_reported_;
  std::string waits_;
  std::vector<ThreadStack> blocked_;
};

// The harness's inline paths are not instrumented. A mutator that stays in them could never lose its turn,
// and no time would pass, so it yields or naps now and then.
CaseSpec with_switch_points(CaseSpec spec) {
  constexpr uint64_t kOperationsForEachDelay = 1000;
  if (!spec.modes.calls_only && !spec.modes.deterministic && spec.modes.delay_one_in == 0)
    spec.modes.delay_one_in = kOperationsForEachDelay;
  return spec;
}

}  // namespace

bool can_schedule() { return find_runtime() != nullptr; }

void run_scheduled(const CaseSpec& spec, const ScheduleOutputs& outputs,
                   const std::function<void(const CaseSpec&)>& body) {
  // Never destroyed, like all else that the threads of a failed run may still use. TBB's threads would come
  // and go by the real clock.
  [[maybe_unused]] static const auto* const kNoWorkers =
      new tbb::global_control(tbb::global_control::max_allowed_parallelism, 1);
  static auto* const kNarrator = new Narrator(outputs);
  const ScheduleChoice choice = schedule_of(spec);
  find_runtime()->begin_schedule({.seed = derive_seed(derive_seed(spec.seed, UINT32_MAX - 8), choice.variant),
                                  .only_site = static_cast<uint32_t>(choice.only_site),
                                  .first_hold = choice.first_hold,
                                  .last_hold = choice.last_hold},
                                 *kNarrator);
  outputs.reporter.identify(kInstrumentedPart, "threads on a seeded schedule");
  static const CaseSpec kAdapted = with_switch_points(spec);
  body(kAdapted);
  kNarrator->report_counts();
  save_reached_edges(outputs.case_folder, outputs.reporter);
}

}  // namespace heapstress

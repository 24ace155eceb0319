// Shrinks the calls that led to a fault.
//
// 1. Ever longer tails of the trace are replayed until one fails. Short ones are also tried in a loop, since
// a
//    block may be aligned or fresh by luck.
// 2. Chunks of steps go, then the lines of the program to be; entries become malloc and free, sizes become
//    alike, and threads merge. No edit may make the program longer, so loops stay whole.
//
// Growth is looked for by running the script in a loop. Each trial does the same amount of work, however
// short the script, and that amount falls as the leak gets denser.
#include "harness/malloc/worker/call_shrinker.hpp"

#include <algorithm>
#include <ctime>
#include <set>

#include "harness/base/clock.hpp"
#include "harness/base/units.hpp"
#include "harness/replay/list_reducer.hpp"

namespace heapstress::malloc_worker {
namespace {

constexpr size_t kLuckRounds = 32;
constexpr double kLeastWork = 2e3;  // in calls
constexpr double kMostWork = 2e6;

double own_cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

double work_of_loop(const Steps& steps) {
  double work = 0;
  for (const step& step : steps) {
    const double kib = static_cast<double>(requested_bytes(&step.call)) / kKiB;
    work += step.action == START_THREAD ? 200
            : !allocates(step)          ? 1
                                        : 1 + (step.dense ? kib : std::min(kib / 4, 32.0));
    if (step.action == LOOP) work = 1;
  }
  return work;
}

class ReplayJudge final : public ListJudge<step> {
 public:
  ReplayJudge(const Symptom& sought, HostSpec host, const pool_limits& pool, ShrinkingBudget& budget)
      : sought_(sought), host_(std::move(host)), budget_(budget) {
    host_.workload = "script";
    host_.extension.clear();
    host_.takes_stacks = false;
    // The library is known to fail, so a stall that is no hang only costs a check of the finished program.
    host_.stall_seconds = sought.ending == HostEnding::kStalled ? 0.2 : 1;
    host_.forked_stall_seconds = 0.05;
    host_.resident_limit_bytes = std::min(host_.resident_limit_bytes, kGiB);
    host_.settings.foreign_entry = sought.foreign_entry;
    host_.settings.rounds = 1;
    host_.settings.growth_fault = !sought.is_growth()           ? FAULT_COUNT
                                  : sought.fault == FAULT_COUNT ? LEAK
                                                                : sought.fault;
    rules_ = {.is_looped = sought.is_growth(),
              .is_balanced = sought.is_growth() && sought.fault != FOOTPRINT,
              .pool = pool};
  }

  size_t width() const override { return 1; }
  bool is_out_of_time() const override { return budget_.is_spent(); }
  void note_progress(const Steps&) override {}
  std::optional<Failure> first_failure(std::span<const Steps> candidates) override {
    return !candidates.empty() && fails(candidates.front()) ? std::optional(Failure{}) : std::nullopt;
  }

  const ScriptRules& rules() const { return rules_; }
  std::optional<FailingScript>& latest() { return latest_; }

  void find_failing_start(const Steps& trace) {
    if (sought_.is_growth()) return find_growing_start(trace);
    const size_t holds = std::min<size_t>(std::ranges::count_if(trace, is_held), 3);
    for (size_t count = 1; !latest_ && !is_out_of_time(); count *= 6) {
      const Steps tail = tail_with_causes(trace, count);
      for (size_t skipped = 0; skipped < std::max<size_t>(holds, 1) && !latest_; ++skipped) {
        try_with_rounds(with_one_hold(tail, skipped), 1);
      }
      if (!latest_ && tail.size() < 2000 && holds == 0) try_with_rounds(tail, kLuckRounds);
      if (count >= trace.size()) return;
    }
  }

  // Both keep the change only if the script still fails.
  void try_with_rounds(const Steps& steps, size_t rounds) {
    const size_t earlier_rounds = std::exchange(host_.settings.rounds, rounds);
    rules_.is_looped = rounds > 1;
    if (fails(tidied(steps, rules_))) return;
    host_.settings.rounds = earlier_rounds;
    rules_.is_looped = earlier_rounds > 1;
  }

  void try_without_usable_size() {
    const uint64_t earlier = host_.settings.left_out;
    host_.settings.left_out |= uint64_t{1} << USABLE_SIZE;
    if (host_.settings.left_out != earlier && !fails(Steps(latest_->steps)))
      host_.settings.left_out = earlier;
  }

  // A short run may have come to show a cache that fills. A long one shows the growth beyond doubt.
  void magnify_growth() {
    const shared_state& state = *latest_->state;
    const double wanted_bytes = state.grew_in_address_space ? 16.0 * kGiB : 32.0 * kMiB;
    const double factor = state.grown_bytes == 0 ? 2 : wanted_bytes / static_cast<double>(state.grown_bytes);
    const Steps steps = latest_->steps;
    work_ = std::min(static_cast<double>(latest_->settings.rounds) * work_of_loop(steps) * factor,
                     std::max(work_, kMostWork / 2));
    if (!fails(steps)) latest_.reset();
  }

 private:
  void find_growing_start(const Steps& trace) {
    const auto first_period = std::ranges::find(trace, LOOP, &step::action);
    Steps steps(trace.begin(), first_period);
    if (first_period == trace.end()) {
      steps = tail_with_causes(trace, 4000);
    } else {
      steps.insert(steps.end(),
                   std::ranges::find(trace.rbegin(), trace.rend(), LOOP, &step::action).base() - 1,
                   trace.end());
    }
    steps = tidied(steps, rules_);
    for (double work = 8 * kLeastWork; work <= kMostWork && !latest_ && !is_out_of_time(); work *= 5) {
      work_ = work;
      fails(steps);
    }
  }

  bool is_sought(const Symptom& seen) const {
    if (sought_.is_growth()) return seen.is_growth();
    if (sought_.foreign_entry != MALLOC) return seen.fault != ERRNO_UNSET;
    if (sought_.is_corruption() && seen.is_corruption()) return true;
    if (sought_.ending == HostEnding::kFinished)
      return seen.identity == sought_.identity && seen.fault == sought_.fault;
    return seen.ending == sought_.ending && seen.signal == sought_.signal &&
           seen.finding.kind == sought_.finding.kind;
  }

  void adjust_work(const Outcome& outcome) {
    const shared_state& state = *outcome.state;
    const double wanted_bytes = state.grew_in_address_space ? 2.0 * kGiB : 0.75 * kMiB;
    if (outcome.ending == HostEnding::kOverMemory) work_ /= 8;
    if (state.grown_bytes != 0) work_ *= std::min(1.0, wanted_bytes / static_cast<double>(state.grown_bytes));
    work_ = std::max(work_, kLeastWork);
  }

  bool fails(const Steps& steps) {
    if (steps.empty()) return false;
    if (sought_.is_growth())
      host_.settings.rounds = 4 * std::max<size_t>(2, static_cast<size_t>(work_ / work_of_loop(steps) / 4));
    host_.script = renumbered(steps);
    const Outcome outcome = run_host(host_, budget_.on_progress);
    budget_.on_progress(*outcome.state, 0);
    budget_.seconds -= outcome.seconds + own_cpu_seconds() - cpu_seconds_;
    for (const step& step : steps)
      budget_.seconds -= step.action == SLEEP ? static_cast<double>(step.call.size) / 4e6 : 0;
    cpu_seconds_ = own_cpu_seconds();
    for (Symptom& seen : symptoms_of(outcome, host_)) {
      if (!is_sought(seen)) continue;
      latest_ = {steps, rules_, host_.settings, std::move(seen), outcome.state};
      adjust_work(outcome);
      return true;
    }
    return false;
  }

  const Symptom& sought_;
  HostSpec host_;
  ShrinkingBudget& budget_;
  ScriptRules rules_;
  double work_ = kLeastWork;
  double cpu_seconds_ = own_cpu_seconds();
  std::optional<FailingScript> latest_;
};

class CallReducer : ListReducer<step> {
 public:
  explicit CallReducer(ReplayJudge& judge)
      : ListReducer(judge.latest()->steps, judge), rules_(judge.rules()) {}

  void run() {
    for (size_t before = SIZE_MAX; script_.size() < before;) {
      before = script_.size();
      remove_threads();
      try_on_range(0, script_.size(), through_plain_entry);
      for_shrinking_chunks(script_.size() / kMostChunks + 1, [&](size_t length) {
        try_each(chunk_count(length), [&](size_t chunk) { return without(chunk * length, length); });
      });
      if (script_.size() < before / 2) continue;
      make_sizes_alike();
      if (count_lines(script_) > kShortProgram) continue;
      merge_threads();
      edit_lines();
    }
  }

 private:
  static constexpr size_t kMostChunks = 24;
  static constexpr size_t kShortProgram = 300;
  static constexpr size_t kHarmlessLines = 12;

  std::optional<Steps> acceptable(const Steps& edited) const {
    Steps steps = tidied(edited, rules_);
    const bool is_longer =
        steps.size() < 50000 && count_lines(steps) > std::max(count_lines(script_), kHarmlessLines);
    return is_longer || steps.size() > script_.size() ? std::nullopt : std::optional(std::move(steps));
  }

  std::optional<Steps> without(size_t first, size_t length) const {
    if (first >= script_.size()) return std::nullopt;
    Steps steps = script_;
    const auto end = steps.begin() + std::min(first + length, steps.size());
    steps.erase(
        std::remove_if(steps.begin() + first, end, [](const step& step) { return step.action != LOOP; }),
        end);
    return acceptable(steps);
  }

  void try_on_range(size_t first, size_t end, const std::function<step(step)>& edit) {
    if (end > script_.size()) return;
    Steps steps = script_;
    std::transform(steps.begin() + first, steps.begin() + end, steps.begin() + first, edit);
    if (steps != script_) try_each(1, [&](size_t) { return acceptable(steps); });
  }

  void make_sizes_alike() {
    const auto last = std::find_if(script_.rbegin(), script_.rend(), allocates);
    if (last == script_.rend() || count_lines(script_) <= kHarmlessLines) return;
    const step model = *last;
    try_on_range(0, script_.size(), [&](step step) {
      if (allocates(step)) step.call = model.call, step.dense = model.dense;
      return step;
    });
    if (rules_.pool.is_pool) return;  // whose limits the sizes must keep to
    try_on_range(0, script_.size(), [](step step) {
      if (allocates(step) && step.call.size % 16 != 0) step.call.size += 16 - step.call.size % 16;
      return step;
    });
  }

  std::vector<uint32_t> other_threads() const {
    std::set<uint32_t> threads;
    for (const step& step : script_) threads.insert(step.thread);
    return {threads.upper_bound(0), threads.end()};
  }

  // Their lives overlap, so chunks of steps would tear them apart.
  void remove_threads() {
    for (size_t group = other_threads().size(); group > 1 && group * kMostChunks > other_threads().size();) {
      const std::vector<uint32_t> threads = other_threads();
      group = (std::min(group, threads.size()) + 1) / 2;
      try_each(threads.size() > 1 ? (threads.size() + group - 1) / group : 0, [&](size_t index) {
        const uint32_t first = threads[index * group];
        const uint32_t last = threads[std::min((index + 1) * group, threads.size()) - 1];
        Steps steps = script_;
        std::erase_if(steps, [&](const step& step) { return step.thread >= first && step.thread <= last; });
        return acceptable(steps);
      });
    }
  }

  void merge_threads() {
    for (const uint32_t thread : other_threads()) {
      try_on_range(0, script_.size(), [&](step step) {
        if (step.thread == thread) step.thread = 0;
        return step;
      });
    }
  }

  void edit_lines() {
    const std::vector<Run> runs = fold_into_runs(renumbered(script_));
    for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
      const size_t size = script_.size();
      try_each(1, [&](size_t) { return without(run->first, run->end() - run->first); });
      if (script_.size() == size && run->repeats > 1) {
        const size_t half = run->repeats / 2 * run->length;
        try_each(2, [&](size_t later) { return without(later != 0 ? run->end() - half : run->first, half); });
      }
      if (script_.size() != size) continue;
      try_on_range(run->first, run->end(), through_plain_entry);
      try_on_range(run->first, run->end(), [](step step) {
        step.hold_offset = 0;
        step.call.guarded = false;
        if (step.action == CAP) step.call.size = 0;
        return step;
      });
    }
  }

  const ScriptRules& rules_;
};

}  // namespace

bool ShrinkingBudget::is_spent() const { return seconds <= 0 || now_ns() >= deadline_ns; }

std::optional<FailingScript> shrink_trace(const Steps& trace, const Symptom& symptom, const HostSpec& host,
                                          const pool_limits& pool, ShrinkingBudget& budget) {
  ReplayJudge judge(symptom, host, pool, budget);
  judge.find_failing_start(trace);
  if (!judge.latest()) return std::nullopt;
  judge.try_without_usable_size();
  CallReducer(judge).run();
  if (symptom.is_growth()) judge.magnify_growth();
  return std::move(judge.latest());
}

}  // namespace heapstress::malloc_worker

#include "harness/malloc/worker/call_script.hpp"

#include <algorithm>
#include <numeric>
#include <queue>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

bool operator==(const call& first, const call& second) {
  const auto arguments = [](const call& each) {
    return std::tie(each.entry, each.size, each.alignment, each.count, each.handler, each.has_block,
                    each.guarded, each.required);
  };
  return arguments(first) == arguments(second);
}

bool operator==(const step& first, const step& second) {
  const auto fields = [](const step& each) {
    return std::tie(each.action, each.thread, each.block, each.dense, each.hold_offset, each.call);
  };
  return fields(first) == fields(second);
}

namespace heapstress::malloc_worker {
namespace {

bool frees(const step& step) {
  return step.action == CALL && step.call.entry >= FREE && step.call.entry != USABLE_SIZE &&
         step.call.has_block;
}

bool ends_thread(const step& step) { return step.action == JOIN_THREAD || step.action == HELD_EXIT; }

bool changes_thread(const step& step) {
  return step.action == START_THREAD || step.action == DESTRUCTOR_ROUND || ends_thread(step);
}

// The same kind of free, with the arguments that the block's origin calls for.
call fitting_free(call free, const call& origin, bool is_pool) {
  const bool is_unsized = (free.entry == FREE_SIZED && origin.entry > REALLOCARRAY) ||
                          (free.entry == FREE_ALIGNED_SIZED && origin.entry != ALIGNED_ALLOC) ||
                          (is_operator(free.entry) && !is_operator(origin.entry));
  if (is_unsized) free.entry = FREE;
  if (is_pool) free.entry = origin.entry == ALIGNED_ALLOC ? FREE_ALIGNED_SIZED : FREE_SIZED;
  free.size = takes(free.entry, 's') ? requested_bytes(&origin) : 0;
  free.alignment = takes(free.entry, 'a') ? origin.alignment : 0;
  return free;
}

// Goes through the steps once, knowing at each which blocks and threads there are.
class Tidier {
 public:
  Tidier(const Steps& steps, const ScriptRules& rules) : steps_(steps), rules_(rules) {
    const auto after_last = [&](enum action action) {
      return static_cast<size_t>(steps.rend() -
                                 std::ranges::find(steps.rbegin(), steps.rend(), action, &step::action));
    };
    loop_start_ = rules.is_looped ? std::max(after_last(LOOP), after_last(CREATE_KEY)) : SIZE_MAX;
    last_fork_ = after_last(FORK) - 1;
    for (size_t index = loop_start_; index < steps.size(); ++index) {
      const step& step = steps[index];
      if (frees(step)) freed_in_loop_.insert(step.block);
      if (step.action == START_THREAD) started_in_loop_.insert(step.thread);
      if (ends_thread(step) && started_in_loop_.contains(step.thread)) lives_in_loop_.insert(step.thread);
    }
  }

  Steps run() {
    for (size_t index = 0; index < steps_.size(); ++index) {
      if (index == loop_start_) {
        resume();
        blocks_.clear();
        kept_.push_back({.action = LOOP});
      }
      step step = steps_[index];
      const bool in_loop = index >= loop_start_;
      if (in_loop || step.thread == 0 || held_thread_ != 0 || has_forked_) step.hold_offset = 0;
      if (step.action == HELD_EXIT && step.hold_offset == 0) step.action = JOIN_THREAD;
      if (in_loop && changes_thread(step) && !lives_in_loop_.contains(step.thread)) continue;
      if (in_loop && rules_.is_balanced && allocates(step) && !freed_in_loop_.contains(step.block)) continue;
      if (step.action == FORK && (in_loop || index != last_fork_)) continue;
      if (!admit(step)) continue;
      kept_.push_back(step);
      if (step.hold_offset != 0) held_thread_ = step.thread;
    }
    resume();
    const bool ends_in_reset = kept_.empty() || kept_.back().action == RESET;
    if (rules_.is_looped && rules_.pool.frees_only_by_reset && !ends_in_reset)
      kept_.push_back({.action = RESET});
    kept_.insert(kept_.begin(), implied_starts_.begin(), implied_starts_.end());
    return std::move(kept_);
  }

 private:
  void resume() {
    if (held_thread_ != 0) kept_.push_back({.thread = held_thread_, .action = RESUME});
    held_thread_ = 0;
  }

  bool start(uint32_t thread) {
    if (thread == 0 || is_alive_.contains(thread)) return false;
    const bool has_room = alive_count_ + 1 < ACTOR_COUNT;
    alive_count_ += has_room;
    return is_alive_[thread] = has_room;
  }

  // A thread whose start is missing has been there from the beginning.
  bool can_act(uint32_t thread) {
    if (thread == 0) return true;
    if (!has_forked_ && implied_starts_.size() < 16 && start(thread)) {
      implied_starts_.push_back({.thread = thread, .action = START_THREAD});
    }
    return is_alive_[thread] && thread != held_thread_;
  }

  bool admit_call(step& step) {
    call& call = step.call;
    if (call.entry >= ENTRY_COUNT || (call.has_block && !blocks_.contains(step.block)) ||
        !can_act(step.thread))
      return false;
    if (frees(step)) {
      call = fitting_free(call, blocks_.extract(step.block).mapped(), rules_.pool.is_pool);
    } else if (call.entry < FREE && (!call.has_block || requested_bytes(&call) >> 40 == 0)) {
      blocks_[step.block] = call;
    } else if (!call.has_block) {
      step.block = 0;
    }
    return true;
  }

  bool admit(step& step) {
    switch (step.action) {
      case CALL:
        return admit_call(step);
      case START_THREAD:
        return start(step.thread);
      case DESTRUCTOR_ROUND:
        return has_key_ && step.thread != 0 && can_act(step.thread) && ++destructor_rounds_[step.thread] <= 4;
      case JOIN_THREAD:
      case HELD_EXIT:
        if (!is_alive_.contains(step.thread) || !can_act(step.thread)) return false;
        is_alive_[step.thread] = false;
        --alive_count_;
        return true;
      case RESUME:
        if (step.thread == held_thread_) resume();
        return false;
      case CREATE_KEY:
        return !std::exchange(has_key_, true);
      case FORK:
        for (auto& thread : is_alive_) thread.second = false;
        held_thread_ = 0;
        return has_forked_ = true;
      case RESET:
        blocks_.clear();
        return held_thread_ == 0;
      default:
        return step.action < LOOP;
    }
  }

  const Steps& steps_;
  const ScriptRules& rules_;
  size_t loop_start_;
  size_t last_fork_;
  std::unordered_set<uint32_t> freed_in_loop_, started_in_loop_, lives_in_loop_;

  std::unordered_map<uint32_t, call> blocks_;  // the live ones, with the call that each came from
  std::unordered_map<uint32_t, bool> is_alive_;
  std::unordered_map<uint32_t, int> destructor_rounds_;
  size_t alive_count_ = 0;
  uint32_t held_thread_ = 0;
  bool has_key_ = false;
  bool has_forked_ = false;
  Steps implied_starts_, kept_;
};

class Numbering {
 public:
  uint32_t of(uint32_t original) {
    if (original == 0) return 0;
    const auto [place, is_new] = numbers_.try_emplace(original, spare_.empty() ? highest_ + 1 : spare_.top());
    if (is_new && spare_.empty()) ++highest_;
    if (is_new && !spare_.empty()) spare_.pop();
    return place->second;
  }
  void give_back(uint32_t number) { spare_.push(number); }

 private:
  std::unordered_map<uint32_t, uint32_t> numbers_;
  std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> spare_;
  uint32_t highest_ = 0;
};

size_t count_repeats(std::span<const step> steps, size_t length) {
  const auto continues = [&](size_t index) {
    const size_t place = index % length;
    step expected = steps[index - length];
    expected.block += steps[place + length].block - steps[place].block;
    return steps[index] == expected;
  };
  size_t index = length;
  while (index < steps.size() && continues(index)) ++index;
  return index / length;
}

}  // namespace

bool allocates(const step& step) {
  return step.action == CALL && step.call.entry < FREE && !step.call.has_block;
}
bool is_held(const step& step) { return step.hold_offset != 0; }

Steps tidied(const Steps& steps, const ScriptRules& rules) { return Tidier(steps, rules).run(); }

Steps renumbered(Steps steps) {
  Numbering blocks;
  Numbering threads;
  // A block that the loop leaves live must be found again in the next round, so its number is its own.
  std::unordered_set<uint32_t> freed;
  for (const step& step : steps) {
    if (frees(step)) freed.insert(step.block);
  }
  const bool is_looped = std::ranges::count(steps, LOOP, &step::action) != 0;
  for (const step& step : steps) {
    if (is_looped && allocates(step) && !freed.contains(step.block)) blocks.of(step.block);
  }
  for (step& step : steps) {
    step.block = blocks.of(step.block);
    step.thread = threads.of(step.thread);
    if (frees(step) && !is_held(step)) blocks.give_back(step.block);
    if (step.action == JOIN_THREAD) threads.give_back(step.thread);
  }
  return steps;
}

Steps tail_with_causes(const Steps& steps, size_t count) {
  const size_t first = steps.size() - std::min(count, steps.size());
  std::unordered_set<uint32_t> blocks;
  std::unordered_set<uint32_t> threads;
  std::unordered_set<int> settings;
  Steps kept;
  for (size_t index = steps.size(); index-- > 0;) {
    const step& step = steps[index];
    const bool is_setting =
        step.action == CREATE_KEY || step.action == CAP || step.action == LIFT_CAP || step.action == FORK;
    const bool is_cause = (step.action == CALL && blocks.contains(step.block)) ||
                          (changes_thread(step) && threads.contains(step.thread)) ||
                          (is_setting && settings.insert(step.action).second);
    if (index < first && !is_cause) continue;
    if (step.block != 0) blocks.insert(step.block);
    threads.insert(step.thread);
    kept.push_back(step);
  }
  std::ranges::reverse(kept);
  return kept;
}

Steps with_one_hold(Steps steps, size_t skipped) {
  size_t later_holds = 0;
  for (size_t index = steps.size(); index-- > 0;) {
    if (is_held(steps[index]) && later_holds++ != skipped) steps[index].hold_offset = 0;
  }
  return steps;
}

Steps with_drain_after_cap(Steps steps) {
  constexpr int kBlocksOfEachSize = 3000;
  const auto last = std::find_if(steps.rbegin(), steps.rend(), allocates);
  const size_t own_size =
      last == steps.rend() ? 64 : std::clamp<size_t>(requested_bytes(&last->call), 1, 1 << 20);
  Steps drain;
  uint32_t block = UINT32_MAX;
  for (const size_t size : {size_t{1} << 16, size_t{4096}, size_t{256}, own_size, size_t{16}}) {
    for (int count = 0; count < kBlocksOfEachSize; ++count) {
      drain.push_back({.call = {.size = size, .count = 1, .entry = MALLOC}, .block = block--});
    }
  }
  steps.insert(std::ranges::find(steps.rbegin(), steps.rend(), CAP, &step::action).base(), drain.begin(),
               drain.end());
  return steps;
}

step through_plain_entry(step step) {
  call& call = step.call;
  if (step.action != CALL || call.entry == USABLE_SIZE) return step;
  if (call.entry >= FREE) {
    if (!is_operator(call.entry)) call.entry = FREE;
  } else if (call.handler == NO_HANDLER) {
    call.size = requested_bytes(&call);
    call.count = 1;
    call.alignment = 0;
    call.entry = call.has_block ? REALLOC : MALLOC;
  }
  return step;
}

std::vector<Run> fold_into_runs(std::span<const step> steps) {
  constexpr size_t kLongestBody = 12;
  std::vector<Run> runs;
  for (size_t first = 0; first < steps.size(); first = runs.back().end()) {
    Run best{first};
    const auto saved_lines = [](const Run& run) {
      return static_cast<long>(run.end() - run.first - run.lines());
    };
    for (size_t length = 1; length <= kLongestBody && first + 2 * length <= steps.size(); ++length) {
      const Run run{first, length, count_repeats(steps.subspan(first), length)};
      if (saved_lines(run) > saved_lines(best)) best = run;
    }
    runs.push_back(best);
  }
  return runs;
}

size_t count_lines(const Steps& steps) {
  const std::vector<Run> runs = fold_into_runs(renumbered(steps));
  return std::transform_reduce(runs.begin(), runs.end(), size_t{0}, std::plus(), std::mem_fn(&Run::lines));
}

}  // namespace heapstress::malloc_worker

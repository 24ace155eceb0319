// Delta debugging on a list of operations. Any part of a script is valid, so every edit is worth a trial.
//
// 1. Collections and cycles that allocation caused become operations, and cycles are held in place of being
//    stepped. Then removing garbage neither removes them nor changes their timing.
// 2. All objects go but the latest few and their holders; then whole threads and whole kinds of operation.
// 3. Chunks of objects and of operations go, from half the script down to single ones, and again for as
//    long as that helps.
// 4. In a short script, threads merge, objects stay in registers in place of the path that led to them,
//    and numbers shrink. Each gain leads back to step 3.

#include <set>

#include "harness/replay/list_reducer.hpp"
#include "harness/replay/script_edits.hpp"

namespace heapstress {
namespace {

class Reducer : ListReducer<Operation> {
 public:
  using ListReducer::ListReducer;

  Script run() {
    try_each(1, [&](size_t) { return with_explicit_collections(script_); });
    hold_cycles();
    keep_latest_objects();
    for (size_t before = SIZE_MAX; script_.size() < before;) {
      before = script_.size();
      remove_groups([](const Operation& operation) { return operation.thread; });
      remove_groups([](const Operation& operation) { return static_cast<uint32_t>(operation.code); });
      remove_chunks();
      if (script_.size() + before / 8 < before) continue;
      try_each(1, [&](size_t) { return with_explicit_collections(script_); });
      hold_cycles();
      try_each(kMaxMergedThreads, [&](size_t thread) { return with_thread_merged(script_, thread); });
      take_short_cuts();
      if (script_.size() == before) shrink_numbers();
    }
    try_each(1, [&](size_t) { return with_compact_names(script_); });
    return script_;
  }

 private:
  static constexpr size_t kMaxMergedThreads = 64;
  static constexpr size_t kShortScript = 400;

  void hold_cycles() {
    constexpr uint32_t kMostPhases = 6;
    try_each(kMostPhases, [&](size_t index) { return with_held_cycles(script_, kMostPhases - 1 - index); });
  }

  // The victim of a fault is seldom old. The smallest slices come first, as their trials cost the least.
  void keep_latest_objects() {
    for (size_t tail = kShortScript; tail < script_.size(); tail *= 3) {
      if (try_each(1, [&](size_t) { return without_objects(script_, 0, script_.size() - tail); })) return;
    }
  }

  void remove_groups(const std::function<uint32_t(const Operation&)>& group_of) {
    std::set<uint32_t> present;
    for (const Operation& operation : script_) present.insert(group_of(operation));
    const std::vector<uint32_t> groups(present.begin(), present.end());
    try_each(groups.size(), [&](size_t index) {
      Script candidate = script_;
      std::erase_if(candidate,
                    [&](const Operation& operation) { return group_of(operation) == groups[index]; });
      return candidate;
    });
  }

  void remove_chunks() {
    for_shrinking_chunks(1, [&](size_t length) {
      try_each(1, [&](size_t) { return without_idle_operations(script_); });
      try_each(1, [&](size_t) { return without_unused_fetches(script_); });
      if (length > 1) {
        try_each(chunk_count(length),
                 [&](size_t chunk) { return without_objects(script_, chunk * length, length); });
      }
      try_each(chunk_count(length),
               [&](size_t chunk) { return without_range(script_, chunk * length, length); });
    });
  }

  void take_short_cuts() {
    if (script_.size() > kShortScript) return;
    const Script longer = script_;
    for (const ShortCut kind : {ShortCut::kBypassFetch, ShortCut::kRemoveObject}) {
      try_each(script_.size(), [&](size_t place) { return with_short_cut(script_, place, kind); });
    }
    if (script_ != longer) remove_chunks();
  }

  void shrink_numbers() {
    if (script_.size() > kShortScript) return;
    for (bool changed = true; changed;) {
      const std::vector<Script> edits = with_smaller_numbers(script_);
      const Script original = script_;
      changed = try_each(edits.size(),
                         [&](size_t index) { return with_same_change(script_, original, edits[index]); });
    }
  }
};

}  // namespace

Script reduce_script(Script failing, ScriptJudge& judge) { return Reducer(std::move(failing), judge).run(); }

}  // namespace heapstress

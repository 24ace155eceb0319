#pragma once

#include <span>

#include "harness/malloc/worker/host_process.hpp"

bool operator==(const call& first, const call& second);
bool operator==(const step& first, const step& second);

// Edits of recorded steps. While a script is shrunk, its threads and blocks keep the numbers of the trace.
namespace heapstress::malloc_worker {

struct ScriptRules {
  bool is_looped = false;    // the steps after LOOP run more than once
  bool is_balanced = false;  // the loop must free all that it allocates
  pool_limits pool{};
};

bool allocates(const step& step);  // into an empty block
bool is_held(const step& step);

// Makes any list valid: it drops the steps whose block or thread is not there, and adds those that are
// implied.
Steps tidied(const Steps& steps, const ScriptRules& rules);

// With the lowest numbers that are free, as the host and a reproducer need them. Block zero is null.
Steps renumbered(Steps steps);

// The last `count` steps, and those earlier ones that made their blocks, threads and limits.
Steps tail_with_causes(const Steps& steps, size_t count);

// Only one hold stays: the last but `skipped`.
Steps with_one_hold(Steps steps, size_t skipped);

// Uses up whatever room the last cap leaves, with blocks of the sizes that the script asks for and others.
Steps with_drain_after_cap(Steps steps);

// Through malloc, realloc and free, as far as that is the same request.
step through_plain_entry(step step);

// `length` steps that come `repeats` times, each on a block whose number changes by its own stride.
struct Run {
  size_t first;
  size_t length = 1;
  size_t repeats = 1;

  size_t end() const { return first + length * repeats; }
  size_t lines() const { return repeats > 1 && length > 1 ? length + 2 : length; }
};

std::vector<Run> fold_into_runs(std::span<const step> renumbered_steps);
size_t count_lines(const Steps& steps);

}  // namespace heapstress::malloc_worker

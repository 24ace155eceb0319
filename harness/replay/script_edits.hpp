#pragma once

#include <optional>

#include "harness/model/operation.hpp"

// Edits that may make a script simpler. Each returns nothing where it does not apply.
namespace heapstress {

Script with_explicit_collections(const Script& script);
// Holds each cycle at that phase until it is finished, so that no step is needed to get the timing right.
Script with_held_cycles(const Script& script, uint32_t phase);
Script without_idle_operations(const Script& script);
std::optional<Script> without_range(const Script& script, size_t first, size_t length);

// Gives the thread's operations to thread 0, on registers and numbers that thread 0 does not use.
std::optional<Script> with_thread_merged(const Script& script, uint32_t thread);

enum class ShortCut {
  kBypassFetch,   // the object that the operation at `place` fetches stays in a register from its birth
  kRemoveObject,  // the object that it makes goes, with every operation on it
};
std::optional<Script> with_short_cut(const Script& script, size_t place, ShortCut kind);

// Each has one number smaller, or all uses of one number.
std::vector<Script> with_smaller_numbers(const Script& script);
// Changes in `script` the arguments in which `edited` differs from `original`, where that makes them smaller.
std::optional<Script> with_same_change(const Script& script, const Script& original, const Script& edited);

// Numbers threads and registers from 0, in the order of their first use.
Script with_compact_names(const Script& script);

}  // namespace heapstress

#pragma once

#include <array>
#include <optional>

#include "harness/model/operation.hpp"

namespace heapstress {

// Which object each operation of a script works on, as far as that follows from the script alone. An object
// is named by the place of the operation that made it, plus one. This only guides edits, which are all tried.
struct OperationFlow {
  static constexpr uint32_t kNullObject = 0, kUnknownObject = UINT32_MAX;

  std::array<uint32_t, 5> inputs{};  // the object in each register argument, before the operation
  int result_argument = -1;          // the argument that names the register it writes
  uint32_t result = kNullObject;
  bool reads_result_register = false;  // an exchange does
  bool is_idle = false;                // it changes nothing

  bool reads_argument(int index) const { return index != result_argument || reads_result_register; }
};

std::vector<OperationFlow> trace_flow(const Script& script);

bool makes_object(OpCode code);

// Edits that may make a script simpler. Each returns nothing where it does not apply.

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

// Removing a range of operations changes what later loads yield, and so all that follows. These edits follow
// the objects instead, and leave what happens to the remaining ones as it was.

// Makes no object in that range of places, except those through which an object outside it is held or
// reached. Operations that then do nothing go too.
Script without_objects(const Script& script, size_t first, size_t length);

// Leaves out each load or move whose result no later operation reads.
Script without_unused_fetches(const Script& script);

}  // namespace heapstress

#include "harness/replay/script_edits.hpp"

#include <heapstress/plugin.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <set>

namespace heapstress {
namespace {

// Calls visit(index, value) for each argument of that kind.
template <typename SomeOperation, typename Visitor>
void for_each_argument(SomeOperation& operation, char kind, Visitor&& visit) {
  const std::string_view kinds = argument_kinds(operation.code);
  for (size_t index = 0; index < kinds.size(); ++index) {
    const bool is_null = kind == 'r' && operation.arguments[index] == kNullRegister;
    if (kinds[index] == kind && !is_null) visit(static_cast<int>(index), operation.arguments[index]);
  }
}

uint32_t first_unused_register(const Script& script) {
  uint32_t unused = 0;
  for (const Operation& operation : script) {
    for_each_argument(operation, 'r', [&](int, uint32_t reg) { unused = std::max(unused, reg + 1); });
  }
  return unused;
}

// Leaves out the marked operations. Later reads of a register that one of them filled become reads of null.
Script without_marked(const Script& script, const std::vector<OperationFlow>& flows,
                      const std::vector<bool>& marked) {
  Script kept;
  std::set<std::pair<uint32_t, uint32_t>> emptied;
  for (size_t place = 0; place < script.size(); ++place) {
    Operation operation = script[place];
    const OperationFlow& flow = flows[place];
    for_each_argument(operation, 'r', [&](int index, uint32_t& reg) {
      if (index != flow.result_argument && emptied.contains({operation.thread, reg})) reg = kNullRegister;
    });
    if (flow.result_argument >= 0) {
      const std::pair<uint32_t, uint32_t> result(operation.thread, operation.arguments[flow.result_argument]);
      if (marked[place]) emptied.insert(result);
      if (!marked[place]) emptied.erase(result);
    }
    if (!marked[place]) kept.push_back(operation);
  }
  return kept;
}

// From `first` on, reads of `old_register` go to `new_register`, until it is written. Returns that place.
size_t redirect_reads(Script& script, const std::vector<OperationFlow>& flows, size_t first, uint32_t thread,
                      uint32_t old_register, uint32_t new_register) {
  for (size_t place = first; place < script.size(); ++place) {
    Operation& operation = script[place];
    const OperationFlow& flow = flows[place];
    if (operation.thread != thread) continue;
    const bool overwrites =
        flow.result_argument >= 0 && operation.arguments[flow.result_argument] == old_register;
    for_each_argument(operation, 'r', [&](int index, uint32_t& reg) {
      if (reg == old_register && flow.reads_argument(index)) reg = new_register;
    });
    if (overwrites) return place;
  }
  return script.size();
}

std::optional<Script> bypass_fetch(Script script, const std::vector<OperationFlow>& flows, size_t place) {
  const OperationFlow& flow = flows[place];
  const uint32_t spare = first_unused_register(script);
  if (flow.result_argument < 0 || flow.reads_result_register || flow.result == OperationFlow::kNullObject ||
      flow.result > place || spare >= kNullRegister ||
      script[flow.result - 1].thread != script[place].thread) {
    return std::nullopt;
  }
  const size_t birth = flow.result - 1;
  const uint16_t thread = script[place].thread;
  const size_t end = redirect_reads(script, flows, place + 1, thread, script[place].arguments[0], spare);
  redirect_reads(script, flows, birth + 1, thread, script[birth].arguments[0], spare);
  script[birth].arguments[0] = spare;
  // The drop takes the fetch's place in the count, and goes later if the failure does not need it.
  script.insert(script.begin() + std::min(end + 1, script.size()), {OpCode::kDrop, {spare}, thread});
  script.erase(script.begin() + place);
  return script;
}

std::optional<Script> remove_object(const Script& script, const std::vector<OperationFlow>& flows,
                                    size_t place) {
  if (!makes_object(script[place].code)) return std::nullopt;
  std::vector<bool> marked(script.size());
  for (size_t other = place; other < script.size(); ++other) {
    marked[other] = flows[other].result == place + 1;
    for_each_argument(script[other], 'r', [&](int index, uint32_t) {
      if (flows[other].inputs[index] == place + 1 && flows[other].reads_argument(index)) marked[other] = true;
    });
  }
  return without_marked(script, flows, marked);
}

// The argument that numbers one of a thread's own roots, references or blobs, or -1.
int own_number_argument(OpCode code) {
  using enum OpCode;
  if (code == kGetRoot) return 2;
  if (code == kSetRoot || code == kGetWeak || code == kGetEphemeron || code == kGetPinned ||
      code == kGetBlobRoot)
    return 1;
  const bool is_first = code == kSetWeak || code == kSetEphemeron || code == kPin || code == kAllocateBlob ||
                        code == kFreeBlob || code == kSetBlobRoot;
  return is_first ? 0 : -1;
}

// Two slices of a script, both guided by its flow.
//
// without_objects goes from objects to their holders: an object is needed if it is made outside the range, or
// if a needed one was ever stored in it or fetched through it. Every other allocation becomes a drop, which
// leaves the operations on that object idle, and those then go.
//
// without_unused_fetches is the liveness analysis of a compiler, run backwards over each thread's registers.

bool is_known_object(uint32_t object) {
  return object != OperationFlow::kNullObject && object != OperationFlow::kUnknownObject;
}

// For each object, those that it needs. The first object that an operation reads is its holder.
std::vector<std::vector<uint32_t>> holders_of_objects(const Script& script) {
  std::vector<std::vector<uint32_t>> holders(script.size() + 1);
  const auto flows = trace_flow(script);
  for (size_t place = 0; place < script.size(); ++place) {
    const OperationFlow& flow = flows[place];
    uint32_t holder = OperationFlow::kNullObject;
    for (int index = 0; index < static_cast<int>(flow.inputs.size()); ++index) {
      const uint32_t object = flow.inputs[index];
      if (!is_known_object(object) || !flow.reads_argument(index)) continue;
      if (holder == OperationFlow::kNullObject) {
        holder = object;
      } else {
        holders[object].push_back(holder);
        if (script[place].code == OpCode::kCopySlots) holders[holder].push_back(object);
      }
    }
    if (is_known_object(holder) && is_known_object(flow.result)) holders[flow.result].push_back(holder);
  }
  return holders;
}

// A weak read or a read of a pin may change what the collector does, so they are not among these.
bool only_fetches(OpCode code) {
  using enum OpCode;
  return code == kLoad || code == kMove || code == kGetRoot || code == kAcquire || code == kGetBlobRoot;
}

}  // namespace

Script with_explicit_collections(const Script& script) {
  Script edited;
  size_t cause = 0;  // the place of the last operation that is neither a note nor made from one
  for (const Operation& operation : script) {
    if (operation.code != OpCode::kCollected || edited.empty()) {
      cause = edited.size();
      edited.push_back(operation);
      continue;
    }
    const Operation request{OpCode::kCollect, operation.arguments, operation.thread};
    if (operation.arguments[0] == HS_COLLECT_CYCLE) {
      // The pause that started the cycle becomes the request for it.
      const size_t pause = edited[cause].code == OpCode::kCollect || cause == 0 ? cause : cause - 1;
      if (edited[pause].code == OpCode::kCollect && edited[pause].arguments[0] != HS_COLLECT_FULL) {
        edited[pause] = request;
        continue;
      }
    }
    edited.insert(edited.begin() + cause++, request);
  }
  return edited;
}

Script with_held_cycles(const Script& script, uint32_t phase) {
  Script edited;
  for (const Operation& operation : script) {
    if (operation.code == OpCode::kCollect && operation.arguments[0] == HS_COLLECT_CYCLE) {
      edited.push_back({OpCode::kRunTo, {phase}});
    } else if (operation.code != OpCode::kStep) {
      edited.push_back(operation);
    }
  }
  return edited;
}

Script without_idle_operations(const Script& script) {
  const auto flows = trace_flow(script);
  Script edited;
  for (size_t place = 0; place < script.size(); ++place) {
    if (!flows[place].is_idle) edited.push_back(script[place]);
  }
  return edited;
}

std::optional<Script> without_range(const Script& script, size_t first, size_t length) {
  if (first >= script.size()) return std::nullopt;
  Script edited = script;
  edited.erase(edited.begin() + first, edited.begin() + std::min(first + length, script.size()));
  return edited;
}

std::optional<Script> with_thread_merged(const Script& script, uint32_t thread) {
  Script edited = script;
  uint32_t first_register = 0;
  uint32_t first_number = 0;
  for (const Operation& operation : script) {
    if (operation.thread != 0) continue;
    for_each_argument(operation, 'r',
                      [&](int, uint32_t reg) { first_register = std::max(first_register, reg + 1); });
    if (const int index = own_number_argument(operation.code); index >= 0) {
      first_number = std::max(first_number, operation.arguments[index] + 1);
    }
  }
  bool fits = thread != 0;
  for (Operation& operation : edited) {
    if (operation.code == OpCode::kAcquire && operation.arguments[1] == thread) operation.arguments[1] = 0;
    if (operation.thread != thread) continue;
    operation.thread = 0;
    for_each_argument(operation, 'r', [&](int, uint32_t& reg) {
      reg += first_register;
      fits = fits && reg < kNullRegister;
    });
    if (const int index = own_number_argument(operation.code); index >= 0)
      operation.arguments[index] += first_number;
  }
  return fits ? std::optional(edited) : std::nullopt;
}

std::optional<Script> with_short_cut(const Script& script, size_t place, ShortCut kind) {
  if (place >= script.size()) return std::nullopt;
  const auto flows = trace_flow(script);
  return kind == ShortCut::kBypassFetch ? bypass_fetch(script, flows, place)
                                        : remove_object(script, flows, place);
}

// The boldest edits come last, as they are tried first.
std::vector<Script> with_smaller_numbers(const Script& script) {
  std::vector<Script> edits;
  std::set<uint32_t> numbers;
  for (size_t place = 0; place < script.size(); ++place) {
    for_each_argument(script[place], 'n', [&](int index, uint32_t number) {
      numbers.insert(number);
      for (const uint32_t smaller : std::set<uint32_t, std::greater<>>{number / 4, 2, 1, 0}) {
        if (smaller < number) edits.emplace_back(script)[place].arguments[index] = smaller;
      }
    });
  }
  for (const uint32_t number : numbers) {
    for (const uint32_t smaller : {1U, 0U}) {
      for (Operation& operation : edits.emplace_back(script)) {
        for_each_argument(operation, 'n', [&](int, uint32_t& value) {
          value = value == number ? std::min(value, smaller) : value;
        });
      }
    }
  }
  return edits;
}

std::optional<Script> with_same_change(const Script& script, const Script& original, const Script& edited) {
  if (script.size() != original.size()) return std::nullopt;
  Script changed = script;
  for (size_t place = 0; place < script.size(); ++place) {
    for_each_argument(changed[place], 'n', [&](int index, uint32_t& number) {
      if (edited[place].arguments[index] != original[place].arguments[index]) {
        number = std::min(number, edited[place].arguments[index]);
      }
    });
  }
  return changed;
}

Script with_compact_names(const Script& script) {
  Script edited = script;
  // Thread 0 keeps its number, as only it may hold a cycle.
  std::map<uint32_t, uint32_t> threads = {{0, 0}};
  std::map<uint32_t, std::map<uint32_t, uint32_t>> registers;
  for (Operation& operation : edited) {
    operation.thread = threads.emplace(operation.thread, threads.size()).first->second;
    if (operation.code == OpCode::kAcquire) {
      operation.arguments[1] = threads.emplace(operation.arguments[1], threads.size()).first->second;
    }
    auto& names = registers[operation.thread];
    for_each_argument(operation, 'r',
                      [&](int, uint32_t& reg) { reg = names.emplace(reg, names.size()).first->second; });
  }
  return edited;
}

Script without_objects(const Script& script, size_t first, size_t length) {
  const auto holders = holders_of_objects(script);
  std::vector<bool> is_needed(holders.size());
  std::vector<uint32_t> pending;
  for (size_t place = 0; place < script.size(); ++place) {
    if (place < first || place - first >= length) pending.push_back(place + 1);
  }
  while (!pending.empty()) {
    const uint32_t object = pending.back();
    pending.pop_back();
    if (is_needed[object]) continue;
    is_needed[object] = true;
    pending.insert(pending.end(), holders[object].begin(), holders[object].end());
  }

  Script edited = script;
  for (size_t place = 0; place < script.size(); ++place) {
    Operation& operation = edited[place];
    if (makes_object(operation.code) && !is_needed[place + 1]) {
      operation = {OpCode::kDrop, {operation.arguments[0]}, operation.thread};
    }
  }
  return without_idle_operations(edited);
}

// Backwards, with the registers of each thread that are still to be read. A drop takes the fetch's place,
// since the register's former object must still be let go.
Script without_unused_fetches(const Script& script) {
  const auto flows = trace_flow(script);
  Script edited = script;
  std::map<uint16_t, std::bitset<kNullRegister + 1>> will_be_read;
  for (size_t place = script.size(); place-- > 0;) {
    Operation& operation = edited[place];
    const OperationFlow& flow = flows[place];
    auto& registers = will_be_read[operation.thread];
    if (only_fetches(operation.code) && !registers[operation.arguments[0]]) {
      operation = {OpCode::kDrop, {operation.arguments[0]}, operation.thread};
    }
    if (flow.result_argument >= 0) registers.reset(operation.arguments[flow.result_argument]);
    const std::string_view kinds = argument_kinds(operation.code);
    for (int index = 0; index < static_cast<int>(kinds.size()); ++index) {
      if (kinds[index] == 'r' && flow.reads_argument(index)) registers.set(operation.arguments[index]);
    }
  }
  return without_idle_operations(edited);
}

}  // namespace heapstress

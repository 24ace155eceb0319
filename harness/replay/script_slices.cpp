// Two slices of a script, both guided by its flow.
//
// without_objects goes from objects to their holders: an object is needed if it is made outside the range, or
// if a needed one was ever stored in it or fetched through it. Every other allocation becomes a drop, which
// leaves the operations on that object idle, and those then go.
//
// without_unused_fetches is the liveness analysis of a compiler, run backwards over each thread's registers.

#include "harness/replay/script_slices.hpp"

#include <algorithm>
#include <bitset>
#include <map>

#include "harness/replay/script_edits.hpp"
#include "harness/replay/script_flow.hpp"

namespace heapstress {
namespace {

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

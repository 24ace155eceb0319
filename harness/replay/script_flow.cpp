// Plays a script on a model of the heap, to learn which object each operation works on.
//
// The model has registers, slots, and everything that is set under a number (roots, weak references, pins,
// blobs). It has no collector, so a weak reference keeps its target for ever, and what the finalizer queue
// yields is unknown. An unknown object stays unknown through loads, and a store into one is never idle.
//
// It follows the Mutator's rules for misuse, so it can tell which operations do nothing. A mistake here costs
// only a trial, since the shrinker runs every edit before it keeps it.

#include <map>
#include <tuple>
#include <utility>

#include "harness/replay/script_edits.hpp"

namespace heapstress {
namespace {

constexpr uint32_t kNoObject = OperationFlow::kNullObject;
constexpr uint32_t kAnyObject = OperationFlow::kUnknownObject;

class FlowTracer {
 public:
  explicit FlowTracer(uint32_t threads) : threads_(threads) {}

  OperationFlow step(const Operation& operation) {
    OperationFlow flow;
    const std::string_view kinds = argument_kinds(operation.code);
    for (size_t index = 0; index < kinds.size(); ++index) {
      if (kinds[index] == 'r')
        flow.inputs[index] = registers_[{operation.thread, operation.arguments[index]}];
    }
    objects_.push_back({0, operation.thread, operation.code});
    apply(operation, flow);
    if (flow.result_argument >= 0 && operation.arguments[flow.result_argument] != kNullRegister) {
      uint32_t& reg = registers_[{operation.thread, operation.arguments[flow.result_argument]}];
      if (!flow.reads_result_register && reg == kNoObject && flow.result == kNoObject) flow.is_idle = true;
      reg = flow.result;
    }
    return flow;
  }

 private:
  struct Object {
    uint32_t slot_count;
    uint16_t owner;
    OpCode made_by;
    std::map<uint32_t, uint32_t> slots;  // those that were written
  };

  Object* find(uint32_t object) {
    return object == kNoObject || object == kAnyObject ? nullptr : &objects_[object - 1];
  }

  uint32_t read(uint32_t holder, uint32_t slot) {
    Object* object = find(holder);
    if (object == nullptr) return holder;
    const auto value = object->slots.find(slot);
    return value == object->slots.end() ? kNoObject : value->second;
  }

  // False if the Mutator would ignore the write.
  bool write(const Operation& operation, uint32_t holder, uint32_t slot, uint32_t value) {
    Object* object = find(holder);
    if (object == nullptr) return holder == kAnyObject;
    const bool is_exchange =
        operation.code == OpCode::kExchange || operation.code == OpCode::kCompareExchange;
    const bool may_write = object->made_by == OpCode::kAllocateContended ? is_exchange
                           : object->made_by == OpCode::kAllocateShared  ? slot % threads_ == operation.thread
                                                                         : object->owner == operation.thread;
    if (!may_write || slot >= object->slot_count) return false;
    object->slots[slot] = value;
    return true;
  }

  void copy(const Operation& operation, OperationFlow& flow) {
    const auto& [from, from_slot, to, to_slot, count] = operation.arguments;
    const Object* source = find(flow.inputs[0]);
    const Object* target = find(flow.inputs[2]);
    flow.is_idle = flow.inputs[0] == kNoObject || flow.inputs[2] == kNoObject;
    if (source == nullptr || target == nullptr) return;
    flow.is_idle =
        uint64_t{from_slot} + count > source->slot_count || uint64_t{to_slot} + count > target->slot_count;
    if (flow.is_idle) return;
    std::vector<uint32_t> values(count);
    for (uint32_t offset = 0; offset < count; ++offset)
      values[offset] = read(flow.inputs[0], from_slot + offset);
    for (uint32_t offset = 0; offset < count; ++offset) {
      if (values[offset] != read(flow.inputs[2], to_slot + offset))
        write(operation, flow.inputs[2], to_slot + offset, values[offset]);
    }
  }

  // Roots, weak references and the like: what was last set under that name.
  uint32_t& named(OpCode setter, uint32_t thread, uint32_t first, uint32_t second = 0) {
    return named_[{setter, thread, first, second}];
  }

  void apply(const Operation& operation, OperationFlow& flow) {
    using enum OpCode;
    const auto& [a, b, c, d, e] = operation.arguments;
    const auto& in = flow.inputs;
    const uint32_t thread = operation.thread;
    const auto yield = [&](uint32_t object, int argument = 0) {
      flow.result_argument = argument;
      flow.result = object;
    };
    const auto name = [&](uint32_t& place, uint32_t object) {
      flow.is_idle = std::exchange(place, object) == kNoObject && object == kNoObject;
    };
    switch (operation.code) {
      case kAllocate:
      case kTryAllocate:
      case kAllocateContended:
      case kAllocateShared:
      case kAllocateBare:
      case kAllocateOfKind:
        objects_.back().slot_count = b;
        return yield(objects_.size());
      case kAllocateString:
      case kMakeImmediate:
      case kMakeOutside:
        return yield(objects_.size());
      case kTryClone:
      case kClone:
        if (find(in[1]) == nullptr) return yield(in[1]);
        objects_.back() = {find(in[1])->slot_count, operation.thread, kClone, find(in[1])->slots};
        return yield(objects_.size());
      case kMove:
        return yield(in[1]);
      case kDrop:
        return yield(kNoObject);
      case kLoad:
        return yield(read(in[1], c));
      case kStore:
        flow.is_idle =
            (in[2] == kNoObject && read(in[0], b) == kNoObject) || !write(operation, in[0], b, in[2]);
        return;
      case kExchange:
      case kCompareExchange: {
        const int value_argument = operation.code == kExchange ? 2 : 3;
        const uint32_t old = read(in[0], b);
        const bool swaps = operation.code == kExchange || old == in[2];
        flow.reads_result_register = true;
        flow.is_idle = !write(operation, in[0], b, swaps ? in[value_argument] : old);
        return yield(flow.is_idle ? in[value_argument] : old, value_argument);
      }
      case kCopySlots:
        return copy(operation, flow);
      case kRead:
      case kWrite:
      case kHash:
      case kAddFinalizer:
      case kDefineClass:
        flow.is_idle = in[0] == kNoObject;
        return;
      case kSetRoot:
      case kSetBlobRoot:
        return name(named(operation.code, thread, a, b), in[2]);
      case kSetWeak:
      case kPin:
        return name(named(operation.code, thread, a), in[1]);
      case kSetEphemeron:
        return name(named(kSetEphemeron, thread, a), in[1] == kNoObject ? kNoObject : in[2]);
      case kPublish:
        return name(named(kPublish, thread, 0), in[0]);
      case kGetRoot:
        return yield(named(kSetRoot, thread, b, c));
      case kGetBlobRoot:
        return yield(named(kSetBlobRoot, thread, b, c));
      case kGetWeak:
        return yield(named(kSetWeak, thread, b));
      case kGetEphemeron:
        return yield(named(kSetEphemeron, thread, b));
      case kGetPinned:
        return yield(named(kPin, thread, b));
      case kAcquire:
        return yield(named(kPublish, b, 0));
      case kRunFinalizers:
      case kRunSomeFinalizers:
        flow.reads_result_register = true;
        return yield(kAnyObject);
      default:
        flow.is_idle = operation.code == kCollected;
    }
  }

  const uint32_t threads_;
  std::vector<Object> objects_;  // one for each operation, so that a place names its object
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> registers_;
  std::map<std::tuple<OpCode, uint32_t, uint32_t, uint32_t>, uint32_t> named_;
};

}  // namespace

bool makes_object(OpCode code) { return is_allocation(code) && code != OpCode::kChurn; }

std::vector<OperationFlow> trace_flow(const Script& script) {
  FlowTracer tracer(thread_count(script));
  std::vector<OperationFlow> flows;
  flows.reserve(script.size());
  for (const Operation& operation : script) flows.push_back(tracer.step(operation));
  return flows;
}

}  // namespace heapstress

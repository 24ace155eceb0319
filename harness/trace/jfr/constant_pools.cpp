#include "harness/trace/jfr/constant_pools.hpp"

#include "harness/trace/frames.hpp"

namespace heapstress::jfr {

uint64_t ConstantPools::add_entry(ClassId pool, const Encoder& value) {
  NewEntries& entries = new_entries_[pool];
  ++entries.count;
  entries.bytes.varint(++last_key_);
  entries.bytes.append(value);
  return last_key_;
}

template <typename Encode>
uint64_t ConstantPools::intern(ClassId pool, const std::string& identity, const Encode& encode) {
  if (identity.empty()) return 0;
  uint64_t& key = keys_[pool][identity];
  if (key == 0) {
    Encoder value;
    encode(value);
    key = add_entry(pool, value);
  }
  return key;
}

uint64_t ConstantPools::string_key(ClassId pool, const std::string& text) {
  return intern(pool, text, [&](Encoder& value) { value.string(text); });
}

uint64_t ConstantPools::thread_key(const std::string& name) {
  return intern(kThreadId, name, [&](Encoder& value) {
    // Events know a thread by name alone. Tools tell threads apart by id, so the id follows from the name.
    const uint64_t id = std::hash<std::string>()(name) % 1'000'000'000 + 1;
    for (int os_then_java = 0; os_then_java < 2; ++os_then_java) {
      value.string(name);
      value.varint(id);
    }
  });
}

uint64_t ConstantPools::class_key(const std::string& name) {
  return intern(kClassId, name, [&](Encoder& value) {
    value.varint(0);  // classLoader
    value.varint(string_key(kSymbolId, name));
    value.varint(0);  // modifiers
  });
}

uint64_t ConstantPools::class_loader_key(const std::string& name) {
  return intern(kClassLoaderId, name, [&](Encoder& value) {
    value.varint(class_key(name));
    value.varint(string_key(kSymbolId, name));
  });
}

uint64_t ConstantPools::method_key(const Frame& frame) {
  return intern(kMethodId, frame.function + '\n' + frame.file, [&](Encoder& value) {
    // The JDK cannot print a method without a class, a name or a Java descriptor.
    const auto [scope, name] = split_function_name(frame.function);
    value.varint(class_key(std::string(scope.empty() ? "(global)" : scope)));
    value.varint(string_key(kSymbolId, std::string(name.empty() ? "?" : name)));
    value.varint(string_key(kSymbolId, "()V"));
    value.varint(0);  // modifiers
    value.byte(0);    // hidden
    value.varint(string_key(kSymbolId, frame.function));
    value.varint(string_key(kSymbolId, frame.file));
  });
}

uint64_t ConstantPools::stack_key(const std::shared_ptr<const Stack>& stack) {
  if (!stack) return 0;
  uint64_t& key = stack_keys_[stack];
  if (key != 0) return key;

  Encoder value;
  value.byte(stack->size() >= kMaxStackDepth);
  value.varint(stack->size());
  for (const Frame& frame : *stack) {
    value.varint(method_key(frame));
    value.varint(static_cast<uint32_t>(frame.line > 0 ? frame.line : -1));
    value.varint(0);  // bytecodeIndex
    value.varint(string_key(kFrameTypeId, frame.inlined ? "Inlined" : "Native"));
  }
  key = add_entry(kStackTraceId, value);
  return key;
}

void ConstantPools::move_new_entries_to(Encoder& checkpoint) {
  checkpoint.varint(new_entries_.size());
  for (const auto& [pool, entries] : new_entries_) {
    checkpoint.varint(pool);
    checkpoint.varint(entries.count);
    checkpoint.append(entries.bytes);
  }
  new_entries_.clear();
}

void ConstantPools::start_chunk() {
  keys_.clear();
  stack_keys_.clear();
}

}  // namespace heapstress::jfr

// Carries out each operation twice, on the real heap and on the shadow graph, and compares the results.
//
// Between operations, registers[r] is the object that model.registers[r] names. Checkpoints happen only
// there. Within an operation a raw reference is held only between two calls that cannot collect.
//
// Threads race without locks, and without fences that could hide a barrier's missing one:
// - An owned slot has one writer. It checks its own loads exactly. Other threads do too, unless the holder's
//   sequence lock shows that a store overlapped the load; then the result only has to be a live object.
// - A contended slot is only exchanged. Each thread folds old XOR new into the shadow slot, so a lost or
//   invented write shows at the next checkpoint, even after later overwrites.
// - In a shared object each slot has its own writer, who checks it exactly. For other threads it only has to
//   hold a live object.
// A value without an id cannot be named by looking at it. So no contended slot takes one, and where a load or
// a copy races, such a value counts as null.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "harness/instrumented/loaded_runtime.hpp"
#include "harness/mutator/mutator.hpp"
#include "harness/mutator/mutator_hooks.hpp"
#include "harness/mutator/object_inspector.hpp"
#include "harness/plugin/heap.hpp"

namespace heapstress {

class CheckedMutator {
 public:
  struct Work {
    Tally operations, allocations, allocated_bytes, large_bytes;
    Tally churned_bytes;  // those that were garbage before the next allocation
  };

  CheckedMutator(Heap& heap, ShadowHeap& shadow, HeapAccess& access, hs_ref* registers, uint32_t thread_index,
                 MutatorHooks& hooks);

  [[gnu::noinline]] uint64_t execute(const Operation& operation);

  void use(HeapAccess& access);

  // Null for a null register.
  const ShadowObject* record_of(Reg reg) const;
  ThreadModel& model() { return model_; }
  const ThreadModel& model() const { return model_; }
  const ObjectInspector& inspector() const { return inspector_; }
  const Work& work() const { return work_; }

 private:
  friend class Mutator;

  static constexpr uint32_t kScratchRegister = kNullRegister + 1;

  // A reference, and the object that it is known to be.
  struct Value {
    hs_ref ref = nullptr;
    ShadowIndex object = 0;
  };

  [[gnu::always_inline]] inline uint64_t dispatch(const Operation& operation);

  // plain_operations.cpp
  [[gnu::always_inline]] inline bool is_undisturbed() const;
  [[gnu::always_inline]] inline bool is_plainly_own(const ShadowObject& record) const;
  [[gnu::always_inline]] inline bool allocate_plainly(uint32_t to, uint32_t slots, uint32_t payload_words,
                                                      uint64_t first_word, uint32_t operations);
  [[gnu::always_inline]] inline bool load_plainly(uint32_t to, uint32_t holder_reg, uint32_t slot);
  [[gnu::always_inline]] inline bool store_plainly(uint32_t holder_reg, uint32_t slot, uint32_t value_reg);
  [[gnu::always_inline]] inline std::optional<uint64_t> read_plainly(uint32_t reg, uint32_t word);

  // checked_mutator.cpp
  Value get(uint32_t reg) const;
  Value get_object(uint32_t reg) const;  // null for a constant
  void set(uint32_t reg, Value value);   // takes over the reference
  bool allows(bool is_proper, const char* rule) const {
    if (!is_proper) note_misuse(rule);
    return is_proper;
  }
  [[gnu::cold, gnu::noinline]] void note_misuse(const char* rule) const;
  [[noreturn, gnu::noinline]] void reject_register(uint32_t reg) const;
  bool owns(Value object) const;
  template <typename Table>
  const Table& require(const Table* table, const char* name) const {
    if (table == nullptr) skip_for_lack_of(name);
    return *table;
  }
  [[noreturn]] void skip_for_lack_of(const char* capability) const;
  template <typename Entry>
  Entry* entry_at(std::vector<Entry>& entries, uint32_t number, uint32_t limit);
  uint64_t control(const Operation& operation);
  bool collect(uint32_t kind);
  uint64_t check_cleared(uint32_t kind);

  // object_operations.cpp
  [[gnu::always_inline]] inline hs_ref allocate_raw(hs_shape shape);
  [[gnu::always_inline]] inline void count_allocation(hs_shape shape);
  [[gnu::always_inline]] inline Value give_identity(hs_ref ref, hs_shape shape, std::span<uint64_t> words);
  [[noreturn, gnu::noinline]] void reject_exhaustion(hs_shape shape);
  [[gnu::noinline]] void check_fits_heap(hs_shape shape) const;
  // For a call of hs_creation_table, which returned `result`.
  hs_token accept_creation(hs_token result);
  bool allocate(uint32_t to, uint32_t slots, uint32_t payload_words, OpCode how);
  void allocate_of_kind(uint32_t to, uint32_t slots, uint32_t payload_words, uint32_t kind);
  void make_immediate(uint32_t to, uint32_t model_reg);
  void make_outside(uint32_t to, uint32_t number);
  void allocate_string(uint32_t to, uint32_t contents);
  void churn(uint32_t objects, uint32_t payload_words);
  void clone(uint32_t to, uint32_t from, OpCode how);
  [[gnu::always_inline]] inline bool has_payload_word(Value object, uint32_t word) const;
  uint64_t read(uint32_t reg, uint32_t word);
  void write(uint32_t reg, uint32_t word, uint64_t value);
  [[gnu::always_inline]] inline void write_word(Value object, uint32_t word, uint64_t value);
  uint32_t identity_hash(uint32_t reg);

  // slot_operations.cpp
  [[gnu::always_inline]] inline bool has_slots(Value holder, uint32_t first, uint32_t count) const;
  [[gnu::always_inline]] inline bool may_store_into(Value holder, uint32_t slot) const;
  [[gnu::noinline]] bool is_writer_of_shared(uint32_t slot) const;
  // Takes over `found`.
  [[gnu::noinline]] Value identify_slot_value(Value holder, uint32_t slot, hs_ref found) const;
  void write_shadow_slot(ShadowIndex holder, uint32_t slot, ShadowIndex value) {
    if (shadow_[holder].sighting.is_watched())
      model_.watched_changes.note_store(shadow_.records(), holder, slot, value);
    shadow_[holder].write_slot(slot, value);
  }
  template <typename Call>
  [[gnu::always_inline]] inline void publish_by(Value value, Call call);
  void adopt_real_slots(Value holder, uint32_t first, uint32_t count);
  void load(uint32_t to, uint32_t holder_reg, uint32_t slot);
  void store(uint32_t holder_reg, uint32_t slot, uint32_t value_reg);
  bool exchange(uint32_t holder_reg, uint32_t slot, const Value* expected, uint32_t value_reg);
  void copy_slots(uint32_t from_reg, uint32_t from_slot, uint32_t to_reg, uint32_t to_slot, uint32_t count);

  // root_operations.cpp
  ThreadModel::RootBank* root_bank(uint32_t kind, uint32_t index);
  void set_from_root(uint32_t to, const Root& root, hs_ref found);
  void set_root(uint32_t kind, uint32_t index, uint32_t reg);
  void get_root(uint32_t to, uint32_t kind, uint32_t index);
  void publish(uint32_t reg);
  void acquire(uint32_t to, uint32_t thread);
  bool pin(uint32_t number, uint32_t reg);
  void get_pinned(uint32_t to, uint32_t number);

  // reference_operations.cpp
  void set_weak(uint32_t number, uint32_t reg);
  void get_weak(uint32_t to, uint32_t number);
  void set_ephemeron(uint32_t number, uint32_t key_reg, uint32_t value_reg);
  void get_ephemeron(uint32_t to, uint32_t number);
  void accept_reference_result(uint32_t to, ThreadModel::Reference& reference, hs_ref found,
                               ShadowIndex expected, const char* finding_kind, const char* noun);
  void add_finalizer(uint32_t reg);
  uint64_t run_finalizers(uint32_t revived_reg, uint64_t most);
  bool drop_finalized();

  // native_memory_operations.cpp
  bool define_class(uint32_t loader_reg, uint32_t bytes);
  uint64_t allocate_blob(uint32_t number, uint32_t type, uint32_t bytes);
  std::optional<uint64_t> others_blob_requests(uint32_t empty_type) const;
  void check_blob_answer(uint32_t type, uint32_t bytes, const hs_blob* given, bool was_empty);
  void free_blob(uint32_t number);
  ThreadModel::Blob* blob_with_root(uint32_t number, uint32_t index);
  void set_blob_root(uint32_t number, uint32_t index, uint32_t reg);
  void get_blob_root(uint32_t to, uint32_t number, uint32_t index);

  Heap& heap_;
  const PluginTables& tables_;
  const hs_creation_table creation_;  // all null if the plugin has none
  ShadowHeap& shadow_;
  HeapAccess* access_;  // of the thread that is running the operations now
  hs_ref* const registers_;
  MutatorHooks& hooks_;
  const std::atomic<uint32_t>& attention_;
  const uint64_t large_object_bytes_;
  ObjectInspector inspector_;
  Work work_;
  const instrumented::Runtime* const schedule_ = find_runtime();  // null unless the build is instrumented
  ShadowIndex newborn_ = 0;
  uint64_t operations_at_birth_ = 0;
  bool took_slow_path_ = false;
  uint64_t bytes_at_last_slow_path_ = 0;
  uint64_t allocations_at_full_collection_ = 0;  // at the last one that this thread asked for
  ShadowHeap::Cursors shadow_cursors_;
  std::vector<hs_code_heap> code_heaps_;  // once a blob has been asked for
  ThreadModel model_;
};

[[gnu::always_inline]] inline CheckedMutator::Value CheckedMutator::get(uint32_t reg) const {
  if (reg > kNullRegister) reject_register(reg);
  const ShadowIndex object = model_.registers[reg];
  const Value value{registers_[reg], object};
  if (access_->is_direct() && !inspector_.is(value.ref, object)) reject_register(reg);
  return value;
}

inline CheckedMutator::Value CheckedMutator::get_object(uint32_t reg) const {
  const Value value = get(reg);
  return value.object != 0 && shadow_[value.object].constant ? Value{} : value;
}

inline bool CheckedMutator::owns(Value object) const {
  return object.object != 0 &&
         allows(shadow_[object.object].owner == model_.thread, "only an object's allocator may change it");
}

[[gnu::always_inline]] inline void CheckedMutator::set(uint32_t reg, Value value) {
  if (reg >= kNullRegister) [[unlikely]] {
    allows(false, "a result goes into one of the registers r0 to r125");
    return access_->release(value.ref);
  }
  access_->release(registers_[reg]);
  registers_[reg] = value.ref;
  model_.registers[reg] = value.object;
}

template <typename Entry>
Entry* CheckedMutator::entry_at(std::vector<Entry>& entries, uint32_t number, uint32_t limit) {
  if (!allows(number < limit, "references and blobs are numbered below kReferenceCount and kBlobCount")) {
    return nullptr;
  }
  if (number >= entries.size()) {
    const std::lock_guard lock(model_.resizing);
    entries.resize(number + 1);
  }
  return &entries[number];
}

}  // namespace heapstress

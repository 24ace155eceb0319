#pragma once

#include <heapstress/tables.h>

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "harness/model/operation.hpp"
#include "harness/mutator/heap_access.hpp"

namespace heapstress {

class CheckedMutator;
class Heap;
class MutatorHooks;
class ShadowHeap;

// One of a thread's registers, which are its roots and the only way to name an object.
struct Reg {
  constexpr explicit Reg(uint32_t number) : index(number) {}
  constexpr Reg operator+(uint32_t offset) const { return Reg(index + offset); }

  uint32_t index;
};

inline constexpr Reg r0{0}, r1{1}, r2{2}, r3{3}, r4{4}, r5{5}, r6{6}, r7{7};
inline constexpr Reg kNull{kNullRegister};

// A thread has this many weak references, and as many ephemerons and pins, each known by its number.
constexpr uint32_t kReferenceCount = 256;
constexpr uint32_t kBlobCount = 4096;
constexpr uint32_t kRootsInBlob = 2;

enum class Collection { kFull = HS_COLLECT_FULL, kYoung = HS_COLLECT_YOUNG, kCycle = HS_COLLECT_CYCLE };

// What one thread of a workload can do to a heap, on any plugin.
//
// Every result is compared with the shadow graph, and a difference ends the run.
// - An operation on a null register does nothing, and leaves its destination null.
// - Any thread may load from an object, but only its allocator may store into it or use its payload.
// - An operation that needs a table which the plugin lacks ends the case as skipped.
// A benchmark may run unchecked, and then has only the operations under "Objects" and "Collections".
class Mutator {
 public:
  // `shadow` is null in an unchecked run.
  Mutator(Heap& heap, ShadowHeap* shadow, uint32_t thread_index, MutatorHooks& hooks);
  ~Mutator();

  // ---- Objects

  // Slots start null and payload words zero. Running out of memory fails the case.
  void allocate(Reg to, uint32_t slots, uint32_t payload_words = 0) {
    if (checked_) [[unlikely]] {
      checked_allocate(to.index, slots, payload_words);
    } else {
      const hs_shape shape = hs_make_shape(slots, payload_words);
      hs_object* const object = access_.bump(shape);
      registers_[to.index] = object != nullptr ? object : allocate_unchecked_by_call(shape);
    }
  }

  // As allocate with one payload word, and then write.
  [[gnu::always_inline]] void allocate_with_word(Reg to, uint32_t slots, uint64_t value) {
    if (checked_) [[unlikely]] {
      return checked_allocate_with_word(to.index, slots, value);
    }
    hs_object* const object = access_.bump(hs_make_shape(slots, 1));
    if (object == nullptr) [[unlikely]] {
      return allocate_then_write(to, slots, value);
    }
    registers_[to.index] = object;
    *reinterpret_cast<uint64_t*>(hs_slots(object) + slots) = value;
  }

  void load(Reg to, Reg holder, uint32_t slot) {
    if (checked_) [[unlikely]] {
      checked_load(to.index, holder.index, slot);
    } else {
      registers_[to.index] = access_.load(registers_[holder.index], slot);
    }
  }

  [[gnu::always_inline]] void store(Reg holder, uint32_t slot, Reg value) {
    if (checked_) [[unlikely]] {
      checked_store(holder.index, slot, value.index);
    } else {
      access_.store(registers_[holder.index], slot, registers_[value.index]);
    }
  }

  void move(Reg to, Reg from) {
    if (checked_) [[unlikely]] {
      run(OpCode::kMove, to.index, from.index);
    } else {
      registers_[to.index] = registers_[from.index];
    }
  }

  void drop(Reg reg) {
    if (checked_) [[unlikely]] {
      run(OpCode::kDrop, reg.index);
    } else {
      registers_[reg.index] = nullptr;
    }
  }

  uint64_t read(Reg object, uint32_t word) {
    if (checked_) [[unlikely]] {
      return checked_read(object.index, word);
    }
    return hs_payload(registers_[object.index])[word];
  }

  void write(Reg object, uint32_t word, uint64_t value) {
    if (checked_) [[unlikely]] {
      run(OpCode::kWrite, object.index, word, value & UINT32_MAX, value >> 32);
    } else {
      hs_payload(registers_[object.index])[word] = value;
    }
  }

  bool is_null(Reg reg) const { return registers_[reg.index] == nullptr; }
  bool same(Reg first, Reg second) const {
    return access_in_use_->same(registers_[first.index], registers_[second.index]);
  }
  uint32_t slot_count(Reg object) const;
  uint32_t payload_words(Reg object) const;

  // ---- Collections

  // False if the plugin has no such kind. A cycle is started, and not waited for.
  bool collect(Collection kind);
  hs_stats stats();
  // Runs `body`, which must not use this Mutator, without holding up pauses or checkpoints. In a
  // deterministic run the thread keeps its turn, so `body` must not wait for another mutator there.
  void blocking(const std::function<void()>& body);
  // Runs `body` so that a JVM's recording shows a frame of this name, as native stacks show a function's.
  void in_frame(const char* name, const std::function<void()>& body);

  // ---- More ways to allocate

  bool try_allocate(Reg to, uint32_t slots, uint32_t payload_words = 0) {
    return run(OpCode::kTryAllocate, to.index, slots, payload_words) != 0;
  }
  // Its slots are written only by exchange and compare_exchange, from any thread.
  void allocate_contended(Reg to, uint32_t slots) { run(OpCode::kAllocateContended, to.index, slots); }
  // Every thread may store into slots of its own: slot N is for thread N modulo their number.
  void allocate_shared(Reg to, uint32_t slots) { run(OpCode::kAllocateShared, to.index, slots); }
  // Without even the word that holds an id, so it is a bare header or ends in a reference. It gets no
  // finalizer and enters no contended slot, and a load or copy that races with another thread may yield null
  // for it.
  void allocate_bare(Reg to, uint32_t slots) { run(OpCode::kAllocateBare, to.index, slots); }
  // `kind` is one of allocation_kinds(), which are HS_KIND_ constants. The last payload word does not start
  // at zero: it is made to look like a reference.
  void allocate_of_kind(Reg to, uint32_t slots, uint32_t payload_words, uint32_t kind) {
    run(OpCode::kAllocateOfKind, to.index, slots, payload_words, kind);
  }
  std::vector<uint32_t> allocation_kinds() const;
  // Values that a collector must leave alone, for the capabilities "immediates" and "outside-objects".
  // Registers, roots and slots hold them, as they do a bare object. Anything else takes them for null.
  void make_immediate(Reg to, Reg looks_like) { run(OpCode::kMakeImmediate, to.index, looks_like.index); }
  void make_outside(Reg to, uint32_t number) { run(OpCode::kMakeOutside, to.index, number); }
  // Strings with equal `contents` have equal values, which a collector may share.
  void allocate_string(Reg to, uint32_t contents) { run(OpCode::kAllocateString, to.index, contents); }
  // Garbage: each object is checked for zeroes, dirtied and dropped.
  void churn(uint32_t objects, uint32_t payload_words) { run(OpCode::kChurn, objects, payload_words); }
  void clone(Reg to, Reg own_object) { run(OpCode::kClone, to.index, own_object.index); }
  // Leaves null if the heap is exhausted.
  void try_clone(Reg to, Reg own_object) { run(OpCode::kTryClone, to.index, own_object.index); }

  // ---- More ways to access

  // Both leave the slot's old value in `value`.
  void exchange(Reg holder, uint32_t slot, Reg value) {
    run(OpCode::kExchange, holder.index, slot, value.index);
  }
  bool compare_exchange(Reg holder, uint32_t slot, Reg expected, Reg value) {
    return run(OpCode::kCompareExchange, holder.index, slot, expected.index, value.index) != 0;
  }
  void copy_slots(Reg from, uint32_t from_slot, Reg to, uint32_t to_slot, uint32_t count) {
    run(OpCode::kCopySlots, from.index, from_slot, to.index, to_slot, count);
  }
  uint32_t identity_hash(Reg object) { return run(OpCode::kHash, object.index); }

  bool owns(Reg object) const;
  bool is_contended(Reg object) const;
  bool is_shared(Reg object) const;
  bool is_string(Reg object) const;
  bool share_value(Reg string, Reg other_string);
  // Empty for a plugin that hides its addresses. Any allocation may outdate them.
  std::optional<uint64_t> address(Reg object) const;
  uint32_t space(Reg object) const;  // an HS_SPACE_ constant

  // ---- Roots beside the registers

  // `kind` is an HS_ROOT_ constant. Each thread has its own roots of each kind, as many as it uses.
  void set_root(uint32_t kind, uint32_t index, Reg value) { run(OpCode::kSetRoot, kind, index, value.index); }
  void get_root(Reg to, uint32_t kind, uint32_t index) { run(OpCode::kGetRoot, to.index, kind, index); }
  // A thread can publish one object, which stays alive for the rest of the run.
  void publish(Reg object) { run(OpCode::kPublish, object.index); }
  void acquire(Reg to, uint32_t thread_index) { run(OpCode::kAcquire, to.index, thread_index); }

  // ---- Weak references, ephemerons, pins and finalizers. Setting one ends what its number stood for.

  void set_weak(uint32_t number, Reg target) { run(OpCode::kSetWeak, number, target.index); }
  void get_weak(Reg to, uint32_t number) { run(OpCode::kGetWeak, to.index, number); }
  void set_ephemeron(uint32_t number, Reg key, Reg value) {
    run(OpCode::kSetEphemeron, number, key.index, value.index);
  }
  void get_ephemeron(Reg to, uint32_t number) { run(OpCode::kGetEphemeron, to.index, number); }
  bool pin(uint32_t number, Reg object) { return run(OpCode::kPin, number, object.index) != 0; }
  void get_pinned(Reg to, uint32_t number) { run(OpCode::kGetPinned, to.index, number); }
  void add_finalizer(Reg own_object) { run(OpCode::kAddFinalizer, own_object.index); }
  // Takes and checks every queued object, revives the last in `revived`, and returns how many there were.
  uint64_t run_finalizers(Reg revived) { return run(OpCode::kRunFinalizers, revived.index); }
  // The same, but leaves the rest in the queue.
  uint64_t run_finalizers(Reg revived, uint32_t most) {
    return run(OpCode::kRunSomeFinalizers, revived.index, most);
  }
  // Takes one while the other threads run, which may be taking too. False if none was queued.
  bool drop_finalized() { return run(OpCode::kDropFinalized) != 0; }

  // ---- Metaspace and the code cache

  // Charges metadata to an object of this thread, which thereby is a loader. False if metaspace is full.
  bool define_class(Reg loader, uint32_t bytes) {
    return run(OpCode::kDefineClass, loader.index, bytes) != 0;
  }
  hs_metaspace_stats metaspace_stats();

  std::vector<hs_code_heap> code_heaps();
  // Returns the HS_BLOB_ type of the heap that had room, or nothing if the code cache is full.
  std::optional<uint32_t> allocate_blob(uint32_t number, uint32_t type, uint32_t bytes) {
    const uint64_t result = run(OpCode::kAllocateBlob, number, type, bytes);
    return result == 0 ? std::nullopt : std::optional<uint32_t>(result - 1);
  }
  void free_blob(uint32_t number) { run(OpCode::kFreeBlob, number); }
  void set_blob_root(uint32_t number, uint32_t index, Reg value) {
    run(OpCode::kSetBlobRoot, number, index, value.index);
  }
  void get_blob_root(Reg to, uint32_t number, uint32_t index) {
    run(OpCode::kGetBlobRoot, to.index, number, index);
  }

  // ---- Threads that come and go

  // Runs `body` on a new thread, which attaches to the plugin before it and detaches after it, while other
  // threads go on. This one is blocked meanwhile, and lends it this Mutator with all that it holds. Within
  // `body` the call starts no further thread. It needs Stressor::starts_threads.
  void on_new_thread(const std::function<void()>& body);

  // ---- Forcing rare paths, and checks

  std::vector<const char*> cycle_phases() const;  // empty if cycles cannot be held
  // Holds a concurrent cycle at one of cycle_phases(). Only thread 0 may. False if it was abandoned.
  bool run_to(uint32_t phase) { return run(OpCode::kRunTo, phase) != 0; }
  void finish_cycle() { run(OpCode::kFinishCycle); }
  // Zero ends each. False if the plugin cannot do it.
  bool fail_copies(uint32_t one_in) { return run(OpCode::kFailCopies, one_in) != 0; }
  bool limit_mark_stack(uint32_t entries) { return run(OpCode::kLimitMarkStack, entries) != 0; }

  // Parks every thread, and checks the whole heap.
  void check() { run(OpCode::kCheck); }
  // Also collects fully, and checks that the garbage is gone.
  void settle() { run(OpCode::kSettle); }
  // Collects that way as often as the plugin may need, and checks that weak references to garbage are cleared
  // before any finalizer runs. Returns how many of this thread's are known to be cleared. Cycles are judged
  // only in a run of one thread, with no allocation since a full collection. A conservative collector may
  // leave kReferenceCount / 10, so watch only unconnected objects there.
  uint64_t check_cleared(Collection kind) { return run(OpCode::kCheckCleared, static_cast<uint32_t>(kind)); }

  // ---- For the harness

  uint64_t execute(const Operation& operation);
  // As blocking, but a checkpoint still waits for this thread.
  void leave_heap_for(const std::function<void()>& body);
  // As on_new_thread, without the two operations that mark it in a script.
  void run_as_guest(const std::function<void()>& body);
  // That of the thread which is using this Mutator.
  HeapAccess& access() const { return *access_in_use_; }
  std::unique_ptr<HeapAccess> make_access();
  void use(HeapAccess& access);
  CheckedMutator* checked() { return checked_.get(); }
  // Any thread may ask these two. Steps are operations and allocations, or without checks, calls of the
  // plugin.
  uint64_t steps() const;
  const char* awaited() const { return awaited_.load(std::memory_order_relaxed); }

 private:
  [[gnu::noinline]] uint64_t run(OpCode code, uint32_t a = 0, uint32_t b = 0, uint32_t c = 0, uint32_t d = 0,
                                 uint32_t e = 0) {
    return execute({code, {a, b, c, d, e}});
  }
  // As run(), but first try a short cut; see plain_operations.cpp.
  [[gnu::noinline]] uint64_t run_in_full(OpCode code, uint32_t a, uint32_t b, uint32_t c);
  void checked_allocate(uint32_t to, uint32_t slots, uint32_t payload_words);
  void checked_allocate_with_word(uint32_t to, uint32_t slots, uint64_t value);
  void checked_load(uint32_t to, uint32_t holder, uint32_t slot);
  void checked_store(uint32_t holder, uint32_t slot, uint32_t value);
  uint64_t checked_read(uint32_t object, uint32_t word);

  [[gnu::noinline]] void allocate_then_write(Reg to, uint32_t slots, uint64_t value);
  hs_ref allocate_unchecked_by_call(hs_shape shape);
  const CheckedMutator& require_checked() const;

  HeapAccess access_;
  std::unique_ptr<CheckedMutator> checked_;
  // After the null register comes one for the harness's own use.
  std::array<hs_ref, kNullRegister + 2> registers_{};
  HeapAccess* access_in_use_ = &access_;  // unchecked operations never change threads
  bool is_guest_ = false;
  Heap& heap_;
  MutatorHooks& hooks_;
  Tally unchecked_calls_;
  Awaited awaited_ = nullptr;
};

}  // namespace heapstress

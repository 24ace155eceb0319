// The functions that GCC and Clang call in code built with -fsanitize=thread and
// -fsanitize-coverage=trace-pc: one before each plain access, one in place of each atomic access, and one at
// each function and edge.

#include <cstddef>
#include <cstring>
#include <utility>

#include "harness/instrumented/runtime/holds.hpp"
#include "harness/instrumented/runtime/machine_code.hpp"
#include "harness/instrumented/runtime/scheduler.hpp"
#include "harness/instrumented/runtime/system.hpp"

namespace heapstress::instrumented {
namespace {

using Wide = __uint128_t;

// A spin ends the turn when it has taken about the time of a switch. The loads between its polls count too.
constexpr uint32_t kLoadsOfASpin = 400;
constexpr uint32_t kMostLoadsBetweenPolls = 32;
// The harness's own work for an operation is not instrumented, and takes time too.
constexpr uint64_t kStepsOfAnOperation = 8;

// GCC passes flags of its own in the upper bits.
int stated_order(int order) { return order & 7; }

[[gnu::cold, gnu::noinline]] void stop_spinning() {
  if (Scheduled scheduled; scheduled) yield(scheduled);
}

[[gnu::cold, gnu::noinline]] void pass_turn_at_calm_point() {
  if (Scheduled scheduled; scheduled) pass_turn(scheduled);
}

[[gnu::cold, gnu::noinline]] void reveal_stores_of_others() {
  if (const Scheduled scheduled; scheduled) reveal_all_stores();
}

// A thread spins when it keeps coming back to one word, and writes nothing.
[[gnu::always_inline]] inline void note_poll(Thread& thread, uintptr_t address) {
  if (address == thread.polled_address) {
    thread.polls += 1 + std::exchange(thread.loads_elsewhere, 0);
    if (thread.polls < kLoadsOfASpin) return;
    thread.polls = 0;
    stop_spinning();
  } else if (++thread.loads_elsewhere > kMostLoadsBetweenPolls) {
    thread.polled_address = address;
    thread.polls = thread.loads_elsewhere = 0;
  }
}

[[gnu::always_inline]] inline void before_write(void* address, size_t bytes, uintptr_t caller) {
  before_access(address, bytes, Action::kWrite, 0, caller);
  if (Thread* thread = self) thread->polls = 0;
}

template <typename Value>
[[gnu::always_inline]] inline void before_atomic(const volatile Value* address, Action action, int order,
                                                 uintptr_t caller) {
  before_access(address, sizeof(Value), action, order, caller);
  // Only the first word of an access is watched.
  if (sizeof(Value) > sizeof(uint64_t) && has_turn(self)) {
    self->window.close();
    reveal_stores_of_others();
  }
}

template <typename Value>
[[gnu::always_inline]] inline void after_atomic(const volatile Value* pointer, Action action, int order,
                                                bool has_changed, uintptr_t caller) {
  Thread* thread = self;
  if (!has_turn(thread)) return;
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if (thread->window.is_open()) [[unlikely]]
    after_access_in_window({address, sizeof(Value), action, caller, order});
  if (has_changed) {
    thread->polls = 0;
  } else {
    note_poll(*thread, address);
  }
}

template <typename Value>
Value really_load(const volatile Value* address) {
  if constexpr (sizeof(Value) == sizeof(Wide)) {
    return __sync_val_compare_and_swap(const_cast<volatile Value*>(address), 0, 0);
  } else {
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);
  }
}

template <typename Value>
[[gnu::always_inline]] inline Value load(const volatile Value* address, int order, uintptr_t caller) {
  before_atomic(address, Action::kAtomicLoad, order, caller);
  Value value = really_load(address);
  if (has_turn(self) && self->window.early_load.is_possible()) [[unlikely]] {
    value =
        self->window.early_load.pass_load(reinterpret_cast<uintptr_t>(address), sizeof value).value_or(value);
  }
  after_atomic(address, Action::kAtomicLoad, order, false, caller);
  return value;
}

template <typename Value, typename Change>
[[gnu::always_inline]] inline Value update(volatile Value* address, int order, uintptr_t caller,
                                           Change change) {
  before_atomic(address, Action::kAtomicUpdate, order, caller);
  Value old_value = really_load(address);
  for (Value seen; (seen = __sync_val_compare_and_swap(address, old_value, change(old_value))) != old_value;)
    old_value = seen;
  after_atomic(address, Action::kAtomicUpdate, order, change(old_value) != old_value, caller);
  return old_value;
}

template <typename Value>
[[gnu::always_inline]] inline void store(volatile Value* address, Value value, int order, uintptr_t caller) {
  if constexpr (sizeof(Value) == sizeof(Wide)) {
    update(address, order, caller, [&](Value) { return value; });
  } else {
    before_atomic(address, Action::kAtomicStore, order, caller);
    const bool is_delayable = has_turn(self) && self->window.is_open() &&
                              joins_window(reinterpret_cast<uintptr_t>(address), sizeof value, value, order);
    if (order == __ATOMIC_SEQ_CST) {
      __atomic_store_n(address, value, __ATOMIC_SEQ_CST);
    } else {
      __atomic_store_n(address, value, __ATOMIC_RELEASE);
    }
    if (!is_delayable) after_atomic(address, Action::kAtomicStore, order, true, caller);
  }
}

template <typename Value>
[[gnu::always_inline]] inline Value compare_exchange(volatile Value* address, Value expected, Value value,
                                                     int order, uintptr_t caller) {
  before_atomic(address, Action::kAtomicUpdate, order, caller);
  const Value found = __sync_val_compare_and_swap(address, expected, value);
  after_atomic(address, Action::kAtomicUpdate, order, found == expected && found != value, caller);
  return found;
}

void fence(int order, uintptr_t caller) {
  if (order == __ATOMIC_SEQ_CST) __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (has_turn(self) && self->window.is_open()) self->window.pass_fence(order, caller);
}

[[gnu::always_inline]] inline void before_range(void* address, size_t bytes, Action action,
                                                uintptr_t caller) {
  if (bytes > 0) before_access(address, bytes < UINT32_MAX ? bytes : UINT32_MAX, action, 0, caller);
}

void close_window() {
  if (has_turn(self)) self->window.close();
}

}  // namespace

HS_EXPORTED const Runtime* heapstress_instrumented_runtime() {
  static constexpr Runtime kRuntime = {.begin_schedule = begin_schedule,
                                       .statistics = final_statistics,
                                       .visit_functions = visit_functions,
                                       .reached_edges = [] { return std::span<bool>(reached_edges); },
                                       .met_pairs = [] { return std::span<const bool>(met_pairs); },
                                       .site_of_edge = site_of,
                                       .note_unpublished_word = note_unpublished_word};
  return &kRuntime;
}

HS_EXPORTED void __tsan_init() { note_loaded_libraries(); }

HS_HOOK void __sanitizer_cov_trace_pc() {
  const uintptr_t caller = HS_CALLER;
  bool& is_reached = reached_edges[site_of(caller)];
  if (!is_reached) is_reached = true;
  Thread* thread = self;
  if (thread != nullptr && thread->window.is_open()) [[unlikely]]
    thread->window.pass_hook(caller);
}

HS_HOOK void __tsan_func_entry(uintptr_t function_caller) {
  if (!has_turn(self) && !(turn.is_scheduled.load(std::memory_order_relaxed) && enter_as_guest()))
      [[unlikely]]
    return;
  Thread& thread = *self;
  thread.callers[thread.depth++ % Thread::kKeptCallers] = function_caller;
  if (thread.window.is_open()) [[unlikely]]
    thread.window.pass_function_entry(function_caller, HS_CALLER);
  if (!is_in_main_program(function_caller)) return;
  thread.polls /= 2;
  turn.jumps_since_progress = 0;
  if (add_steps(kStepsOfAnOperation) >= turn.calm_switch_step) pass_turn_at_calm_point();
}

HS_HOOK void __tsan_func_exit() {
  Thread* thread = self;
  if (!has_turn(thread) || thread->depth == 0) return;
  const uintptr_t function_caller = thread->callers[--thread->depth % Thread::kKeptCallers];
  if (thread->window.is_open()) [[unlikely]]
    thread->window.pass_function_exit(function_caller);
  if (thread->depth == 0 && thread->is_bystander) leave_as_guest();
}

#define HS_PLAIN_HOOKS(prefix, bytes)                           \
  HS_HOOK void prefix##read##bytes(void* address) {             \
    before_access(address, bytes, Action::kRead, 0, HS_CALLER); \
  }                                                             \
  HS_HOOK void prefix##write##bytes(void* address) { before_write(address, bytes, HS_CALLER); }
#define HS_PLAIN_HOOKS_OF_EVERY_SIZE(prefix) \
  HS_PLAIN_HOOKS(prefix, 1)                  \
  HS_PLAIN_HOOKS(prefix, 2) HS_PLAIN_HOOKS(prefix, 4) HS_PLAIN_HOOKS(prefix, 8) HS_PLAIN_HOOKS(prefix, 16)

HS_PLAIN_HOOKS_OF_EVERY_SIZE(__tsan_)
HS_PLAIN_HOOKS_OF_EVERY_SIZE(__tsan_unaligned_)

HS_HOOK void __tsan_read_range(void* address, size_t bytes) {
  before_range(address, bytes, Action::kRead, HS_CALLER);
}
HS_HOOK void __tsan_write_range(void* address, size_t bytes) {
  before_range(address, bytes, Action::kWrite, HS_CALLER);
}
HS_HOOK void __tsan_vptr_read(void** address) {
  before_access(address, sizeof *address, Action::kRead, 0, HS_CALLER);
}
HS_HOOK void __tsan_vptr_update(void** address, void* value) {
  before_access(address, sizeof *address, *address == value ? Action::kRead : Action::kWrite, 0, HS_CALLER);
}

// Clang calls these from version 16. They are no hooks, so a window closes at them as at the C library's.
HS_EXPORTED void* __tsan_memcpy(void* to, const void* from, size_t bytes) {
  return std::memcpy(to, from, bytes);
}
HS_EXPORTED void* __tsan_memmove(void* to, const void* from, size_t bytes) {
  return std::memmove(to, from, bytes);
}
HS_EXPORTED void* __tsan_memset(void* to, int value, size_t bytes) { return std::memset(to, value, bytes); }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and operators.
#define HS_UPDATE_HOOK(bits, Value, name, result)                                                 \
  HS_HOOK Value __tsan_atomic##bits##_##name(volatile Value* address, Value operand, int order) { \
    return update(address, stated_order(order), HS_CALLER,                                        \
                  [&]([[maybe_unused]] Value old) { return static_cast<Value>(result); });        \
  }
#define HS_COMPARE_HOOK(bits, Value, name)                                                                   \
  HS_HOOK int __tsan_atomic##bits##_##name(volatile Value* address, Value* expected, Value value, int order, \
                                           int /*failure_order*/) {                                          \
    const Value wanted = *expected;                                                                          \
    const Value found = compare_exchange(address, wanted, value, stated_order(order), HS_CALLER);            \
    if (found != wanted) *expected = found;                                                                  \
    return found == wanted;                                                                                  \
  }
#define HS_ATOMIC_HOOKS(bits, Value)                                                                        \
  HS_HOOK Value __tsan_atomic##bits##_load(const volatile Value* address, int order) {                      \
    return load(address, stated_order(order), HS_CALLER);                                                   \
  }                                                                                                         \
  HS_HOOK void __tsan_atomic##bits##_store(volatile Value* address, Value value, int order) {               \
    store(address, value, stated_order(order), HS_CALLER);                                                  \
  }                                                                                                         \
  HS_HOOK Value __tsan_atomic##bits##_compare_exchange_val(volatile Value* address, Value expected,         \
                                                           Value value, int order, int /*failure_order*/) { \
    return compare_exchange(address, expected, value, stated_order(order), HS_CALLER);                      \
  }                                                                                                         \
  HS_COMPARE_HOOK(bits, Value, compare_exchange_strong)                                                     \
  HS_COMPARE_HOOK(bits, Value, compare_exchange_weak)                                                       \
  HS_UPDATE_HOOK(bits, Value, exchange, operand)                                                            \
  HS_UPDATE_HOOK(bits, Value, fetch_add, old + operand)                                                     \
  HS_UPDATE_HOOK(bits, Value, fetch_sub, old - operand)                                                     \
  HS_UPDATE_HOOK(bits, Value, fetch_and, (old) & (operand))                                                 \
  HS_UPDATE_HOOK(bits, Value, fetch_or, old | operand)                                                      \
  HS_UPDATE_HOOK(bits, Value, fetch_xor, old ^ operand)                                                     \
  HS_UPDATE_HOOK(bits, Value, fetch_nand, ~((old) & (operand)))
// NOLINTEND(bugprone-macro-parentheses)

HS_ATOMIC_HOOKS(8, uint8_t)
HS_ATOMIC_HOOKS(16, uint16_t)
HS_ATOMIC_HOOKS(32, uint32_t)
HS_ATOMIC_HOOKS(64, uint64_t)
HS_ATOMIC_HOOKS(128, Wide)

HS_HOOK void __tsan_atomic_thread_fence(int order) { fence(stated_order(order), HS_CALLER); }
// Its author relies on a signal, or on a barrier that another thread forces on this one.
HS_EXPORTED void __tsan_atomic_signal_fence(int /*order*/) { close_window(); }

// Source that notices ThreadSanitizer may tell it about synchronization.
HS_EXPORTED void __tsan_acquire(void* /*address*/) {}
HS_EXPORTED void __tsan_release(void* /*address*/) { close_window(); }

}  // namespace heapstress::instrumented

#include "harness/instrumented/runtime/weak_memory.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "harness/instrumented/runtime/machine_code.hpp"

namespace heapstress::instrumented {
namespace {

constexpr int kHooksAwaitingALoad = 48, kHooksAwaitingAStore = 400;

void write_memory(uintptr_t address, uint32_t bytes, uint64_t value) {
  std::memcpy(reinterpret_cast<void*>(address), &value, bytes);
}

}  // namespace

std::array<uint16_t, 2048> watchers;

uint64_t read_memory(uintptr_t address, uint32_t bytes) {
  uint64_t value = 0;
  std::memcpy(&value, reinterpret_cast<const void*>(address), std::min<size_t>(bytes, sizeof value));
  return value;
}

// The system call fails where a plain copy would fault.
void EarlyLoad::copy_around(uintptr_t address) {
  const iovec to{copy_.data(), copy_.size()};
  const iovec from{reinterpret_cast<void*>(address - kReachBytes), copy_.size()};
  middle_ = std::cmp_equal(process_vm_readv(getpid(), &to, 1, &from, 1, 0), copy_.size()) ? address : 0;
  has_passed_first_ = false;
}

std::optional<uint64_t> EarlyLoad::pass_load(uintptr_t address, uint32_t bytes) {
  if (!std::exchange(has_passed_first_, true)) {
    if (may_be_pointer(read_memory(address, bytes))) forget();
    return std::nullopt;
  }
  const uintptr_t offset = address - middle_ + kReachBytes;
  const bool is_other_word = address / sizeof(uint64_t) != middle_ / sizeof(uint64_t);
  forget();
  if (!is_other_word || offset > copy_.size() - bytes) return std::nullopt;
  return read_memory(reinterpret_cast<uintptr_t>(&copy_[offset]), bytes);
}

void StoreWindow::open(uintptr_t caller, Awaits awaited) {
  awaits_load_ = awaited == Awaits::kLoad;
  hooks_left_ = awaits_load_ ? kHooksAwaitingALoad : kHooksAwaitingAStore;
  opened_at_ = first_hook_ = caller;
  has_release_fence_ = false;
  strongest_store_order_ = __ATOMIC_RELAXED;
  count_ = 0;
  go_on_from(caller);
}

void StoreWindow::open_for_next_call(uintptr_t caller, uintptr_t address) {
  open(caller, Awaits::kStore);
  may_have_synchronized_ = false;
  expected_call_return_ = kAnyCall;
  stores_[count_++] = {address, sizeof(uint64_t)};
}

void StoreWindow::reveal_unacquired() {
  if (unacquired_ != nullptr) std::exchange(unacquired_, nullptr)->reveal();
}

void StoreWindow::acquire() {
  early_load.forget();
  reveal_unacquired();
}

void StoreWindow::close() {
  hooks_left_ = 0;
  acquire();
}

void StoreWindow::go_on_from(uintptr_t return_address) {
  const Continuation continuation = continuation_at(return_address);
  may_have_synchronized_ = continuation.may_synchronize;
  expected_call_return_ = continuation.call_return;
  // The next hook would come too late for what a reader does unseen.
  if (may_have_synchronized_ || expected_call_return_ != 0) reveal_unacquired();
}

void StoreWindow::pass_hook(uintptr_t caller) {
  if (may_have_synchronized_ || expected_call_return_ != 0 || --hooks_left_ <= 0) return close();
  go_on_from(caller);
}

void StoreWindow::pass_function_entry(uintptr_t function_caller, uintptr_t caller) {
  if (expected_call_return_ == kAnyCall && is_in_main_program(function_caller)) {
    first_hook_ = caller;
  } else if (function_caller != expected_call_return_) {
    return close();
  }
  expected_call_return_ = 0;
  pass_hook(caller);
}

// Only a hook shows that the caller is instrumented too, so a call that comes before one closes the window.
void StoreWindow::pass_function_exit(uintptr_t function_caller) {
  pass_hook(function_caller);
  if (expected_call_return_ != 0) close();
}

// Taking a mutex releases nothing. It is a full fence in practice, though, so no load overtakes it.
void StoreWindow::pass_lock(uintptr_t caller) {
  if (caller != expected_call_return_ || awaits_load_) return close();
  expected_call_return_ = 0;
  acquire();
}

void StoreWindow::pass_fence(int order, uintptr_t caller) {
  pass_hook(caller);
  if (order != __ATOMIC_RELEASE) acquire();
  if (order >= __ATOMIC_RELEASE) has_release_fence_ = true;
  if (order == __ATOMIC_SEQ_CST) close();
}

void StoreWindow::pass_load(int order) {
  if (std::min(order, strongest_store_order_) == __ATOMIC_SEQ_CST) close();
}

// After a write that cannot be taken back. Earlier stores still can, unless it has released or replaced them.
void StoreWindow::pass_update(uintptr_t address, int order) {
  early_load.forget();
  if (order != __ATOMIC_RELAXED || !can_be_overtaken_by_store(address)) close();
}

// The oldest store makes room by becoming visible for good.
void StoreWindow::note_store(uintptr_t address, uint32_t bytes, int order) {
  early_load.forget();
  if (address % sizeof(uint64_t) + bytes > sizeof(uint64_t)) return close();
  if (count_ == stores_.size()) count_ = std::shift_left(stores_.begin(), stores_.end(), 1) - stores_.begin();
  stores_[count_++] = {address, bytes, read_memory(address, bytes)};
  strongest_store_order_ = std::max(strongest_store_order_, order);
}

bool StoreWindow::has_store_to(uintptr_t address) const {
  return std::ranges::any_of(std::span(stores_).first(count_), [&](const Store& store) {
    return store.address / sizeof(uint64_t) == address / sizeof(uint64_t);
  });
}

bool StoreWindow::can_be_overtaken_by_load(uintptr_t address, int order) const {
  return is_open() && awaits_load_ && count_ > 0 && !has_store_to(address) &&
         std::min(order, strongest_store_order_) != __ATOMIC_SEQ_CST;
}

bool StoreWindow::can_be_overtaken_by_store(uintptr_t address) const {
  return is_open() && count_ > 0 && !has_store_to(address) && !has_release_fence_ &&
         strongest_store_order_ != __ATOMIC_SEQ_CST;
}

bool StoreWindow::is_first_released_by(uintptr_t address) const {
  return can_be_overtaken_by_store(address) && strongest_store_order_ == __ATOMIC_RELAXED;
}

void StoreWindow::watch() {
  close();
  is_watched_ = true;
  for (const Store& store : watched()) ++watchers_of(store.address);
}

void StoreWindow::hide_from(StoreWindow& reader, uintptr_t caller) {
  reader.acquire();
  if (!reader.is_open()) reader.open(caller, Awaits::kStore);
  reader.unacquired_ = this;
  hide();
  reader.go_on_from(caller);
}

// Backwards, so that of several stores to one word the first one's old value stays.
void StoreWindow::hide() {
  is_hidden_ = true;
  for (uint32_t index = count_; index-- > 0;) {
    Store& store = stores_[index];
    store.new_value = read_memory(store.address, store.bytes);
    write_memory(store.address, store.bytes, store.old_value);
  }
}

// If code that is not instrumented has written a word meanwhile, its store counts as the later one.
void StoreWindow::reveal() {
  for (const Store& store : watched()) {
    --watchers_of(store.address);
    if (is_hidden_ && read_memory(store.address, store.bytes) == store.old_value)
      write_memory(store.address, store.bytes, store.new_value);
  }
  is_watched_ = is_hidden_ = false;
}

}  // namespace heapstress::instrumented

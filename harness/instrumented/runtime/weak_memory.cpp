#include "harness/instrumented/runtime/weak_memory.hpp"

#include <algorithm>
#include <cstring>

#include "harness/instrumented/runtime/machine_code.hpp"

namespace heapstress::instrumented {
namespace {

constexpr int kHooksInAWindow = 48;

void write_memory(uintptr_t address, uint32_t bytes, uint64_t value) {
  std::memcpy(reinterpret_cast<void*>(address), &value, bytes);
}

}  // namespace

uint64_t read_memory(uintptr_t address, uint32_t bytes) {
  uint64_t value = 0;
  std::memcpy(&value, reinterpret_cast<const void*>(address), std::min<size_t>(bytes, sizeof value));
  return value;
}

void StoreWindow::open(uintptr_t caller) {
  hooks_left_ = kHooksInAWindow;
  opened_at_ = caller;
  has_release_fence_ = false;
  count_ = 0;
  go_on_from(caller);
}

void StoreWindow::go_on_from(uintptr_t return_address) {
  const Continuation continuation = continuation_at(return_address);
  may_have_synchronized_ = continuation.may_synchronize;
  expected_call_return_ = continuation.call_return;
}

void StoreWindow::pass_hook(uintptr_t caller) {
  if (may_have_synchronized_ || expected_call_return_ != 0) return close();
  --hooks_left_;
  go_on_from(caller);
}

void StoreWindow::pass_function_entry(uintptr_t function_caller, uintptr_t caller) {
  if (function_caller != expected_call_return_) return close();
  expected_call_return_ = 0;
  pass_hook(caller);
}

// Only a hook shows that the caller is instrumented too, so a call that comes before one closes the window.
void StoreWindow::pass_function_exit(uintptr_t function_caller) {
  pass_hook(function_caller);
  if (expected_call_return_ != 0) close();
}

void StoreWindow::note_store(uintptr_t address, uint32_t bytes) {
  if (count_ == stores_.size() || address % sizeof(uint64_t) + bytes > sizeof(uint64_t)) return close();
  stores_[count_++] = {address, bytes, read_memory(address, bytes)};
}

bool StoreWindow::has_store_to(uintptr_t address) const {
  return std::ranges::any_of(std::span(stores_).first(count_), [&](const Store& store) {
    return store.address / sizeof(uint64_t) == address / sizeof(uint64_t);
  });
}

bool StoreWindow::can_be_overtaken_by_load(uintptr_t address) const {
  return is_open() && count_ > 0 && !has_store_to(address);
}

bool StoreWindow::can_be_overtaken_by_store(uintptr_t address) const {
  return can_be_overtaken_by_load(address) && !has_release_fence_;
}

// Backwards, so that of several stores to one word the first one's old value stays.
void StoreWindow::hide() {
  close();
  is_hidden_ = true;
  for (uint32_t index = count_; index-- > 0;) {
    Store& store = stores_[index];
    store.new_value = read_memory(store.address, store.bytes);
    write_memory(store.address, store.bytes, store.old_value);
  }
}

// If code that is not instrumented has written a word meanwhile, its store counts as the later one.
void StoreWindow::reveal() {
  for (const Store& store : hidden()) {
    if (read_memory(store.address, store.bytes) == store.old_value)
      write_memory(store.address, store.bytes, store.new_value);
  }
  is_hidden_ = false;
}

}  // namespace heapstress::instrumented

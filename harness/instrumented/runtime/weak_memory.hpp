// Delayed stores.
//
// Every store goes to memory at once, so its own thread always sees it, even from code that is not
// instrumented. Now and then a thread opens a window, and notes what each of its next stores overwrites. If
// it is held while the window is open, the old values are put back until it runs again. Other threads then
// see what a weaker processor would let them see:
// - after an atomic load, that the load has overtaken the stores (a missing store-load fence);
// - after a relaxed store or update, that this one has overtaken them (a missing release).
//
// A store may be taken back only while nobody can have seen it, and nothing has promised it to anyone. So the
// window closes at every switch of threads, lock, sequentially consistent write or fence, and releasing
// update. It also closes at whatever the runtime cannot see into: a call or return to code that is not
// instrumented, and inline assembly that orders memory. When another thread writes one of the words, the
// stores are revealed first, which keeps each word's order of modifications whole and every update atomic.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace heapstress::instrumented {

class StoreWindow {
 public:
  struct Store {
    uintptr_t address = 0;
    uint32_t bytes = 0;
    uint64_t old_value = 0, new_value = 0;
  };

  bool is_open() const { return hooks_left_ > 0; }
  void open(uintptr_t caller);
  void close() { hooks_left_ = 0; }
  uintptr_t opened_at() const { return opened_at_; }

  // Every hook calls one of these while the window is open. They close it if the thread may have synchronized
  // unseen since the last.
  void pass_hook(uintptr_t caller);
  void pass_function_entry(uintptr_t function_caller, uintptr_t caller);
  void pass_function_exit(uintptr_t function_caller);

  // Before the store is made.
  void note_store(uintptr_t address, uint32_t bytes);
  // After a release fence, later stores cannot overtake the earlier ones, though loads still can.
  void note_release_fence() { has_release_fence_ = true; }
  bool can_be_overtaken_by_load(uintptr_t address) const;
  bool can_be_overtaken_by_store(uintptr_t address) const;

  // Closes the window, and puts the old values back.
  void hide();
  void reveal();
  std::span<const Store> hidden() const { return std::span(stores_).first(is_hidden_ ? count_ : 0); }

 private:
  bool has_store_to(uintptr_t address) const;
  void go_on_from(uintptr_t return_address);

  int hooks_left_ = 0;
  uintptr_t opened_at_ = 0;
  uintptr_t expected_call_return_ = 0;
  bool may_have_synchronized_ = false;
  bool has_release_fence_ = false;
  bool is_hidden_ = false;
  uint32_t count_ = 0;
  std::array<Store, 8> stores_{};
};

// Of an aligned part of a word, or up to a whole one.
uint64_t read_memory(uintptr_t address, uint32_t bytes);

}  // namespace heapstress::instrumented

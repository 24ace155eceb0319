// Delayed stores, and early loads.
//
// Every store goes to memory at once, so its own thread always sees it, even from code that is not
// instrumented. Now and then a thread opens a window, and notes what each of its next stores overwrites. If
// it is held while the window is open, the old values are put back until it runs again. Other threads then
// see what a weaker processor would let them see. The thread is held after:
// - an atomic load, which has then overtaken the stores (a missing store-load fence);
// - a relaxed store or update, which has too (a missing release);
// - a release. Then the old values are put back only for a thread that reads that word without acquiring (a
//   missing acquire), and only while that reader's own window stays open.
//
// A store may be taken back only while nobody can have seen it, and nothing has promised it to anyone. So the
// window closes at every switch of threads, unlock, sequentially consistent fence, and releasing update. It
// also closes at whatever the runtime cannot see into: a call or return to code that is not instrumented, and
// inline assembly that orders memory. When another thread writes one of the words, the stores are revealed
// first, which keeps each word's order of modifications whole and every update atomic.
//
// A thread that is held before a relaxed load may also copy the memory around that word first. If its next
// atomic access is a load from there, it gets the copy: that load has overtaken the first.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace heapstress::instrumented {

// How many held threads watch a word with this hash.
extern std::array<uint16_t, 2048> watchers;
inline uint16_t& watchers_of(uintptr_t address) {
  return watchers[address / sizeof(uint64_t) % watchers.size()];
}

class EarlyLoad {
 public:
  // Before the hold.
  void copy_around(uintptr_t address);
  void forget() { middle_ = 0; }
  bool is_possible() const { return middle_ != 0; }
  // For each atomic load after the hold, the relaxed load first. The value that this one reads, if it is
  // early.
  std::optional<uint64_t> pass_load(uintptr_t address, uint32_t bytes);

 private:
  static constexpr uintptr_t kReachBytes = 64;

  uintptr_t middle_ = 0;
  bool has_passed_first_ = false;
  std::array<std::byte, 2 * kReachBytes> copy_{};
};

class StoreWindow {
 public:
  struct Store {
    uintptr_t address = 0;
    uint32_t bytes = 0;
    uint64_t old_value = 0, new_value = 0;
  };
  // Loads are common, so a window that waits for a store lets them pass, and is longer.
  enum class Awaits { kLoad, kStore };

  bool is_open() const { return hooks_left_ > 0; }
  void open(uintptr_t caller, Awaits awaited);
  // The harness has stored to a word that held zero, and now calls the allocator.
  void open_for_next_call(uintptr_t caller, uintptr_t address);
  void close();
  EarlyLoad early_load;  // lasts only while the window is open, and empty
  uintptr_t opened_at() const { return opened_at_; }
  uintptr_t first_hook() const { return first_hook_; }

  // Every hook calls one of these while the window is open. They close it if the thread may have synchronized
  // unseen since the last.
  void pass_hook(uintptr_t caller);
  void pass_function_entry(uintptr_t function_caller, uintptr_t caller);
  void pass_function_exit(uintptr_t function_caller);
  void pass_lock(uintptr_t caller);
  void pass_fence(int order, uintptr_t caller);
  void pass_load(int order);
  void pass_update(uintptr_t address, int order);

  // Before the store is made. `order` is relaxed for a plain one.
  void note_store(uintptr_t address, uint32_t bytes, int order);
  bool can_be_overtaken_by_load(uintptr_t address, int order) const;
  bool can_be_overtaken_by_store(uintptr_t address) const;
  bool is_first_released_by(uintptr_t address) const;

  // Closes the window, and watches its words while the thread is held.
  void watch();
  std::span<const Store> watched() const { return std::span(stores_).first(is_watched_ ? count_ : 0); }
  bool is_hidden() const { return is_hidden_; }
  void hide();
  // Until `reader`, the window of the thread that has the turn, closes or may have acquired.
  void hide_from(StoreWindow& reader, uintptr_t caller);
  void reveal();

 private:
  static constexpr uintptr_t kAnyCall = 1;

  bool has_store_to(uintptr_t address) const;
  void go_on_from(uintptr_t return_address);
  void reveal_unacquired();
  void acquire();

  int hooks_left_ = 0;
  uintptr_t opened_at_ = 0, first_hook_ = 0;
  uintptr_t expected_call_return_ = 0;
  bool may_have_synchronized_ = false;
  bool awaits_load_ = false;
  bool has_release_fence_ = false;
  int strongest_store_order_ = __ATOMIC_RELAXED;
  bool is_watched_ = false, is_hidden_ = false;
  StoreWindow* unacquired_ = nullptr;  // a held thread's, which is hidden from this one
  uint32_t count_ = 0;
  std::array<Store, 72> stores_{};
};

// Real processors order a read through a pointer after the read of that pointer, and collectors rely on it.
inline bool may_be_pointer(uint64_t value) { return value > UINT32_MAX; }

// Of an aligned part of a word, or up to a whole one.
uint64_t read_memory(uintptr_t address, uint32_t bytes);

}  // namespace heapstress::instrumented

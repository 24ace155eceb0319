// Where threads are held in mid-operation, and for how long.
//
// A race needs one thread stopped at the right instruction while a partner comes to the same memory. Holds
// spread evenly over the steps would all fall in a few hot loops, and races hide in rare code. So each site
// counts down to its next hold, and the gaps grow with its hits: a site gets holds in proportion to the
// logarithm of its use. Hits at which no other thread could run cost it nothing.
//
// A held thread watches the word that it is about to access. When a partner comes to that word, the hold ends
// a few steps later, with the partner in mid-operation too, and the site is held more often from then on. If
// one of the two accesses is not atomic and one writes, nothing ordered them: that is a data race.
#pragma once

#include <array>
#include <cstdint>

#include "harness/instrumented/runtime/machine_code.hpp"
#include "harness/instrumented/runtime/scheduler.hpp"

namespace heapstress::instrumented {

extern std::array<int32_t, kSiteCount> hits_until_hold;
extern std::array<bool, 1 << 20> met_pairs;

void configure_holds(const ScheduleSettings& settings);

// The slow path of before_access. `order` is that of an atomic access.
[[gnu::cold]] void attend_access(uintptr_t address, uint32_t bytes, Action action, int order,
                                 uintptr_t caller);
// For a thread that runs freely, as in a malloc library: sleeps now and then, mostly at rare sites.
void delay_at_random(Action action, uintptr_t caller);

[[gnu::always_inline]] inline void before_access(const volatile void* pointer, uint32_t bytes, Action action,
                                                 int order, uintptr_t caller) {
  if (!has_turn(self)) [[unlikely]] {
    if (action != Action::kRead) delay_at_random(action, caller);
    return;
  }
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const bool is_due = --hits_until_hold[site_of(caller)] < 0;
  if (add_steps(1) >= turn.attention_step || is_due || watchers_of(address) != 0) [[unlikely]]
    attend_access(address, bytes, action, order, caller);
}

// Before an atomic store in an open window. False if it is to overtake or release the stores there instead.
[[gnu::cold]] bool joins_window(uintptr_t address, uint32_t bytes, uint64_t value, int order);
// After any other atomic access in an open window of delayed stores, which it may now have overtaken.
[[gnu::cold]] void after_access_in_window(const Access& access);
// Runtime::note_unpublished_word.
void note_unpublished_word(const uint64_t* word);

// Before a barrier on all threads at once. With the scheduler's lock.
void reveal_all_stores();

}  // namespace heapstress::instrumented

// What the worker and the runtime of instrumented builds know of each other. Both come from one release.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace heapstress::instrumented {

constexpr const char* kRuntimeLibrary = "libheapstress-instrumented.so";
constexpr const char* kRuntimeSymbol = "heapstress_instrumented_runtime";

enum class Action : uint8_t { kRead, kWrite, kAtomicLoad, kAtomicStore, kAtomicUpdate, kSynchronize };

// A thread at an access to memory, a lock or a condition variable.
struct Sighting {
  std::array<char, 16> thread{};
  Action action = Action::kRead;
  uint32_t depth = 0;
  std::array<uint64_t, 24> return_addresses{};  // innermost first
};

// Holds are numbered from 1, in the order in which the seed proposes them.
struct ScheduleSettings {
  uint64_t seed = 0;
  uint32_t only_site = 0;  // zero for every site
  uint64_t first_hold = 1;
  uint64_t last_hold = UINT64_MAX;
};

// Any data race is undefined behaviour, but collectors have deliberate ones: they read a word that a lock
// guards without taking it, or set a mark that another thread may be setting too. Those are the first sort.
enum class RaceSort {
  kPerhapsIntended,
  kOverwrite,      // two plain writes of at least four bytes, of which the first changed the value
  kUnlockedWrite,  // a plain write under no mutex, and a plain access under one
};

struct HoldReport {
  uint64_t number = 0;
  uint32_t site = 0;
  Sighting held;
  uint64_t delayed_store = 0;  // return address of the first store that others cannot see meanwhile, or zero
};

// Calls come one at a time, and never from two threads at once.
class ScheduleObserver {
 public:
  // These three are for the last few holds up to ScheduleSettings::last_hold.
  virtual void on_hold(const HoldReport& hold) = 0;
  virtual void on_partner(uint64_t hold_number, const Sighting& partner) = 0;
  virtual void on_hold_end(uint64_t hold_number, const Sighting& interrupted) = 0;

  // Both threads stood before one word, which one was to write, and one access was not atomic.
  virtual void on_data_race(const Sighting& held, const Sighting& partner, RaceSort sort) = 0;
  // On each thread of a deadlock, and then once on another.
  virtual void on_blocked_thread(const char* awaited) = 0;
  virtual void on_deadlock() = 0;
  // From here on the threads run freely, with random delays.
  virtual void on_schedule_abandoned(const char* reason) = 0;

 protected:
  ~ScheduleObserver() = default;
};

// Up to the end of the last mutator.
struct ScheduleStatistics {
  uint64_t steps = 0;
  uint64_t switches = 0;
  uint64_t holds = 0;
  uint64_t holds_with_partner = 0;
  uint64_t delayed_stores = 0;
};

// A function of an instrumented library, or a part of one that the compiler moved away.
struct FunctionCoverage {
  uint64_t bytes = 0;
  std::span<const uint64_t> edges;  // the return addresses of its calls to the coverage hook
};

struct Runtime {
  // The calling thread must be the only one. It and all that it starts then take turns.
  void (*begin_schedule)(const ScheduleSettings& settings, ScheduleObserver& observer);
  ScheduleStatistics (*statistics)();
  void (*visit_functions)(void (*visit)(const FunctionCoverage&, void* data), void* data);
  // By site, which is a number that an edge has in every process.
  std::span<bool> (*reached_edges)();
  // By a hash of the two sites: whether a thread has come to the word at which another was held.
  std::span<const bool> (*met_pairs)();
  uint32_t (*site_of_edge)(uint64_t edge);
  // The calling thread has written this word of a zeroed object that no other has seen, and its next call of
  // the allocator publishes the object. Null follows that call.
  void (*note_unpublished_word)(const uint64_t* word);
};

}  // namespace heapstress::instrumented

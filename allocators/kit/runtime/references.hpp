// Weak references, ephemerons, finalizers and pins.
//
// Mutators change the tables under a lock that is never held across a safepoint, so a collector that has
// stopped the world needs none. Entries are visited in an order that follows from the calls alone.
#pragma once

#include <heapstress/tables.h>

#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "allocators/kit/runtime/collector.hpp"
#include "allocators/kit/runtime/roots.hpp"

namespace heapstress::kit {

// What one collection cleared or queued.
struct ReferenceCounts {
  uint64_t weak = 0;  // ephemerons included
  uint64_t finalizable = 0;
};

struct Ephemeron {
  hs_ref key = nullptr;
  hs_ref value = nullptr;
};

// Keeps alive the value of every ephemeron whose key is alive, until that brings no more keys to life.
void trace_ephemerons(std::deque<Ephemeron>& ephemerons, Tracer& tracer);

class References {
 public:
  explicit References(ReferenceHooks& hooks) : hooks_(hooks) {}

  // ---- For mutators: the functions of <heapstress/tables.h>. ----
  hs_token create_weak(hs_ref target);
  hs_ref get_weak(hs_thread* thread, hs_token weak);
  void destroy_weak(hs_token weak);
  hs_token create_ephemeron(hs_ref key, hs_ref value);
  hs_ref get_ephemeron_value(hs_thread* thread, hs_token ephemeron);
  void destroy_ephemeron(hs_token ephemeron);
  void register_finalizer(hs_ref object);
  hs_ref take_finalizable(hs_thread* thread);
  bool pin(hs_thread* thread, hs_ref object);
  void unpin(hs_thread* thread, hs_ref object);

  // ---- For the collector, with the world stopped. ----
  // Adds the finalizer queue and the pinned objects.
  void add_roots(RootSet& roots);
  std::span<const hs_ref> pinned_objects() const { return pinned_; }

  // After the strong roots are traced: traces ephemerons to a fixed point, clears what is dead, revives
  // objects with finalizers, and leaves every entry at its survivor. The slots of objects that the trace
  // has not reached must still be readable.
  ReferenceCounts process(Tracer& tracer);
  // Moves the objects that process revived to the finalizer queue. Call it in the same pause.
  void enqueue_revived();
  // Every reference that add_roots leaves out, for a collector that moves objects after process.
  void for_each_weak_slot(const SlotVisitor& visit);

 private:
  // Entries never move, so an address serves as token and a read takes no lock. Free ones are null.
  template <class Entry>
  struct Pool {
    std::deque<Entry> entries;
    std::vector<Entry*> free;
    hs_token add(Entry entry);
    void remove(hs_token token);
  };
  struct Pin {
    size_t index;  // in pinned_
    uint64_t depth;
  };

  hs_ref hand_out(hs_thread* thread, hs_ref object);
  uint64_t clear_dead(Tracer& tracer);
  void revive_finalizable(Tracer& tracer);

  ReferenceHooks& hooks_;
  std::mutex mutex_;
  Pool<hs_ref> weak_;
  Pool<Ephemeron> ephemerons_;
  std::vector<hs_ref> finalizable_;
  std::vector<hs_ref> revived_;
  std::vector<hs_ref> finalizer_queue_;
  std::vector<hs_ref> pinned_;
  std::unordered_map<hs_ref, Pin> pins_;
};

}  // namespace heapstress::kit

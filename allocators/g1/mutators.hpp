#pragma once

#include <heapstress/plugin.h>

#include "allocators/g1/barriers.hpp"
#include "allocators/kit/copying/tlab.hpp"
#include "allocators/kit/tracing/gc_word.hpp"

namespace heapstress::g1 {

/// What G1 keeps for each thread that writes to the heap.
struct alignas(kit::kCacheLineBytes) Mutator {
  Mutator(uint32_t thread_index, hs_fast_paths& paths, Barriers thread_barriers)
      : index(thread_index),
        fast_paths(paths),
        tlab(paths),
        barriers(std::move(thread_barriers)),
        hasher(index) {}

  const uint32_t index;
  hs_fast_paths& fast_paths;
  kit::Tlab tlab;
  Barriers barriers;
  kit::IdentityHasher hasher;
};

/// Threads come and go only while they are joined to the world, so a pause reads the list without a lock.
class Mutators {
 public:
  Mutators(Heap& heap, const Snapshot& snapshot) : heap_(heap), snapshot_(snapshot) {}

  void attach(Mutator& mutator);
  void detach(Mutator& mutator);
  size_t count() const { return count_.load(std::memory_order_relaxed); }

  // ---- With the world stopped. ----
  /// In the order of their indexes, whatever the order in which they started.
  std::span<Mutator* const> all() const { return mutators_; }
  void retire_tlabs();
  void flush_cards();
  void flush_overwritten();
  /// Call when marking starts or ends: the inline store barrier logs nothing for it.
  void update_store_paths();

 private:
  uint8_t store_path() const { return snapshot_.is_active() ? HS_STORE_CALL : HS_STORE_REGION_CARD; }

  Heap& heap_;
  const Snapshot& snapshot_;
  std::mutex mutex_;
  std::vector<Mutator*> mutators_;
  std::atomic<size_t> count_ = 0;
};

}  // namespace heapstress::g1

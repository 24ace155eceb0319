// Two halves, of which one is in use. Threads take buffers from it and bump through them. When it is full,
// one thread stops the others and copies all that is reachable into the other half.
#pragma once

#include <heapstress/plugin.h>

#include <atomic>
#include <vector>

#include "allocators/kit/runtime/event_type.hpp"
#include "allocators/kit/runtime/references.hpp"
#include "allocators/kit/tracing/reserved_memory.hpp"

namespace heapstress::semispace {

class Heap {
 public:
  Heap(const hs_host& host, const hs_config& config, bool poison);

  void describe(hs_heap_info& info) const;
  const hs_world& world() const { return *host_.world; }
  kit::References& references() { return references_; }

  // ---- For a thread that has joined the world. ----
  // Each collection empties the buffer in a thread's fast paths, until they are replaced by null.
  void set_fast_paths(uint32_t thread_index, hs_fast_paths* paths) { fast_paths_[thread_index] = paths; }
  hs_ref allocate(hs_fast_paths& paths, hs_shape shape);
  void collect_now();
  void read_stats(hs_stats& stats) const;

 private:
  kit::Address try_allocate(hs_fast_paths& paths, size_t bytes);
  kit::Address take_zeroed(size_t bytes);
  void collect(const char* cause);
  void announce_summary(const char* when) const;

  const hs_host& host_;
  const bool poison_;
  const size_t half_bytes_;
  const size_t buffer_bytes_;
  kit::ReservedMemory memory_;
  kit::Address current_half_;
  std::atomic<size_t> used_bytes_ = 0;
  uint64_t collections_ = 0;
  std::vector<hs_fast_paths*> fast_paths_;
  kit::RootSet roots_;
  kit::ReferenceHooks no_hooks_;
  kit::References references_{no_hooks_};
  kit::EventType collection_event_, summary_event_, requiring_gc_event_;
};

}  // namespace heapstress::semispace

// The mutators' side of the collector: allocation, and stopping the world when it fails.
#pragma once

#include <vector>

#include "allocators/kit/copying/tlab.hpp"
#include "allocators/kit/tracing/gc_word.hpp"
#include "allocators/parallel/collector.hpp"

namespace heapstress::parallel {
class Heap;
}

struct hs_thread {
  heapstress::parallel::Heap& heap;
  heapstress::kit::Tlab tlab;
  heapstress::kit::IdentityHasher hasher;
};

namespace heapstress::parallel {

class Heap : private kit::RuntimeHooks {
 public:
  Heap(const hs_host& host, const kit::Options& options, const Settings& settings);

  void describe(hs_heap_info& info) const;
  void run_thread(const hs_thread_config& config, hs_thread_body body, void* data);

  const hs_world& world() const { return *host_.world; }
  Generations& generations() { return generations_; }
  kit::Runtime& runtime() { return runtime_; }
  Collector& collector() { return collector_; }

  // ---- Safepoints. ----
  hs_ref allocate(hs_thread& thread, hs_shape shape);
  hs_status collect(uint32_t kind);

 private:
  void collect_for_metadata(hs_thread* thread, kit::MetadataNeed need, uint64_t bytes) override;

  Address try_allocate(kit::Tlab& tlab, size_t bytes);
  Address allocate_in_eden(kit::Tlab& tlab, size_t bytes);
  Address allocate_in_old(size_t bytes);
  Address collect_and_allocate(kit::Tlab& tlab, size_t bytes);
  size_t tlab_bytes() const;
  void retire_tlabs();

  const hs_host& host_;
  const Settings settings_;
  Generations generations_;
  kit::Runtime runtime_;
  Collector collector_;
  std::vector<kit::Tlab*> tlabs_;  // by thread index; null for a thread that is not running
};

}  // namespace heapstress::parallel

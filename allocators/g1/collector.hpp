// G1: all its parts, put together. docs/g1.md gives the overview.
#pragma once

#include "allocators/g1/allocation.hpp"
#include "allocators/g1/requests.hpp"

namespace heapstress::g1 {

class Collector : private kit::RuntimeHooks {
 public:
  Collector(const hs_host& plugin_host, const kit::Options& options, const Settings& settings);

  void run_thread(const hs_thread_config& config, hs_thread_body body, void* data);
  /// Every mutator has left.
  void shut_down();

  // Each part refers only to those above it.
  const hs_host& host;
  kit::Runtime runtime;
  Reporter reporter;
  Heap heap;
  kit::Gang gang;
  Eden eden;
  Snapshot snapshot;
  Mutators mutators;
  const Environment environment;
  Policy policy;
  Cycle cycle;
  Background background;
  Pauses pauses;
  Allocation allocation;
  Requests requests;

 private:
  void on_weak_read(hs_thread* thread, hs_ref object) override;
  bool on_pin(hs_thread* thread, hs_ref object) override;
  void on_unpin(hs_thread* thread, hs_ref object) override;
  void collect_for_metadata(hs_thread* thread, kit::MetadataNeed need, uint64_t bytes) override;
};

}  // namespace heapstress::g1

struct hs_heap : heapstress::g1::Collector {
  using Collector::Collector;
};

struct hs_thread {
  heapstress::g1::Mutator mutator;
  heapstress::g1::Collector& collector;
};

// The full collection slides all that is alive, young or old, to the bottom of the heap, in order of address.
//
//   1. Marking: trace from the roots, process references and unload.
//   2. Summary: enter live objects in the relocation map, and sum it up.
//   3. Adjust roots.
//   4. Compaction: a worker claims a chunk, adjusts the slots of the objects that start in it, waits until
//      the chunks in the way have moved, and moves its own. Chunks are claimed in order and wait only for
//      lower ones, so the lowest unfinished chunk always proceeds.
//   5. Post compact: clear the marks, the map and the cards.
#pragma once

#include <atomic>
#include <vector>

#include "allocators/kit/runtime/runtime.hpp"
#include "allocators/kit/tracing/parallel_marker.hpp"
#include "allocators/parallel/generations.hpp"
#include "allocators/parallel/relocation_map.hpp"
#include "allocators/parallel/report/reporter.hpp"

namespace heapstress::parallel {

class Compactor final : private kit::Tracer {
 public:
  Compactor(const hs_host& host, Generations& heap, kit::Runtime& runtime, kit::Gang& gang);

  // With the world stopped. Returns the bytes that are alive; the caller lays out the spaces anew.
  size_t run(FullRecord& record);

 private:
  struct Chunk {
    Range range;
    Address live_end = 0;  // of the last live object that starts here; zero if none does
  };

  hs_ref survivor(hs_ref object) override { return bitmap_.is_marked(object) ? object : nullptr; }
  void keep_alive(hs_ref* slot) override { marker_.mark(*slot); }
  void drain() override { marker_.trace(); }

  kit::ReferenceCounts mark();
  size_t summarize();
  void find_live_words(Chunk& chunk);
  void adjust_roots();
  void compact();
  void adjust_objects(const Chunk& chunk, unsigned worker);
  void move_objects(const Chunk& chunk);
  void clear_side_tables();

  void adjust(hs_ref& slot) const {
    if (kit::address_of(slot) >= unmoved_end_)
      slot = kit::object_at(map_.destination_of(kit::address_of(slot)));
  }

  const hs_host& host_;
  Generations& heap_;
  kit::Runtime& runtime_;
  kit::Gang& gang_;
  kit::MarkBitmap bitmap_;
  kit::ParallelMarker marker_;
  RelocationMap map_;
  std::vector<Chunk> chunks_;
  Address unmoved_end_ = 0;  // all below is alive, and so stays where it is
};

}  // namespace heapstress::parallel

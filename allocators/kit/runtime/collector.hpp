// What the shared tables ask of a collector.
#pragma once

#include <heapstress/plugin.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "allocators/kit/tracing/gang.hpp"

namespace heapstress::kit {

// What one trace has found so far.
class Liveness {
 public:
  virtual ~Liveness() = default;
  // Null if the trace has not reached `object`, and otherwise where it is now. An object outside the
  // collected part of the heap, or one that is already a copy, is its own survivor. Never given null.
  virtual hs_ref survivor(hs_ref object) = 0;
};

// A trace that can go on, with the world stopped. With a gang, its workers may call `survivor` at the same
// time. All other calls come from one thread.
class Tracer : public Liveness {
 public:
  explicit Tracer(Gang* gang = nullptr) : gang_of_trace_(gang) {}

  // Treats the non-null `slot` as a root: marks its object, or copies it and rewrites the slot.
  virtual void keep_alive(hs_ref* slot) = 0;
  // Traces all that keep_alive has added.
  virtual void drain() = 0;

  // Gives each entry of a table to `test`, on the gang, and returns those that pass in their order.
  template <class Table, class Test>
  std::vector<typename Table::value_type*> select(Table& table, Test test) const {
    constexpr size_t kEntriesInPiece = 256;
    std::vector<std::vector<typename Table::value_type*>> pieces((table.size() + kEntriesInPiece - 1) /
                                                                 kEntriesInPiece);
    const auto test_piece = [&](unsigned /*worker*/, size_t piece) {
      const size_t limit = std::min(table.size(), (piece + 1) * kEntriesInPiece);
      for (size_t index = piece * kEntriesInPiece; index < limit; ++index) {
        if (test(table[index])) pieces[piece].push_back(&table[index]);
      }
    };
    if (gang_of_trace_ != nullptr) gang_of_trace_->for_each_index(pieces.size(), test_piece);
    std::vector<typename Table::value_type*> passed;
    for (size_t piece = 0; piece < pieces.size(); ++piece) {
      if (gang_of_trace_ == nullptr) test_piece(0, piece);
      passed.insert(passed.end(), pieces[piece].begin(), pieces[piece].end());
    }
    return passed;
  }

 private:
  Gang* gang_of_trace_;
};

// Given only slots that are not null.
using SlotVisitor = std::function<void(hs_ref* slot)>;

// Hooks that run on a mutator thread.
class ReferenceHooks {
 public:
  virtual ~ReferenceHooks() = default;
  // A weak reference, an ephemeron or the finalizer queue is handing out the non-null `object`. A
  // concurrent marker must keep it alive.
  virtual void on_weak_read(hs_thread* /*thread*/, hs_ref /*object*/) {}
  // Called for every pin and unpin, nested ones too. False refuses the pin.
  virtual bool on_pin(hs_thread* /*thread*/, hs_ref /*object*/) { return true; }
  virtual void on_unpin(hs_thread* /*thread*/, hs_ref /*object*/) {}
};

enum class MetadataNeed {
  kThreshold,  // start whatever unloads loaders; there is no need to wait for it
  kLimit       // MaxMetaspaceSize is reached: finish a full collection that began after this call did
};

class RuntimeHooks : public ReferenceHooks {
 public:
  // A safepoint. The collector announces the request with Reporter::allocation_requires_gc if it collects,
  // and gives the cause "Metadata GC Threshold".
  virtual void collect_for_metadata(hs_thread* thread, MetadataNeed need, uint64_t bytes) = 0;
};

}  // namespace heapstress::kit

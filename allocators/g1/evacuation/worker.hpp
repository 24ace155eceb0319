#pragma once

#include "allocators/g1/environment.hpp"
#include "allocators/g1/evacuation/card_roots.hpp"
#include "allocators/g1/evacuation/evacuator.hpp"

namespace heapstress::g1 {

/// What the workers of one pause claim from.
struct PauseRoots {
  kit::RootSet& external;
  CardRoots& cards;
  /// The old regions of the collection set, and the humongous candidates.
  std::vector<Region*> regions_with_sets;
  std::span<Mutator* const> threads;
  kit::IndexClaimer unmerged_sets{0}, unfiltered_threads{0};
  std::atomic<unsigned> scanning_loader_graph = 0;
};

/// One worker's way through the parallel part of a pause, timed row by row. Scanning only queues slots;
/// whenever enough are queued the worker copies, and charges that time to Object Copy.
class PauseWorker {
 public:
  PauseWorker(const hs_host& host, Heap& heap, const kit::CopyContext& context, ReachedRegions& reached,
              PauseRoots& roots, unsigned worker, WorkerTimes& times)
      : host_(host),
        heap_(heap),
        queues_(context.queues),
        roots_(roots),
        worker_(worker),
        times_(times),
        evacuator_(context, worker, heap, reached) {}

  /// Every worker has merged before any evacuates.
  void merge_cards();
  void evacuate();

  /// Code is not patched slot by slot while objects move, but once they have all come to rest.
  void patch_code_roots();
  void purge_code_roots() { code_roots_ = std::vector<CodeRoot>(); }
  void redirty_cards();

  Evacuator& evacuator() { return evacuator_; }

 private:
  struct CodeRoot {
    hs_ref* slot;
    hs_ref target;
  };

  template <typename Work>
  void timed(WorkerPhase phase, Work work);
  void copy_if_due();
  void copy_queued();

  void merge_remembered_sets();
  void scan_external_roots();
  void scan_roots_of(kit::RootKind kind);
  void wait_for_loader_graph() const;
  void filter_snapshot_buffers();
  void scan_cards();
  void scan_code_roots();
  void copy_until_all_are_done();

  const hs_host& host_;
  Heap& heap_;
  kit::WorkQueues& queues_;
  PauseRoots& roots_;
  const unsigned worker_;
  WorkerTimes& times_;
  std::vector<CodeRoot> code_roots_;
  Evacuator evacuator_;
};

}  // namespace heapstress::g1

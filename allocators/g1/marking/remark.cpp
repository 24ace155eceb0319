#include "allocators/g1/marking/remark.hpp"

namespace heapstress::g1 {

std::vector<Candidate> Remark::run(CyclePauseRecord& pause, kit::ReferenceCounts& references) {
  {
    const kit::ScopedSpan span(environment_.host, pause.finalize_marking);
    finish_marking();
  }
  {
    const kit::ScopedSpan span(environment_.host, pause.reference_processing);
    references = environment_.runtime.references.process(*this);
    environment_.runtime.references.enqueue_revived();
  }
  {
    const kit::ScopedSpan span(environment_.host, pause.unloading);
    environment_.runtime.metaspace.unload(*this);
    environment_.runtime.dedup.fix_queue(*this);
    environment_.runtime.dedup.fix_table(*this);
  }
  snapshot_.end();
  environment_.mutators.update_store_paths();

  std::vector<Candidate> candidates = worth_evacuating(heap_.settings, free_dead_regions());
  forget_cards_of_free_regions();
  publish_marks();
  for (const Candidate& candidate : candidates) heap_.start_tracking(heap_.regions[candidate.region], false);
  return candidates;
}

void Remark::finish_marking() {
  environment_.mutators.flush_overwritten();
  // A young pause may have queued an unmarked humongous object for finalization.
  kit::RootSet& roots = environment_.runtime.gather_roots(kit::RootScope::kStrong);
  for (const kit::RootPiece piece : roots.pieces(kit::RootKind::kFinalizerQueue)) snapshot_.shade(piece);
  drain();
}

/// Returns the old regions that are left.
std::vector<Candidate> Remark::free_dead_regions() {
  heap_.promotion_region = nullptr;
  std::vector<Candidate> old_regions;
  for (Region& region : heap_.regions.all()) {
    if (region.type() == RegionType::kStartsHumongous) {
      hs_ref object = kit::object_at(region.bottom);
      if (snapshot_.is_unmarked(object)) {
        heap_.free_humongous(region);
      } else if (region.remembered_set == nullptr) {
        heap_.start_tracking(region, false);  // a full collection took its set away
      }
    } else if (region.type() == RegionType::kOld) {
      const size_t live_bytes = marker_.live_bytes(region);
      if (live_bytes == 0) {
        heap_.clear_cards(region);
        heap_.free_region(region);
      } else if (!region.is_pinned()) {
        old_regions.push_back({region.index, live_bytes});
      }
    }
  }
  return old_regions;
}

void Remark::forget_cards_of_free_regions() {
  const auto is_in_free_region = [this](Card card) {
    return heap_.regions.containing(heap_.cards.start_of(card)).is_free();
  };
  environment_.mutators.flush_cards();
  heap_.unrefined_cards.remove_if(is_in_free_region);
  heap_.young_cards.remove_if(is_in_free_region);
}

void Remark::publish_marks() {
  std::swap(heap_.completed_marks, heap_.next_marks);
  for (Region& region : heap_.regions.all()) {
    region.marked_top = std::exchange(region.marking_top, region.bottom);
    std::swap(region.completed_marks_limit, region.next_marks_limit);
  }
}

}  // namespace heapstress::g1

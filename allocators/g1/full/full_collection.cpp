#include "allocators/g1/full/full_collection.hpp"

namespace heapstress::g1 {

FullCollection::FullCollection(Heap& heap, const Environment& environment, Compaction compaction)
    : Tracer(&environment.gang),
      heap_(heap),
      environment_(environment),
      compaction_(compaction),
      marker_(environment.gang, heap.scratch_marks),
      placements_(heap.settings.max_regions) {}

void FullCollection::run(FullRecord& record) {
  const auto timed = [&](kit::Span& span, auto work) {
    const kit::ScopedSpan timer(environment_.host, span);
    work();
  };
  timed(record.mark, [&] { record.references = mark(); });
  timed(record.prepare, [&] { plan(); });
  timed(record.adjust, [&] { adjust(); });
  timed(record.compact, [&] { compact(); });
}

kit::ReferenceCounts FullCollection::mark() {
  kit::RootSet& roots = environment_.runtime.gather_roots(kit::RootScope::kStrong);
  marker_.trace(
      [&](unsigned worker) { roots.claim_all([&](hs_ref* slot) { marker_.mark(*slot, worker); }); });
  return environment_.runtime.finish_marking(*this);
}

void FullCollection::plan() {
  for (Region& region : heap_.regions.all()) {
    if (region.type() == RegionType::kStartsHumongous && survivor(kit::object_at(region.bottom)) == nullptr) {
      heap_.free_humongous(region);
    }
  }
  constexpr size_t kRegionsWorthAWorker = 8;
  const size_t used_regions = heap_.settings.max_regions - heap_.regions.count(RegionType::kFree);
  const size_t workers =
      compaction_ == Compaction::kMaximal
          ? 1
          : std::clamp<size_t>(used_regions / kRegionsWorthAWorker, 1, environment_.gang.size());
  for (size_t worker = 0; worker < workers; ++worker) compactors_.emplace_back(heap_, placements_);

  kit::IndexClaimer regions(heap_.regions.capacity());
  environment_.gang.run(workers, [&](unsigned worker) {
    while (const auto index = regions.claim()) plan_region(compactors_[worker], heap_.regions[*index]);
  });
}

void FullCollection::plan_region(Compactor& compactor, Region& region) const {
  const bool is_pinned = region.is_pinned();
  if (region.type() == RegionType::kStartsHumongous) {
    compactor.plan_humongous(region, compaction_ == Compaction::kMaximal && !is_pinned);
  } else if (!region.is_humongous()) {
    is_pinned ? compactor.plan_pinned(region) : compactor.plan_ordinary(region);
  }
}

void FullCollection::adjust() {
  const auto adjust_slot = [heap_start = heap_.regions.start()](hs_ref* slot) {
    *slot = kit::GcWord::load(*slot).destination(heap_start);
  };
  environment_.runtime.for_each_weak_slot(adjust_slot);
  kit::RootSet& roots = environment_.runtime.gather_roots(kit::RootScope::kAll);
  kit::IndexClaimer regions(heap_.regions.capacity());
  environment_.gang.run([&](unsigned) {
    roots.claim_all(adjust_slot);
    while (const auto index = regions.claim()) {
      const Region& region = heap_.regions[*index];
      heap_.scratch_marks.for_each_marked(region.bottom, region.top(), [&](hs_ref object) {
        for (hs_ref& slot : kit::slots_of(object)) {
          if (slot != nullptr) adjust_slot(&slot);
        }
      });
    }
  });
}

void FullCollection::compact() {
  environment_.gang.run(compactors_.size(), [&](unsigned worker) { compactors_[worker].move_objects(); });
  for (Region& region : heap_.regions.all()) {
    if (region.is_free()) continue;
    heap_.scratch_marks.clear(region.bottom, region.top());
    heap_.clear_cards(region);
    heap_.forget_contents(region);
  }
  for (CardLog* log : {&heap_.unrefined_cards, &heap_.young_cards}) log->remove_if([](Card) { return true; });
  heap_.survivors.clear();
  heap_.promotion_region = nullptr;
  retype_regions();
}

void FullCollection::retype_regions() {
  for (size_t index = 0; index < placements_.size();) {
    Region& region = heap_.regions[index];
    const Placement& placement = placements_[index];
    if (placement.humongous_bytes > 0) {
      heap_.regions.set_humongous(region, placement.humongous_bytes);
      index += heap_.regions.regions_for(placement.humongous_bytes);
      continue;
    }
    if (placement.used_bytes > 0) {
      heap_.poison_if_asked(region.bottom + placement.used_bytes, region.top());
      heap_.regions.set_type(region, RegionType::kOld);
      heap_.regions.set_top(region, region.bottom + placement.used_bytes);
      heap_.promotion_region = &region;
    } else if (!region.is_free()) {
      heap_.free_region(region);
    }
    ++index;
  }
}

}  // namespace heapstress::g1

#include "allocators/g1/marking/cycle.hpp"

#include "allocators/g1/marking/remark.hpp"
#include "allocators/g1/world.hpp"
#include "allocators/kit/tracing/task.hpp"

namespace heapstress::g1 {

Cycle::Cycle(Heap& heap, const Environment& environment, Snapshot& snapshot, Policy& policy)
    : heap_(heap),
      environment_(environment),
      snapshot_(snapshot),
      policy_(policy),
      gang_(heap.settings.marking_threads, "G1 Conc", environment.host.name_thread),
      marker_(heap, snapshot, heap.settings.parallel_threads),
      rebuild_(heap) {}

void Cycle::take_snapshot() {
  assert(kit::world_is_stopped() && !is_running());
  // Candidates that were never evacuated are chosen afresh.
  for (Region& region : heap_.regions.all()) {
    if (region.type() == RegionType::kOld) heap_.stop_tracking(region);
  }
  const size_t forced_entries = forced_stack_entries_;
  snapshot_.begin(forced_entries != 0 ? forced_entries : heap_.settings.mark_stack_entries);
  environment_.mutators.update_store_paths();

  kit::RootSet& roots = environment_.runtime.gather_roots(kit::RootScope::kStrong);
  environment_.gang.run([&](unsigned) {
    for (size_t index = 0; index < kit::kRootKindCount; ++index) {
      const auto kind = static_cast<kit::RootKind>(index);
      for (kit::RootPiece piece = roots.claim(kind); !piece.empty(); piece = roots.claim(kind))
        snapshot_.shade(piece);
    }
  });
  unscanned_survivors_.clear();
  for (const Region* region : heap_.survivors)
    unscanned_survivors_.push_back({region->bottom, region->top()});
}

void Cycle::begin(const char* cause) {
  record_ = {};
  record_.cause = cause;
  record_.before = describe(heap_, policy_);
  environment_.reporter.begin(record_);
  has_old_live_bytes_ = true;
  if (expected_live_bytes_ == 0) expected_live_bytes_ = heap_.regions.used_bytes(RegionType::kOld) / 2;
  phase_ = Phase::kRootRegions;
}

void Cycle::step(size_t budget_slots) {
  assert(!kit::world_is_stopped());
  switch (phase()) {
    case Phase::kIdle:
      return;
    case Phase::kRootRegions:
      return step_root_regions(budget_slots);
    case Phase::kEarlyMarking:
    case Phase::kLateMarking:
      return mark(budget_slots);
    case Phase::kPreclean:
      return preclean(budget_slots);
    case Phase::kRemark:
      return in_pause(CyclePauseRecord::Kind::kRemark);
    case Phase::kRebuild:
      return rebuild(budget_slots);
    case Phase::kCleanup:
      return in_pause(CyclePauseRecord::Kind::kCleanup);
    case Phase::kClearMarks:
      if (!clear_marks(budget_slots)) return;
      report_end(ConcurrentPhase::kCleanupForNextMark);
      return end();
  }
}

void Cycle::step_root_regions(size_t budget_slots) {
  if (std::exchange(has_old_live_bytes_, false)) {
    report_begin(ConcurrentPhase::kClearClaimedMarks);
    marker_.clear_live_bytes();
    report_end(ConcurrentPhase::kClearClaimedMarks);
    report_begin(ConcurrentPhase::kScanRootRegions);
  }
  scan_root_regions(gang_, gang_.size(), budget_slots);
  if (unscanned_survivors_.empty()) end_root_regions();
}

void Cycle::interrupt_root_regions() {
  assert(kit::world_is_stopped());
  if (phase() != Phase::kRootRegions) return;
  // Readers of the log expect these phases, even if they got no time.
  if (has_old_live_bytes_) {
    report_begin(ConcurrentPhase::kClearClaimedMarks);
    report_end(ConcurrentPhase::kClearClaimedMarks);
    report_begin(ConcurrentPhase::kScanRootRegions);
  }
  end_root_regions();
}

void Cycle::finish_root_regions() {
  assert(kit::world_is_stopped());
  if (std::exchange(has_old_live_bytes_, false)) marker_.clear_live_bytes();
  scan_root_regions(environment_.gang, SIZE_MAX, SIZE_MAX);
}

/// Scans about `budget_slots` in each of that many regions.
void Cycle::scan_root_regions(kit::Gang& gang, size_t regions, size_t budget_slots) {
  gang.for_each_index(std::min(regions, unscanned_survivors_.size()), [&](unsigned, size_t index) {
    Range& rest = unscanned_survivors_[index];
    std::vector<Grey> found;
    for (size_t slots = 0; slots < budget_slots && rest.bytes() > 0;) {
      hs_ref object = kit::object_at(rest.start);
      for (const hs_ref& slot : kit::slots_of(object)) {
        hs_ref target = hs_slot_read(&slot);
        if (target != nullptr && snapshot_.mark(target)) found.emplace_back(target);
      }
      slots += 1 + hs_slot_count(object);
      rest.start = kit::end_of(object);
    }
    snapshot_.grey().push(found);
  });
  std::erase_if(unscanned_survivors_, [](Range rest) { return rest.bytes() == 0; });
}

void Cycle::end_root_regions() {
  report_end(ConcurrentPhase::kScanRootRegions);
  report_begin(ConcurrentPhase::kMark);
  report_begin(ConcurrentPhase::kMarkFromRoots);
  phase_ = Phase::kEarlyMarking;
}

void Cycle::mark(size_t budget_slots) {
  marker_.run_slice(gang_, budget_slots, environment_.host.world->stop_requested);
  if (phase() == Phase::kEarlyMarking) {
    if (!marker_.has_work() || marker_.scanned_bytes() >= expected_live_bytes_ / 2)
      phase_ = Phase::kLateMarking;
  } else if (!marker_.has_work()) {
    report_end(ConcurrentPhase::kMarkFromRoots);
    phase_ = Phase::kPreclean;
  }
}

void Cycle::preclean(size_t budget_slots) {
  report_begin(ConcurrentPhase::kPreclean);
  marker_.run_slice(gang_, budget_slots, environment_.host.world->stop_requested);
  report_end(ConcurrentPhase::kPreclean);
  phase_ = Phase::kRemark;
}

/// If another pause comes first, the next step tries again, unless that pause has ended the cycle.
void Cycle::in_pause(CyclePauseRecord::Kind kind) {
  const kit::WorldStop stop(*environment_.host.world);
  if (!stop) return;
  const bool is_remark = kind == CyclePauseRecord::Kind::kRemark;
  CyclePauseRecord pause{.kind = kind, .before = describe(heap_, policy_)};
  environment_.reporter.begin(record_, pause);
  verify_if(heap_.settings.verify_before, heap_, environment_.runtime,
            is_remark ? "before remark" : "before cleanup");
  is_remark ? remark(pause) : cleanup();
  verify_if(heap_.settings.verify_after, heap_, environment_.runtime,
            is_remark ? "after remark" : "after cleanup");
  pause.after = describe(heap_, policy_);
  environment_.reporter.end(record_, pause);

  if (is_remark) report_end(ConcurrentPhase::kMark);
  report_begin(is_remark ? ConcurrentPhase::kRebuildRememberedSets : ConcurrentPhase::kCleanupForNextMark);
  phase_ = is_remark ? Phase::kRebuild : Phase::kClearMarks;
}

void Cycle::remark(CyclePauseRecord& pause) {
  candidates_ = Remark(heap_, environment_, snapshot_, marker_).run(pause, record_.references);
  expected_live_bytes_ = marker_.scanned_bytes();
  record_.marked_bytes_by_worker = marker_.scanned_bytes_by_worker();
  record_.mark_stack_locks = snapshot_.grey().lock_count();
  rebuild_.begin();
}

void Cycle::rebuild(size_t budget_slots) {
  rebuild_.run_slice(gang_, budget_slots);
  if (!rebuild_.is_done()) return;
  report_end(ConcurrentPhase::kRebuildRememberedSets);
  phase_ = Phase::kCleanup;
}

void Cycle::cleanup() {
  assert(kit::world_is_stopped());
  for (Region& region : heap_.regions.all())
    region.remembered_set_is_complete = region.remembered_set != nullptr;
  for (Candidate& candidate : candidates_) {
    candidate.remembered_cards = heap_.regions[candidate.region].remembered_set->card_count();
  }
  policy_.after_cleanup(std::exchange(candidates_, {}), heap_.regions.old_and_humongous_count());
  next_region_to_clear_ = 0;
}

bool Cycle::clear_marks(size_t budget_slots) {
  // Clearing a cell of the bitmap is far less work than scanning a slot.
  constexpr size_t kHeapBytesPerSlot = 8 * kit::MarkBitmap::kBytesPerCell;
  for (size_t slots = 0; slots < budget_slots && next_region_to_clear_ < heap_.settings.max_regions;) {
    Region& region = heap_.regions[next_region_to_clear_++];
    const Address limit = std::max(std::exchange(region.next_marks_limit, 0), region.bottom);
    heap_.next_marks->clear(region.bottom, limit);
    slots += (limit - region.bottom) / kHeapBytesPerSlot;
  }
  return next_region_to_clear_ == heap_.settings.max_regions;
}

void Cycle::abort() {
  assert(kit::world_is_stopped());
  if (!is_running()) return;
  interrupt_root_regions();
  if (phase() == Phase::kClearMarks) {
    report_end(ConcurrentPhase::kCleanupForNextMark);
  } else {
    unscanned_survivors_.clear();
    heap_.situations.add(Situation::kMarkingAborted);
    record_.aborted = true;
    snapshot_.end();
    environment_.mutators.flush_overwritten();
    environment_.mutators.update_store_paths();
    next_region_to_clear_ = 0;
  }
  end();
}

void Cycle::end() {
  record_.after = describe(heap_, policy_);
  environment_.reporter.end(record_);
  if (!record_.aborted) ++completed_;
  ++ended_;
  phase_ = Phase::kIdle;
  held_ = false;  // last, so that the marking thread never sees this cycle free to step
}

}  // namespace heapstress::g1

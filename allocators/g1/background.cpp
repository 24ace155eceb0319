#include "allocators/g1/background.hpp"

#include "allocators/g1/remset/refinement.hpp"

namespace heapstress::g1 {

Background::Background(Heap& heap, const Environment& environment, Snapshot& snapshot, Cycle& cycle)
    : heap_(heap), environment_(environment), snapshot_(snapshot), cycle_(cycle) {
  if (heap.settings.deterministic) return;
  // Short enough that a pause never waits long for the step to end. Marking ends its step for a pause.
  constexpr size_t kStepSlots = 16 << 10, kMarkingStepSlots = 1 << 20;
  marking_thread_.emplace(environment.host, "G1 Main Marker", [this] {
    return step_cycle(cycle_.is_marking() ? kMarkingStepSlots : kStepSlots);
  });
  for (unsigned number = 0; number < heap.settings.refinement_threads; ++number) {
    refinement_threads_.emplace_back(environment.host, "G1 Refine#" + std::to_string(number),
                                     [this] { return step_refinement(); });
  }
  if (environment.runtime.dedup.enabled()) {
    deduplication_thread_.emplace(environment.host, "StringDedup", [this] { return step_deduplication(); });
  }
}

void Background::wake() {
  if (marking_thread_ && cycle_.is_running()) marking_thread_->wake();
  if (deduplication_thread_) deduplication_thread_->wake();
}

/// Each further thread joins in when the backlog has grown by as much again.
void Background::wake_refinement() {
  const size_t threshold = heap_.settings.refinement_threshold_cards;
  size_t backlog = heap_.unrefined_cards.card_count();
  for (ServiceThread& thread : refinement_threads_) {
    if (backlog <= threshold) break;
    thread.wake();
    backlog -= threshold;
  }
}

void Background::step_if_deterministic(size_t budget_slots) {
  if (!heap_.settings.deterministic) return;
  step_refinement();
  if (environment_.runtime.dedup.enabled()) step_deduplication();
  step_cycle(budget_slots);
}

void Background::stop() {
  marking_thread_.reset();
  deduplication_thread_.reset();  // before the refinement threads, which its stores may wake
  refinement_threads_.clear();
}

bool Background::step_cycle(size_t budget_slots) {
  if (cycle_.is_held() || !cycle_.is_running()) return false;
  cycle_.step(budget_slots);
  return true;
}

bool Background::step_refinement() {
  if (!refinement_is_due(heap_)) return false;
  refine_one_buffer(heap_);
  return true;
}

bool Background::step_deduplication() {
  constexpr uint64_t kStepStrings = 2048;
  kit::StringDedup& dedup = environment_.runtime.dedup;
  if (!dedup.has_work()) return false;

  Barriers barriers = make_barriers();
  kit::DedupResult result;
  kit::Span time;
  {
    const kit::ScopedSpan span(environment_.host, time);
    result = dedup.deduplicate(kStepStrings, [&](hs_ref string, hs_ref expected, hs_ref shared) {
      barriers.keep_alive(shared);
      return barriers.compare_exchange(hs_slots(string), expected, shared) == expected;
    });
  }
  barriers.flush_cards();
  barriers.flush_overwritten();
  environment_.reporter.deduplicated(result, time);
  return true;
}

}  // namespace heapstress::g1

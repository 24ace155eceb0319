#include "allocators/g1/pauses.hpp"

namespace heapstress::g1 {

Pauses::Pauses(Heap& heap, const Environment& environment, Eden& eden, const Snapshot& snapshot,
               Policy& policy, Cycle& cycle, std::function<void()> after_pause)
    : heap_(heap),
      environment_(environment),
      eden_(eden),
      snapshot_(snapshot),
      policy_(policy),
      cycle_(cycle),
      after_pause_(std::move(after_pause)),
      turn_(*environment.host.world),
      tools_(heap) {
  apply_plan();
}

void Pauses::with_world_stopped(const std::function<void()>& work) {
  const std::lock_guard turn(turn_);
  kit::with_world_stopped(*environment_.host.world, work);
}

void Pauses::evacuate(const Request& request) {
  assert(kit::world_is_stopped());
  const hs_host& host = environment_.host;
  const auto timed = [&](SerialPhase phase, auto work) {
    const kit::ScopedSpan span(host, record_.times[phase]);
    work();
  };
  cycle_.interrupt_root_regions();
  heap_.situations.add(Situation::kPauseDuringMarking, snapshot_.is_active());
  verify_if(heap_.settings.verify_before, heap_, environment_.runtime, "before an evacuation pause");

  PauseSummary summary{.type = policy_.next_pause_type(), .start_ns = host.policy_clock_ns()};
  record_ = {};
  record_.cause = request.cause;
  record_.type = summary.type;
  record_.before = describe(heap_, policy_);
  record_.times.reset(environment_.gang.size());
  environment_.reporter.begin(record_);
  const uint64_t start_ns = host.now_ns();

  cycle_.finish_root_regions();
  timed(SerialPhase::kPrepareTlabs, [&] { environment_.mutators.retire_tlabs(); });
  timed(SerialPhase::kConcatenateDirtyCardLogs, [&] { environment_.mutators.flush_cards(); });
  EvacuationOrder order;
  timed(SerialPhase::kChooseCset, [&] { order = choose_collection_set(request); });
  summary.work = Evacuation(heap_, environment_, snapshot_, tools_, order, record_).run();
  const bool starts_cycle = summary.type == PauseType::kConcurrentStart;
  if (starts_cycle) cycle_.take_snapshot();

  timed(SerialPhase::kStartNewCset, [&] {
    summary.ages = record_.ages;
    summary.end_ns = host.policy_clock_ns();
    if (!heap_.settings.deterministic) summary.durations = durations_since(start_ns);
    policy_.after_pause(summary, occupancy());
    if (!starts_cycle && marking_is_due(request.humongous_regions)) {
      policy_.request_marking(heap_.regions.old_and_humongous_count());
    }
  });
  timed(SerialPhase::kResizeHeap, [&] { apply_plan(); });
  record_.tenuring_threshold = order.rules.tenuring_threshold;
  record_.after = describe(heap_, policy_);
  environment_.reporter.end(record_);
  ++(summary.type == PauseType::kMixed ? counts_.mixed : counts_.young);

  verify_if(heap_.settings.verify_after, heap_, environment_.runtime, "after an evacuation pause");
  if (starts_cycle) cycle_.begin(request.cause);
  after_pause_();
}

void Pauses::start_cycle(const Request& request) {
  policy_.request_marking(heap_.regions.old_and_humongous_count());
  evacuate(request);
}

EvacuationOrder Pauses::choose_collection_set(const Request& request) {
  EvacuationOrder order{
      .young_regions = eden_.take_regions(),

      .max_survivor_regions = policy_.young_plan().max_survivor_regions,
      .rules = {request.promote_all ? 0 : policy_.tenuring_threshold(), forced_failure_interval_}};
  order.young_regions.insert(order.young_regions.end(), heap_.survivors.begin(), heap_.survivors.end());
  if (record_.type != PauseType::kMixed) return order;

  RegionTable& regions = heap_.regions;
  for (const uint32_t index : policy_.take_old_regions(regions.used_bytes(RegionType::kEden),
                                                       regions.used_bytes(RegionType::kSurvivor),
                                                       regions.count(RegionType::kFree))) {
    if (regions[index].is_pinned()) {
      heap_.stop_tracking(regions[index]);
    } else {
      order.old_regions.push_back(&regions[index]);
    }
  }
  return order;
}

PauseDurations Pauses::durations_since(uint64_t start_ns) const {
  PauseDurations durations{.total_ns = environment_.host.now_ns() - start_ns};
  const size_t workers = record_.times.workers.size();
  for (const WorkerTimes& times : record_.times.workers) {
    durations.copying_ns +=
        (times[WorkerPhase::kObjectCopy].duration_ns + times[WorkerPhase::kTermination].duration_ns) /
        workers;
    durations.card_scanning_ns +=
        (times[WorkerPhase::kUpdateRs].duration_ns + times[WorkerPhase::kScanRs].duration_ns) / workers;
  }
  return durations;
}

void Pauses::collect_fully(const char* cause, Compaction compaction) {
  assert(kit::world_is_stopped());
  cycle_.abort();
  verify_if(heap_.settings.verify_before, heap_, environment_.runtime, "before a full collection");
  FullRecord record;
  record.cause = cause;
  record.before = describe(heap_, policy_);
  environment_.reporter.begin(record);

  cycle_.finish_clearing_marks();
  environment_.mutators.retire_tlabs();
  environment_.mutators.flush_cards();
  eden_.take_regions();
  FullCollection(heap_, environment_, compaction).run(record);
  policy_.after_full_collection(occupancy(), environment_.host.policy_clock_ns());
  apply_plan();

  record.after = describe(heap_, policy_);
  environment_.reporter.end(record);
  ++counts_.full;
  heap_.situations.add(Situation::kLastResortCompaction, compaction == Compaction::kMaximal);
  verify_if(heap_.settings.verify_after, heap_, environment_.runtime, "after a full collection");
}

Occupancy Pauses::occupancy() const {
  const RegionTable& regions = heap_.regions;
  return {.capacity_regions = regions.capacity(),
          .old_regions = regions.old_and_humongous_count(),
          .survivor_regions = regions.count(RegionType::kSurvivor),
          .survivor_bytes = regions.used_bytes(RegionType::kSurvivor)};
}

void Pauses::apply_plan() {
  heap_.regions.grow_to(policy_.capacity_regions());
  eden_.set_limits(policy_.young_plan().eden_regions, policy_.young_plan().copy_reserve_regions);
}

}  // namespace heapstress::g1

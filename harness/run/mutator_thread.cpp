// Between two operations of its workload, a thread may have four things to do:
//
// 1. Before an operation, if `attention` is set: freeze because the case is decided, park for another
//    thread's checkpoint or pass the turn on, apply the modes, and record the operation.
// 2. After one that may have collected: read the plugin's counts, and run a checkpoint if one is due.
// 3. For a checkpoint, park the others. An optional one is dropped if another thread's came first.
// 4. For a guest, block in the plugin while a new thread attaches, uses the Mutator and detaches.
//
// What the harness adds goes through `insert`, and so is an operation like any other. A script holds those
// already, so nothing is added to one but the checkpoints that free shadow records.

#include "harness/run/mutator_thread.hpp"

#include <fmt/format.h>

#include <thread>
#include <utility>

#include "harness/base/errors.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/mapped_memory.hpp"
#include "harness/model/finding.hpp"
#include "harness/run/execution.hpp"

namespace heapstress {
namespace {

// From a collector that keeps up with the mutators to one that lags far behind.
uint32_t operations_for_each_step(uint64_t seed) {
  return 32 + Random(derive_seed(seed, UINT32_MAX - 3)).skewed(2000);
}

// A collector may reserve as much as this in one piece, for code or metadata.
bool is_short_of_address_space() try {
  const MappedMemory probe(kGiB);
  return false;
} catch (const UsageError&) {
  return true;
}

}  // namespace

MutatorThread::MutatorThread(Execution& execution, uint32_t index)
    : execution_(execution),
      index_(index),
      random_(derive_seed(execution.plan.spec.seed, kMaxThreads + index)),
      operations_for_each_step_(operations_for_each_step(execution.plan.spec.seed)),
      mutator_(execution.heap, execution.shadow.get(), index, *this),
      controller_(*this, derive_seed(execution.plan.spec.seed, index)) {}

void MutatorThread::run() {
  attach(mutator_.access(), index_, [&] { run_attached(); });
}

// A guest has the name of the thread that it stands in for, as findings do not tell them apart.
void MutatorThread::attach(HeapAccess& access, uint32_t plugin_index, const std::function<void()>& body) {
  const std::string name = fmt::format("mutator-{}", index_);
  EventStream::name_thread(name);
  const hs_thread_config config = {
      .size = sizeof(hs_thread_config),
      .index = plugin_index,
      .name = name.c_str(),
      .fast_paths = access.fast_paths_to_offer(execution_.plan.spec.modes.calls_only)};
  struct Call {
    HeapAccess& access;
    const std::function<void()>& body;
  } call{access, body};
  execution_.heap.run_thread(
      config,
      [](hs_thread* thread, void* data) {
        const auto& pending = *static_cast<Call*>(data);
        pending.access.attach(thread);
        pending.body();
      },
      &call);
  if (access.thread() == nullptr) {
    execution_.outcome.report(
        make_finding("thread-not-run", "run_thread returned without calling its body."));
    freeze();
  }
}

// The scheduler counts the guest as this thread, so a checkpoint waits while it attaches and detaches.
void MutatorThread::run_on_new_thread(const std::function<void()>& body) {
  if (!execution_.guest_indexes.are_reserved()) {
    throw std::logic_error("on_new_thread needs a stressor that declares starts_threads");
  }
  const std::optional<uint32_t> plugin_index = execution_.guest_indexes.take(index_);
  if (!plugin_index) return body();
  // Kept, since the plugin may hold on to the fast paths of an index until it is used again.
  std::unique_ptr<HeapAccess>& access = guest_accesses_[*plugin_index];
  const std::unique_ptr<HeapAccess> previous = std::exchange(access, mutator_.make_access());
  HeapAccess& own_access = mutator_.access();
  const auto run_guest = [&] {
    const Awaiting call = access->await("a new thread to attach or detach");
    attach(*access, *plugin_index, [&] {
      const Awaiting outside = access->await(nullptr);
      mutator_.use(*access);
      body();
      mutator_.use(own_access);
    });
  };
  mutator_.leave_heap_for([&] {
    try {
      std::thread(run_guest).join();
    } catch (const std::system_error& error) {
      throw UsageError(fmt::format("cannot start another thread: {}", error.what()));
    }
  });
  execution_.add_count("guest_threads", 1);
}

void MutatorThread::run_attached() {
  const auto end_with_error = [&] {
    if (execution_.outcome.claim()) execution_.outcome.cut_short(std::current_exception());
    freeze();
  };
  try {
    mutator_.leave_heap_for([&] { execution_.attached.release(); });
    execution_.scheduler->start(mutator_, index_);
    if (index_ == 0) set_up_heap();
    if (!follows_script()) execution_.scheduler->barrier(mutator_, index_);
    execution_.limit.start_clock();
    execution_.plan.stressor.run(mutator_, controller_);
    if (execution_.scheduler->finish(mutator_, index_)) conclude();
  } catch (const UsageError&) {
    end_with_error();
  } catch (const FileError&) {
    end_with_error();
  } catch (const std::bad_alloc& error) {
    const std::string rationing = memory_rationing();
    if (rationing.empty()) fail({"exception", error.what()});
    leave_untested(rationing + " leaves the worker too little memory outside the heap");
  } catch (const std::exception& error) {
    fail({"exception", error.what()});
  } catch (...) {
    fail({"exception", "The workload threw something that is no std::exception."});
  }
}

void MutatorThread::set_up_heap() {
  const hs_recording_table* recording = execution_.heap.tables().recording;
  if (recording != nullptr && recording->start(mutator_.access().thread()) != HS_OK) {
    throw FileError(fmt::format("{} cannot start its recording", execution_.heap.core().name));
  }
  const Modes& modes = execution_.plan.spec.modes;
  const auto clamped = [](uint64_t value) {
    return static_cast<uint32_t>(std::min<uint64_t>(value, UINT32_MAX));
  };
  const bool fails_copies =
      modes.fail_copy_every == 0 || mutator_.fail_copies(clamped(modes.fail_copy_every));
  const bool limits_stack =
      modes.mark_stack_entries == 0 || mutator_.limit_mark_stack(clamped(modes.mark_stack_entries));
  if (!modes.swarm && !(fails_copies && limits_stack)) {
    skip(fmt::format("{} cannot force '{}'", execution_.heap.core().name,
                     fails_copies ? HS_FORCE_MARK_STACK : HS_FORCE_COPY_FAILURE));
  }
}

// The proof comes before settling, whose collections are not the workload's. It is judged after, since a
// fault in the heap is the better explanation.
void MutatorThread::conclude() {
  const Proof proof = execution_.prove(mutator_);
  if (execution_.checkpointer) {
    const uint64_t full_before = mutator_.stats().full;
    insert({OpCode::kSettle});
    execution_.add_count("closing_full", mutator_.stats().full - full_before);
  }
  execution_.take_final_readings(mutator_);
  for (const Finding& note : proof.notes()) execution_.outcome.report(note);
  if (!proof.missing().empty()) execution_.outcome.leave_untested(proof.describe_missing());
  execution_.scheduler->dismiss();
}

const std::atomic<uint32_t>& MutatorThread::attention() const { return execution_.attention; }
ThreadModels MutatorThread::thread_models() const { return execution_.thread_models; }
void MutatorThread::run_parked(const std::function<void()>& body) { execution_.scheduler->run_parked(body); }
bool MutatorThread::follows_script() const { return execution_.plan.spec.kind == CaseKind::kScript; }
bool MutatorThread::tolerates_misuse() const { return follows_script(); }
void MutatorThread::report_skip(const std::string& reason) { execution_.skip(reason); }

// A stressor chooses how much it keeps alive, so it is its own shortfall if that does not fit.
void MutatorThread::report_fault(const HeapFault& fault) {
  if (fault.kind == "out-of-memory" && execution_.plan.spec.kind == CaseKind::kStressor)
    leave_untested(fault.message);
  if (fault.kind == "false-exhaustion" && !memory_rationing().empty() && is_short_of_address_space())
    leave_untested(fmt::format("{} The cause may be {}.", fault.message, memory_rationing()));
  execution_.fail(fault, mutator_);
}

void MutatorThread::leave_untested(const std::string& reason) {
  if (execution_.outcome.claim()) {
    execution_.outcome.leave_untested(reason);
    execution_.outcome.cut_short();
  }
  freeze();
}

void MutatorThread::insert(const Operation& operation) {
  const bool was_inserting = std::exchange(is_inserting_, true);
  mutator_.execute(operation);
  is_inserting_ = was_inserting;
}

void MutatorThread::record(Operation operation) {
  operation.thread = index_;
  if (execution_.operation_log) execution_.operation_log->append(operation);
}

void MutatorThread::attend(const Operation& next) {
  if ((attention().load(std::memory_order_relaxed) & kAttendEnd) != 0) freeze();
  if (!is_inserting_ && !follows_script()) {
    execution_.scheduler->offer_turn(mutator_, index_);
    apply_modes(next);
  }
  record(next);
}

void MutatorThread::apply_modes(const Operation& next) {
  const Modes& modes = execution_.plan.spec.modes;
  if (modes.deterministic && execution_.heap.tables().stepping != nullptr &&
      (execution_.heap.info().capabilities & HS_CONCURRENT) != 0 &&
      random_.one_in(operations_for_each_step_)) {
    insert({OpCode::kStep});
  }
  if (modes.collect_every != 0 && is_allocation(next.code) &&
      ++allocations_since_collect_ >= modes.collect_every) {
    allocations_since_collect_ = 0;
    const bool is_generational = (execution_.heap.info().capabilities & HS_GENERATIONAL) != 0;
    insert({OpCode::kCollect, {is_generational ? HS_COLLECT_YOUNG : HS_COLLECT_FULL}});
    execution_.add_count("forced_collections", 1);
  }
  if (modes.delay_one_in != 0 && random_.next() % modes.delay_one_in == 0) delay();
}

// The thread stays in the heap meanwhile, so it is late for any safepoint, and concurrent work overtakes it.
void MutatorThread::delay() {
  constexpr uint32_t kLongestDelayMicroseconds = 500;
  if (random_.one_in(2)) return std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::microseconds(random_.skewed(kLongestDelayMicroseconds)));
}

void MutatorThread::after_slow_path(const Operation& done) {
  if (execution_.limit.is_stuck_in_set_up())
    leave_untested("The stressor was still setting up when its time ran out. Give it a longer --time.");
  const hs_stats stats = mutator_.stats();
  const CollectionCounts now = collections_of(stats);
  const CollectionCounts before = std::exchange(collections_seen_, now);
  const bool has_collected = now.pauses() != before.pauses() || now.marking_cycles != before.marking_cycles;
  if (has_collected) execution_.note_stats(stats);
  if (execution_.operation_log) execution_.operation_log->note_effects(done.code, index_, stats);
  const Checkpointer* checkpointer = execution_.checkpointer.get();
  if (checkpointer == nullptr || done.code == OpCode::kSettle) return;
  if (checkpointer->is_shadow_full() ||
      (has_collected && !follows_script() && checkpointer->is_due(now, execution_.work_words()))) {
    checkpoint_is_optional_ = true;
    insert({OpCode::kCheck});
  }
}

CheckpointResult MutatorThread::checkpoint(const CheckpointRequest& request) {
  const bool is_optional = std::exchange(checkpoint_is_optional_, false);
  while (!execution_.scheduler->try_park_others(mutator_)) {
    if (is_optional) return {};
  }
  const CheckpointResult result = execution_.checkpointer->run(
      mutator_, thread_models(), {request.reclaim, request.most_finalized, is_optional},
      execution_.work_words());
  execution_.keepable_bytes_at_checkpoint = execution_.keepable_bytes();
  // Keeps the mutators from outrunning the readers of events and of the log.
  if (execution_.plan.spec.kind != CaseKind::kBenchmark) {
    execution_.observer.events().flush();
    execution_.pass_log_to_checkers();
  }
  execution_.scheduler->resume_others();
  return result;
}

// No checkpoint can have run since the allocation began, as this thread has not parked. So whatever was alive
// then was held at the last one, or has been allocated since.
Exhaustion MutatorThread::stop_at_exhaustion() {
  const uint64_t held_before_bytes = execution_.checkpointer->most_held_bytes();
  const uint64_t keepable_before_bytes = execution_.keepable_bytes_at_checkpoint;
  while (!execution_.scheduler->try_park_others(mutator_)) continue;
  const uint64_t held_bytes =
      execution_.checkpointer->run(mutator_, thread_models(), {}, execution_.work_words()).held_bytes;
  const CaseSpec& spec = execution_.plan.spec;
  if (spec.threads == 1 || spec.modes.deterministic) return {held_bytes, held_bytes};
  return {held_bytes, held_before_bytes + execution_.keepable_bytes() - keepable_before_bytes};
}

}  // namespace heapstress

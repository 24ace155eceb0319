// The execution controller: one case's heap, threads and checkers.
//
// 1. Threads attach to the plugin one by one, and wait at the start barrier.
// 2. Each runs the workload. Any of them may call a checkpoint, for which the others park.
// 3. The last to finish checks the proof of stress, settles the heap, and reads the plugin's counters.
// 4. All leave the plugin, which shuts down; the events are drained, and the checkers finish.
// Meanwhile the main thread watches: it reports progress, and looks for thrashing and for a footprint past
// its limit. A failure ends the run wherever it stands.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <semaphore>

#include "harness/run/case_observer.hpp"
#include "harness/run/case_outcome.hpp"
#include "harness/run/checkpointer.hpp"
#include "harness/run/limits.hpp"
#include "harness/run/operation_log.hpp"
#include "harness/run/proof.hpp"
#include "harness/run/scheduler.hpp"

namespace heapstress {

// The indexes by which the plugin knows guests: threads that attach for a while, as Mutator::on_new_thread
// starts them. They come after those of the workload's own threads, each of which has one to use again and
// again. ABI 1.0 let a plugin assume that no index is used twice, so there a run has a limited stock.
class GuestIndexes {
 public:
  GuestIndexes(uint32_t own_threads, bool has_guests, bool may_reuse)
      : own_threads_(own_threads),
        count_(!has_guests ? 0
               : may_reuse ? own_threads
                           : kStock),
        may_reuse_(may_reuse) {}

  uint32_t all_threads() const { return own_threads_ + count_; }
  bool are_reserved() const { return count_ != 0; }

  // Nothing once the stock is used up.
  std::optional<uint32_t> take(uint32_t own_thread) {
    const uint64_t number = may_reuse_ ? own_thread : taken_++;
    return number < count_ ? std::optional<uint32_t>(own_threads_ + number) : std::nullopt;
  }

 private:
  static constexpr uint32_t kStock = 64;

  const uint32_t own_threads_, count_;
  const bool may_reuse_;
  std::atomic<uint64_t> taken_ = 0;
};

class MutatorThread;

using Checkers = std::vector<std::unique_ptr<Checker>>;
using CheckerFactory = std::function<Checkers(const Heap&, const RunFacts&, const FindingSink&)>;

// Never destroy one that has run: the threads of a failed run stay inside it.
class Execution {
 public:
  Execution(RunPlan run_plan, const PluginLibrary& library, const std::filesystem::path& case_folder,
            CaseReporter& reporter, const CheckerFactory& make_checkers);
  ~Execution();

  void run();

  // ---- For the threads

  const std::filesystem::path& case_folder() const { return case_folder_; }
  uint64_t work_words() const;
  // All that was allocated and could have been kept.
  uint64_t keepable_bytes() const;
  void pass_log_to_checkers();
  void note_stats(const hs_stats& stats);
  void add_count(const std::string& name, uint64_t amount);
  void flush_events(Mutator& mutator);
  Counts collector_counts(Mutator& mutator);
  Proof prove(Mutator& mutator);
  // By the last thread to finish, after its last operation.
  void take_final_readings(Mutator& mutator);

  void fail(const HeapFault& fault, Mutator& mutator);
  void skip(const std::string& reason);

  const RunPlan plan;
  alignas(64) std::atomic<uint32_t> attention = 0;
  alignas(64) CaseOutcome outcome;
  CaseObserver observer;
  const uint64_t bytes_before_heap = ProcessMemory::read().bytes;
  GuestIndexes guest_indexes;
  Heap heap;
  std::unique_ptr<ShadowHeap> shadow;          // null in an unchecked run
  std::unique_ptr<Checkpointer> checkpointer;  // likewise
  std::unique_ptr<Scheduler> scheduler;
  std::unique_ptr<OperationLog> operation_log;  // null unless recording
  RunLimit limit;
  std::vector<ThreadModel*> thread_models;
  uint64_t keepable_bytes_at_checkpoint = 0;
  std::counting_semaphore<> attached{0};

 private:
  void describe_run();
  void try_to_flush_events(Mutator& mutator);
  void start_threads();
  Counts counts() const;
  void read_plugin_counts(Mutator& mutator);
  uint64_t total_operations() const;
  void finish_checks();

  void watch_progress();
  void watch_footprint();
  uint64_t harness_bytes();

  const std::filesystem::path case_folder_;
  CaseReporter& reporter_;
  RunFacts facts_;
  Checkers checkers_;
  std::vector<std::unique_ptr<MutatorThread>> threads_;

  mutable std::mutex counting_;
  Counts counts_;  // the workload's and the plugin's
  CollectionCounts collections_;

  // The main thread's own.
  ThrashingDetector thrashing_;
  uint64_t steps_reported_ = 0;
  const uint64_t plugin_file_bytes_;
  std::atomic<uint64_t> most_footprint_bytes_ = 0;
};

}  // namespace heapstress

// The execution controller: one case's heap, threads and checkers.
//
// 1. Threads attach to the plugin one by one, and wait at the start barrier.
// 2. Each runs the workload. Any of them may call a checkpoint, for which the others park.
// 3. The last to finish checks the proof of stress, settles the heap, and reads the plugin's counters.
// 4. All leave the plugin, which shuts down; the events are drained, and the checkers finish.
// The main thread only reports progress. A failure ends the run wherever it stands.
#pragma once

#include <semaphore>

#include "harness/run/case_observer.hpp"
#include "harness/run/case_outcome.hpp"
#include "harness/run/checkpointer.hpp"
#include "harness/run/operation_log.hpp"
#include "harness/run/proof.hpp"
#include "harness/run/run_limit.hpp"
#include "harness/run/scheduler.hpp"

namespace heapstress {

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

  uint64_t work_words() const;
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
  Heap heap;
  std::unique_ptr<ShadowHeap> shadow;          // null in an unchecked run
  std::unique_ptr<Checkpointer> checkpointer;  // likewise
  std::unique_ptr<Scheduler> scheduler;
  std::unique_ptr<OperationLog> operation_log;  // null unless recording
  RunLimit limit;
  std::vector<ThreadModel*> thread_models;
  std::counting_semaphore<> attached{0};

 private:
  void describe_run();
  void start_threads();
  Counts counts() const;
  void read_plugin_counts(Mutator& mutator);
  uint64_t total_operations() const;
  void finish_checks();

  const std::filesystem::path case_folder_;
  CaseReporter& reporter_;
  RunFacts facts_;
  Checkers checkers_;
  std::vector<std::unique_ptr<MutatorThread>> threads_;

  mutable std::mutex counting_;
  Counts counts_;  // the workload's and the plugin's
  CollectionCounts collections_;
};

}  // namespace heapstress

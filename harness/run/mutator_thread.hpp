#pragma once

#include <map>
#include <memory>

#include "harness/mutator/mutator.hpp"
#include "harness/mutator/mutator_hooks.hpp"
#include "harness/run/controller.hpp"

namespace heapstress {

class Execution;

// One thread of a run. It runs the workload, and slips in what the modes and the checkers ask for as
// operations of their own, so that a recorded run holds them too.
class MutatorThread final : public MutatorHooks {
 public:
  MutatorThread(Execution& execution, uint32_t index);

  // The whole life of the thread.
  void run();
  [[noreturn]] void leave_untested(const std::string& reason);

  Execution& execution() { return execution_; }
  Mutator& mutator() { return mutator_; }
  uint32_t index() const { return index_; }

  const std::atomic<uint32_t>& attention() const override;
  void attend(const Operation& next) override;
  void after_slow_path(const Operation& done) override;
  CheckpointResult checkpoint(const CheckpointRequest& request) override;
  Exhaustion stop_at_exhaustion() override;
  void run_parked(const std::function<void()>& body) override;
  void run_on_new_thread(const std::function<void()>& body) override;
  ThreadModels thread_models() const override;
  bool tolerates_misuse() const override;

 private:
  void report_fault(const HeapFault& fault) override;
  void report_skip(const std::string& reason) override;

  void attach(HeapAccess& access, uint32_t plugin_index, const std::function<void()>& body);
  void run_attached();
  void set_up_heap();
  void conclude();
  void insert(const Operation& operation);
  void record(Operation operation);
  void apply_modes(const Operation& next);
  void delay();
  bool follows_script() const;

  Execution& execution_;
  const uint32_t index_;
  Random random_;  // apart from the workload's, so that modes do not change what it does
  const uint32_t operations_for_each_step_;
  Mutator mutator_;
  Controller controller_;
  std::map<uint32_t, std::unique_ptr<HeapAccess>> guest_accesses_;  // by the index that the plugin knows

  bool is_inserting_ = false;
  bool checkpoint_is_optional_ = false;
  uint64_t allocations_since_collect_ = 0;
  CollectionCounts collections_seen_;
};

}  // namespace heapstress

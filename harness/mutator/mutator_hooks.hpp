#pragma once

#include <unistd.h>

#include <atomic>
#include <functional>
#include <string>

#include "harness/model/operation.hpp"
#include "harness/shadow/heap_fault.hpp"

namespace heapstress {

// What a checkpoint has the collector do, so that it can demand that garbage is gone.
enum class Reclaim {
  kNothing,
  kByCycles,           // whole concurrent cycles; then weak references are cleared
  kByFullCollections,  // likewise
  kEverything,         // full collections and finalizers in turn, until no garbage is left
};

struct CheckpointRequest {
  Reclaim reclaim = Reclaim::kNothing;
  uint64_t most_finalized = 0;  // objects to take from the finalizer queue
  bool may_be_partial = false;  // nobody needs to know exactly what is reachable
};

struct CheckpointResult {
  uint64_t held_bytes = 0;   // reachable, or still to be had through a weak reference or a finalizer
  bool was_partial = false;  // then held_bytes may count garbage too
  uint64_t finalized = 0;
  hs_ref revived = nullptr;
  ShadowIndex revived_object = 0;
};

// What was alive when an allocation failed.
struct Exhaustion {
  uint64_t held_bytes = 0;       // once all threads had stopped
  uint64_t most_held_bytes = 0;  // at any time during the allocation; other threads may have let go since
};

// What a Mutator needs from the execution controller above it. All calls come from the Mutator's thread.
class MutatorHooks {
 public:
  virtual ~MutatorHooks() = default;

  // While this is non-zero, attend is called before every operation.
  virtual const std::atomic<uint32_t>& attention() const = 0;
  virtual void attend(const Operation& next) = 0;
  // After an operation that may have collected.
  virtual void after_slow_path(const Operation& done) = 0;

  virtual CheckpointResult checkpoint(const CheckpointRequest& request) = 0;
  // A checkpoint after which the other threads stay parked.
  virtual Exhaustion stop_at_exhaustion() = 0;
  // Lets checkpoints go ahead during `body`.
  virtual void run_parked(const std::function<void()>& body) = 0;
  // Has a newly attached thread use the Mutator for `body`, which does not throw.
  virtual void run_on_new_thread(const std::function<void()>& body) = 0;
  virtual ThreadModels thread_models() const = 0;
  // A script may break the rules of ownership and range, so that every part of one is valid too.
  virtual bool tolerates_misuse() const = 0;

  [[noreturn]] void fail(const HeapFault& fault) {
    report_fault(fault);
    freeze();
  }

  [[noreturn]] void skip(const std::string& reason) {
    report_skip(reason);
    freeze();
  }

  // The thread stays where it is until the process ends. Unwinding would run more code on a broken heap, and
  // leaving the plugin would let another pause begin.
  [[noreturn]] static void freeze() {
    for (;;) pause();
  }

 private:
  virtual void report_fault(const HeapFault& fault) = 0;
  virtual void report_skip(const std::string& reason) = 0;
};

}  // namespace heapstress

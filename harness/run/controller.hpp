#pragma once

#include <heapstress/plugin.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/base/random.hpp"
#include "harness/run/checker.hpp"

namespace heapstress {

class EventStream;
class MutatorThread;

// One thread's view of the execution controller. All threads start together.
class Controller {
 public:
  Controller(MutatorThread& thread, uint64_t thread_seed) : thread_(thread), random_(thread_seed) {}

  // The condition of a workload's main loop. Under --iterations N it is true N times on each thread.
  bool next_iteration();
  uint64_t iteration() const { return iterations_ - 1; }  // the current one, from 0

  uint32_t thread_index() const;
  uint32_t thread_count() const;
  Random& random() { return random_; }  // this thread's own
  uint64_t seed() const;                // the run's
  bool is_deterministic() const;
  // Waits until every thread that is still running has called it.
  void barrier();
  // In a deterministic run: lets that thread go on, and waits for another turn.
  void hand_over(uint32_t next_thread);

  uint64_t option(const std::string& name) const;
  const std::vector<std::string>& arguments() const;  // of a .cpp test
  const std::vector<std::string>& flags() const;      // as the plugin got them

  bool has(const std::string& capability) const;
  const hs_heap_info& heap() const;
  // This thread's part of the live data that the plugin promises room for.
  uint64_t live_share_bytes() const { return heap().max_live_bytes / thread_count(); }
  // What all threads kept alive at the last checkpoint that walked the whole heap, and how many of those
  // there have been.
  uint64_t live_bytes() const;
  uint64_t checkpoints() const;
  uint64_t partial_checkpoints() const;  // the others

  CollectionCounts collections();
  // By name: "G1 Young Generation" or "G1 Young", "G1 Old Generation" or "G1 Full", "PS Scavenge", ...
  // An unknown name fails the case.
  uint64_t collector_count(const std::string& name);
  // How often the collector has met a rare situation, as "failed-copy". Empty if it does not count that.
  std::optional<uint64_t> situation_count(std::string_view name);

  EventStream& events();
  // Brings every event so far to the subscribers of events(), those of a JVM's own recording too.
  void flush_events();
  // Whether the allocator has this type, which it then records. Empty if it cannot say.
  std::optional<bool> offers_event(const std::string& type);
  // Skips the case if the allocator says that it has no such type.
  void enable_event(const std::string& type);
  std::string gc_log();

  const std::filesystem::path& case_folder() const;  // kept with the results
  std::filesystem::path jdk_home();                  // skips the case unless the allocator is a JVM

  // Adds to one of the case's counts. It takes a lock, so call it by the iteration, not by the operation.
  void add(const std::string& count_name, uint64_t amount = 1);

  // These end the case for all threads. So does an exception that leaves the workload.
  [[noreturn]] void fail(const std::string& kind, const std::string& message);
  [[noreturn]] void fail(const Finding& finding);
  [[noreturn]] void skip(const std::string& reason);            // the allocator lacks a capability
  [[noreturn]] void leave_untested(const std::string& reason);  // this heap or machine cannot show the stress

 private:
  MutatorThread& thread_;
  Random random_;
  uint64_t iterations_ = 0;
};

}  // namespace heapstress

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace heapstress {

constexpr uint32_t kMaxThreads = 1024;

// Ways to force rare paths. Zero or false leaves each one off.
struct Modes {
  bool swarm = false;                   // the seed picks further modes
  bool deterministic = false;           // one mutator at a time, in seeded order
  bool calls_only = false;              // ignore the plugin's fast paths
  bool check_every_collection = false;  // a checkpoint after each one
  bool until_proved = false;            // go on past `iterations` while the stress has not happened
  uint64_t collect_every = 0;           // allocations on a thread between forced collections
  uint64_t delay_one_in = 0;            // operations for each random delay
  uint64_t fail_copy_every = 0;         // copies for each injected failure
  uint64_t mark_stack_entries = 0;      // where the mark stack overflows

  bool operator==(const Modes&) const = default;
};

enum class CaseKind {
  kStressor,   // `workload` names a stressor
  kBenchmark,  // `workload` names a benchmark
  kProgram,    // `workload` is the path of a compiled .cpp test
  kScript,     // `workload` is the path of a list of operations
  kMalloc,     // `workload` names a malloc workload
  kDescribe,   // only reports what the allocator offers or, without one, what the worker does
};

// All that a worker process needs to run one case. Zero leaves a number to the workload.
struct CaseSpec {
  std::string id;
  CaseKind kind = CaseKind::kStressor;
  std::string workload;
  std::map<std::string, std::string> options;  // the workload's own
  std::vector<std::string> arguments;          // of a .cpp test

  std::string allocator = "g1";    // a bundled name or an absolute path
  std::vector<std::string> flags;  // -X flags; of two that set one option, the later wins

  std::map<std::string, std::string> environment;  // set for the worker
  std::vector<std::string> extensions;             // absolute paths of the libraries that --load names
  uint64_t seed = 0;
  uint32_t threads = 0;
  double seconds = 0;
  uint64_t iterations = 0;        // on each thread. With `seconds` too, the first limit reached ends the run.
  uint64_t total_iterations = 0;  // on all threads together; a deterministic replay ends where its run did
  Modes modes;

  bool checked = true;        // only benchmarks run without the oracle
  bool checks_events = true;  // off in those of the shrinker's trials that do not need stacks
  bool record_operations = false;

  std::vector<std::string> tolerated_kinds;  // a checker's finding of such a kind does not end the case
  bool waits_at_finding = false;             // for a debugger or a core file
  double timeout_seconds = 0;
  double stall_seconds = 0;  // without progress
  uint64_t max_resident_bytes = 0;
};

}  // namespace heapstress

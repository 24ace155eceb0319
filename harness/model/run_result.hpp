#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/case_result.hpp"

namespace heapstress {

constexpr uint32_t kMaxShards = 100000;

// Part `index`, counted from 1, of `count`. A run that is not split has a count of zero.
struct Shard {
  uint32_t index = 0;
  uint32_t count = 0;
  std::string selection;  // a fingerprint of what was split, which all the parts share

  bool operator==(const Shard&) const = default;
};

enum class FailureState {
  kNew,    // seen in this run, and either never before or not since it was fixed
  kKnown,  // seen in this run and before
  kFlaky,  // a seed that showed it has also passed on the same build
  kFixed,  // its seeds pass on another build, or its cases have passed too often for luck
};

// How a seed that has shown a failure fared in this run.
struct FailingSeed {
  std::string case_id;
  uint64_t seed = 0;
  uint64_t hits = 0;
  uint64_t passes = 0;
};

// All the hits of one bug in a nightly run.
struct FailureGroup {
  std::string signature;  // allocator, kind and top frames
  FailureState state = FailureState::kNew;
  std::string message;
  std::string first_seen;  // UTC, as "2026-03-01T02:00:00Z"
  std::string last_seen;
  std::string first_build_id;  // of the allocator when it was first seen
  uint64_t hits = 0;           // in this run
  uint64_t attempts = 0;       // its hits, and the passes in this run of the cases that have ever shown it
  std::string case_id;         // the case that holds its evidence; empty if this run did not see it
  std::string rerun;
  std::string build_id;         // of the allocator in this run
  std::set<std::string> cases;  // that have shown it
  std::vector<FailingSeed> seeds;
};

struct TrendPoint {
  std::string night;  // when that run started
  double value = 0;
};

// One measure of one case over recent nights, oldest first and ending with this run.
struct Trend {
  std::string case_id;
  std::string measure;  // with its unit, as "allocations_per_second"
  std::vector<TrendPoint> points;
  std::string change;  // "better" or "worse" if the last point lies beyond the noise of the others
};

// What result.json holds.
struct RunResult {
  std::string command;       // as "stress"
  std::string command_line;  // quoted for a shell
  std::string version;
  std::string host;
  std::string started;  // UTC, as "2026-03-01T02:00:00Z"
  double seconds = 0;
  bool complete = false;  // false while it runs, and after Ctrl-C or a kill
  bool nightly = false;   // each case then stands for all the runs of one test, and counts them as "runs"
  Shard shard;
  Verdict verdict = Verdict::kNotRun;
  std::vector<CaseResult> cases;
  std::vector<FailureGroup> failures;  // of a nightly run
  std::vector<Trend> trends;           // of a nightly run with a history
};

// Both take the result folder, and throw a FileError that names the file and the cause.
void write_result_file(const RunResult& run, const std::filesystem::path& folder);
RunResult read_result_file(const std::filesystem::path& folder);

// Whether the folder has a result.json of ours. Its subfolder "cases" is then ours too.
bool holds_a_result(const std::filesystem::path& folder);

// A reader of a campaign's stream of results. Any thread may call. Paths in results are relative to `folder`.
class ResultConsumer {
 public:
  virtual ~ResultConsumer() = default;

  virtual void on_status(std::string_view /*activity*/, const Counts& /*so_far*/) {}
  virtual void on_text(std::string_view /*text*/) {}
  virtual void on_case(const CaseResult& /*result*/, const std::filesystem::path& /*folder*/) {}
  // At the end, and also earlier if a campaign must wait for something.
  virtual void on_run(const RunResult& /*run*/, const std::filesystem::path& /*folder*/) {}
};

using ResultConsumers = std::vector<std::unique_ptr<ResultConsumer>>;

}  // namespace heapstress

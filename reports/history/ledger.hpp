#pragma once

#include <map>
#include <string>

#include "harness/model/case_result.hpp"
#include "harness/model/run_result.hpp"

namespace heapstress {

// The finding that a failed case is grouped by. A case without one gets one, made of its verdict and reason.
Finding& principal_finding(CaseResult& result);

// " in copy_object < scan_card < evacuate", or nothing if no stack is known to be the guilty one.
std::string place_of(const Finding& finding);

// What the hits of one bug have in common: "g1: crash in copy_object < scan_card < evacuate".
std::string signature_of(const Finding& finding, const std::string& allocator, const std::string& test);

// Among the counts of a sum: a seed that reached what no other run of the night did. It is no amount.
constexpr const char* kKeptSeedCount = "kept_seed";

// Sums a night's runs into its result: one case for each test, allocator and set of flags, and one group for
// each bug. Its size follows the number of cases and bugs, never the number of runs. Only the first hit of a
// bug keeps its evidence.
class Ledger {
 public:
  explicit Ledger(RunResult& night);

  // What one run changed. The pointers last until the next call.
  struct Change {
    const CaseResult* sum = nullptr;
    std::vector<const FailureGroup*> failures;
  };
  // Each fault of a failed run must have its signature.
  Change add_run(CaseResult run, const std::string& now);
  // Puts a shrunk finding, with any new files, in the place of its group's evidence.
  Change replace_evidence(const Finding& finding, const std::map<std::string, std::string>& files);

  // For sums from another shard: first its cases, then its failures.
  void drop_repeated_evidence(CaseResult& sum) const;
  CaseResult& add_sum(CaseResult sum);
  FailureGroup& add_failure(const FailureGroup& failure);

  bool has_evidence_of(const std::string& signature) const;
  const CaseResult* find_case(const std::string& id) const;
  void count_attempts(FailureGroup& failure) const;

 private:
  std::vector<const FailureGroup*> count_pass(const std::string& case_id, uint64_t seed);

  RunResult& night_;
  std::map<std::string, size_t> case_places_;
  std::map<std::string, size_t> failure_places_;
};

}  // namespace heapstress

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "harness/model/case_result.hpp"

namespace heapstress {

enum class RequirementStatus {
  kMet,
  kUnsupported,
  kUntested,  // its situation was not brought about
  kBroken,
};

struct RequirementResult {
  std::string name;
  std::string description;
  RequirementStatus status = RequirementStatus::kMet;
  std::string reason;   // why it is unsupported or untested
  bool waived = false;  // it is broken only by findings of allowed kinds
  std::vector<std::string> case_ids;
  std::vector<uint64_t> seeds;  // one for each case
  double seconds = 0;
  Counts work;  // summed over its cases
  std::vector<Finding> findings;
};

struct Waiver {
  std::string kind;         // empty for any
  std::string requirement;  // likewise
  uint64_t findings = 0;
};

// What certificate.json holds.
struct Certificate {
  std::string allocator;
  std::string kind;  // "malloc" or "collector"
  std::string path;
  std::string sha256;
  std::string build_id;
  std::vector<std::string> flags;
  std::map<std::string, std::string> identity, environment;  // as in a CaseResult
  std::vector<std::string> extensions;
  std::vector<std::string> capabilities;  // of a malloc library: the entry points that it owns

  std::string harness_version;
  std::string host;
  std::string started;
  std::string profile;
  uint64_t seed = 0;
  bool is_partial = false;  // under --only

  std::vector<RequirementResult> requirements;
  std::vector<Waiver> waivers;
  std::vector<std::string> never_reached;                                      // rare situations
  std::vector<std::string> unreached_functions;                                // of an instrumented build
  std::vector<std::string> combinations_reached, combinations_not_reached;     // as "pin/large/failed-copy"
  uint64_t largest_size_served_bytes = 0, largest_alignment_served_bytes = 0;  // by a malloc library
};

// Failed if a requirement is broken without a waiver; not-run if one is untested or none is met.
Verdict verdict_of(const Certificate& certificate);
std::string why_not_certified(const Certificate& certificate);  // if it is not-run

std::string certificate_json(const Certificate& certificate);
std::string certificate_table(const Certificate& certificate);

}  // namespace heapstress

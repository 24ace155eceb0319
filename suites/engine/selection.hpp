#pragma once

#include <map>
#include <set>

#include "harness/model/run_result.hpp"
#include "suites/engine/platform.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {

struct Problem {
  std::string place;  // "file:line"
  std::string bugs;
  bool applies_here = true;
};

// By test id.
using ProblemList = std::map<std::string, Problem>;

// Adds lines of the form "test[#id] bug[,bug] platform[,platform] free text". Of two lines for one test the
// later wins.
void parse_problem_list(const std::filesystem::path& file, std::string_view text,
                        const std::set<std::string>& host_platforms, ProblemList& list, Warnings& warnings);

// Depends on the id alone, so adding a test moves no other.
bool is_in_shard(std::string_view id, const Shard& shard);

struct StatusFilter {
  std::set<std::string> wanted;             // of "pass", "fail", "error" and "notrun"
  std::map<std::string, Verdict> previous;  // by test id
};

struct Criteria {
  std::vector<std::string> targets;
  std::filesystem::path bundled_suites;
  std::vector<std::string> keyword_expressions;  // all must hold
  std::vector<std::filesystem::path> exclude_lists;
  std::vector<std::filesystem::path> match_lists;
  bool refuse_stale_lines = false;
  std::optional<StatusFilter> status;
  Shard shard;
  // Which of these Java tests jtreg leaves out for their @requires. Without an answer, they are judged here.
  std::function<std::optional<std::set<const TestDescription*>>(const std::vector<const TestDescription*>&)>
      ask_jtreg;
};

// Why a test was left out, in the order in which the filters apply.
enum class Exclusion { kNone, kOtherShard, kProblemList, kMatchList, kKeywords, kRequirements, kStatus };

struct Candidate {
  TestDescription test;
  Exclusion exclusion = Exclusion::kNone;
  std::string reason;
};

struct Selection {
  std::vector<Candidate> candidates;  // every description that the targets reach
  // Equal for runs that split the same tests. It leaves out @requires, so shards may run on unlike machines.
  std::string fingerprint;
};

// Throws a FileError for a bad target, suite file or keyword expression.
Selection select(const Criteria& criteria, const Platform& platform, Warnings& warnings);

}  // namespace heapstress::suites

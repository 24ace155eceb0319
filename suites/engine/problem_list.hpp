#pragma once

#include <map>
#include <set>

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

}  // namespace heapstress::suites

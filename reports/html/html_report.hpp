#pragma once

#include <string>
#include <vector>

#include "harness/model/run_result.hpp"
#include "reports/html/timeline.hpp"

namespace heapstress::html {

struct CaseCharts {
  size_t case_place = 0;  // in RunResult::cases
  Timeline timeline;      // of a collector
  Series resident;        // of a malloc library: seconds, and bytes
  Series live;
  bool only_the_end = false;  // the earlier part of the recording was not read
  size_t run = 1, runs = 1;   // among those of the case that left a file to chart
  std::string problem;        // why its file could not be read, or not to the end
};

// What the page shows besides the result itself.
struct Attachments {
  std::vector<CaseCharts> charts;  // the most wanted first
  size_t chartable_cases = 0;      // those with a recording or a footprint, read or not
  std::string folder;              // for commands that name a file in it
  std::string certificate_json;    // empty if there is none
};

// The places of the run's cases, in the order in which they get room on the page: one failure of each sort,
// the other failures, the passes from the longest pause and then the longest run down, and what did not run.
std::vector<size_t> cases_by_interest(const RunResult& run);

// One page that needs no other file, and is smaller than 10 MB whatever it is given.
std::string html_report(const RunResult& run, const Attachments& attachments);

}  // namespace heapstress::html

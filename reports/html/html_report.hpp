#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/model_json.hpp"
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

// Writes report.html, with charts from the cases' files and the folder's certificate. A case's file that
// cannot be read is named on the page.
void write_html_file(const RunResult& run, const std::filesystem::path& result_folder);

// The JSON that the page's scripts draw, fit to stand in a script element.
std::string page_data(const RunResult& run, const Attachments& attachments);

// The first finding that is not a note, or else the first note. Null if there is neither.
const Finding* leading_finding(const CaseResult& result);

// How text from tests and allocators gets onto the page.

constexpr size_t kNameBytes = 200;

// Valid UTF-8 with control characters made visible. Beyond `most_bytes`, the middle gives way to an ellipsis.
std::string readable(std::string_view bytes, size_t most_bytes);

// The same for the first line alone, which loses its end instead.
std::string readable_start(std::string_view bytes, size_t most_bytes);

// JSON that can stand in a script element, as it has no '<'.
std::string script_json(const Json& json);

// What is left of a share of the page.
class Room {
 public:
  explicit Room(size_t bytes) : bytes_left_(bytes) {}

  // False, with nothing taken, if `json` does not fit.
  bool take(const Json& json);
  // This room with `bytes` more.
  Room& widen(size_t bytes);

 private:
  size_t bytes_left_;
};

}  // namespace heapstress::html

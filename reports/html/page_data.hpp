#pragma once

#include <string>

#include "reports/html/html_report.hpp"

namespace heapstress::html {

// The JSON that the page's scripts draw, fit to stand in a script element.
std::string page_data(const RunResult& run, const Attachments& attachments);

// The first finding that is not a note, or else the first note. Null if there is neither.
const Finding* leading_finding(const CaseResult& result);

}  // namespace heapstress::html

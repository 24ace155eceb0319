#pragma once

#include "harness/model/model_json.hpp"
#include "reports/html/html_report.hpp"

namespace heapstress::html {

Json charts_json(const CaseCharts& charts);

// To six significant digits, which keeps the text short.
double rounded(double value);

}  // namespace heapstress::html

#pragma once

#include "harness/model/result_consumer.hpp"

namespace heapstress {

// The console, junit.xml and report.html.
ResultConsumers standard_reports();

}  // namespace heapstress

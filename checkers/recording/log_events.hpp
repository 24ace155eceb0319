#pragma once

#include <functional>
#include <iosfwd>

#include "harness/model/event.hpp"
#include "harness/model/finding.hpp"

namespace heapstress {

// Reads the GC log of any JVM, and passes on its collections as the events that a recording would have.
// Finds "wrong-log". Returns false if the text has nothing of a GC log.
bool read_log_as_events(std::istream& log, const std::function<void(const Event&)>& on_event,
                        const std::function<void(Finding)>& on_finding);

}  // namespace heapstress

#pragma once

namespace heapstress {

// From now on a fatal signal in this process is reported on the channel, and the process stops where it is,
// so that the supervisor can read the stack. A handler that is installed later, as the JVM's is, goes first.
void report_crashes();

}  // namespace heapstress

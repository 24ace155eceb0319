// Holds a concurrent cycle at one of HotSpot's breakpoints.
//
// G1 goes on with its pauses while a cycle is held. ZGC does not: a thread that finds no memory
// waits for the end of the cycle, and so for ever. Every call that may wait for the collector is therefore
// marked as a PossibleStall, and a watching thread ends the hold when one of them does not return.
#pragma once

#include <heapstress/tables.h>

namespace heapstress::hotspot::cycle_control {

void set_up();
void start_unless_running();
// Of ZGC, whose cycles otherwise count only as collections: those that have been held and let go.
uint64_t held_cycles();
// A held cycle would not notice that a full collection has abandoned it, and no other could start.
void release_if_abandoned();
// Runs a collection that cannot begin while a cycle is held.
void collect_without_hold(void (*collect)());

class PossibleStall {
 public:
  PossibleStall();
  ~PossibleStall();
  PossibleStall(const PossibleStall&) = delete;
  PossibleStall& operator=(const PossibleStall&) = delete;
};

extern const hs_breakpoints_table kBreakpointsTable;

}  // namespace heapstress::hotspot::cycle_control

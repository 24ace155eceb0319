#pragma once

namespace heapstress {

// From now on SIGINT, SIGTERM and SIGHUP stop every supervised process, and leave it to the caller to save
// its results and exit. A second SIGINT ends the program at once.
void catch_interrupts();

// Loops that start cases must end once this is true.
bool interrupted();

// Becomes readable, and stays so, once interrupted() is true.
int interrupt_descriptor();

}  // namespace heapstress

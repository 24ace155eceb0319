#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "harness/run/stressor.hpp"

namespace heapstress::java {

using Flags = std::vector<std::string>;
using Parts = std::vector<uint32_t>;

// A Java program that checks itself, and needs nothing of heapstress. It ends by printing the line
// "PASSED NAME=COUNT..." or "FAILED KIND MESSAGE". Any of its numbered parts may be left out.
struct Program {
  std::string class_name;  // also names its file among the installed ones, into which `generate` goes
  uint32_t part_count = 0;
  std::function<std::string(const Parts& kept)> generate;
  // The parts to try alone first, from what a failed run said.
  std::function<Parts(const std::string& report)> suspects;
};

// The user's flags come after both lists, and so overrule them.
struct Launch {
  Flags needed;
  Flags drawn;  // shrinking tries without each
};

// The option that every stressor which calls run_program must have.
inline const StressorOption kShrinkOption{"shrink-seconds", 20, "time for making a failing program smaller",
                                          0, 86400};

// Compiles the program, runs it in a new JVM for each launch, and adds its counts to the case's. A failure is
// shrunk, and ends the case with the Java file as its reproducer.
void run_program(Mutator& mutator, Controller& controller, const Program& program,
                 const std::vector<Launch>& launches);

}  // namespace heapstress::java

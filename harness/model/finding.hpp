#pragma once

#include <string>
#include <vector>

namespace heapstress {

struct Frame {
  std::string function;  // qualified, without parameters
  std::string file;
  int line = 0;
  bool inlined = false;

  bool operator==(const Frame&) const = default;
};

using Stack = std::vector<Frame>;  // innermost first

struct ThreadStack {
  std::string thread;
  Stack frames;
};

enum class Grade {
  kViolation,  // breaks the plugin ABI, C, POSIX or the function's manual
  kDefect,     // a real fault that breaks no clause
  kNote,       // a permitted difference; never fails a run
};

struct Finding {
  std::string kind;  // as "stale-edge"
  Grade grade = Grade::kViolation;
  std::string message;
  std::string reproducer;  // a file: relative to the case's folder in a worker, to the result folder after
  std::vector<ThreadStack> stacks;
  std::vector<std::string> steps;  // of the shrunk case, for a person to read
  std::string signature;           // of its failure group, in a nightly run
};

}  // namespace heapstress

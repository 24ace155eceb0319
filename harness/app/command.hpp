#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heapstress {

using Arguments = std::vector<std::string>;

enum ExitCode : int {
  kExitPassed = 0,
  kExitNothingRan = 1,
  kExitFailed = 2,
  kExitError = 3,
  kExitUsage = 4,
  kExitBadFile = 5,
  kExitInterrupted = 130,
};

struct Command {
  std::string_view name;
  std::string_view operands;  // as "STRESSOR..."
  std::string_view summary;   // one line
  std::string_view examples;  // lines for --help
  // Gets what follows the command's name, and returns the exit code. It may throw UsageError or FileError.
  int (*run)(const Arguments& arguments);
};

// Each file under commands/ defines one of these at namespace scope.
struct CommandRegistration {
  explicit CommandRegistration(const Command& command);
};

// Runs the command that `arguments` begins with, and turns what it throws into a message and an exit code.
int run_command_line(const Arguments& arguments);

// What run_command_line was given.
const Arguments& program_arguments();

// The words as one line that a POSIX shell splits into the same words.
std::string shell_words(const Arguments& words);
// shell_words with this program in front: "heapstress" if PATH finds it, and otherwise its path.
std::string heapstress_command(const Arguments& arguments);

}  // namespace heapstress

#pragma once

#include <stdexcept>

namespace heapstress {

// The user asked for something that makes no sense: exit code 4. The message is one line.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A file, suite or library is missing or unusable: exit code 5. The message is one line.
struct FileError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace heapstress

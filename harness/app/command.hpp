#pragma once

#include <map>
#include <string_view>

#include "harness/campaign/campaign.hpp"
#include "reports/reports.hpp"

namespace heapstress {

struct Command {
  std::string_view name;
  Scope scope;
  std::string_view operands;  // as "STRESSOR..."
  std::string_view summary;   // one line
  std::string_view examples;  // lines for --help

  // Returns the exit code. It may throw UsageError or FileError.
  int (*run)(const Options& options);
  Arguments (*translate)(const Arguments& arguments) = nullptr;  // from another program's spellings
};

// Each command's file defines one of these at namespace scope.
struct CommandRegistration {
  explicit CommandRegistration(const Command& command);
};

std::map<std::string, Command>& registered_commands();

std::string help_of(const Command& command);
std::string manual_page(std::string_view overview);  // in roff
std::string bash_completion();

}  // namespace heapstress

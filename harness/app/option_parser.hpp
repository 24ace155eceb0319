#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "harness/app/command.hpp"
#include "harness/base/errors.hpp"

namespace heapstress {

// Thrown by OptionParser::parse on --help. The command's help is printed around `options`.
struct HelpRequest : UsageError {
  explicit HelpRequest(std::string text) : UsageError("--help is out of place"), options(std::move(text)) {}
  std::string options;
};

struct ParsedArguments {
  Arguments operands;
  Arguments allocator_flags;  // those that start with -X, in order
};

// Boost.Program_options behind a header that is quick to compile. `names` is "threads,t" or "seed".
// An option with empty help is left out of --help. Of a repeated option, the last value wins.
class OptionParser {
 public:
  using Handler = std::function<void(const std::string& value)>;

  void add_switch(const std::string& names, bool& target, const std::string& help);
  void add_text(const std::string& names, const std::string& value_name, std::string& target,
                const std::string& help);
  void add_list(const std::string& names, const std::string& value_name, Arguments& target,
                const std::string& help);  // each use appends
  void add_count(const std::string& names, uint64_t& target, const std::string& help, uint64_t lowest = 0,
                 uint64_t highest = UINT64_MAX);
  void add_duration(const std::string& names, double& target_seconds, const std::string& help);  // above zero
  void add_size(const std::string& names, uint64_t& target_bytes, const std::string& help);
  // `handler` is called for each use, in order.
  void add_value(const std::string& names, const std::string& value_name, Handler handler,
                 const std::string& help);

  bool has(const std::string& long_name) const;

  // Fills the targets. Throws a UsageError that names the cause, and the nearest option to an unknown one.
  ParsedArguments parse(const Arguments& arguments) const;

 private:
  struct Option {
    std::string names;
    std::string value_name;  // empty for a switch
    Handler handler;
    std::string help;
  };
  const Option* find(const std::string& long_name) const;

  std::vector<Option> options_;
};

// parse_count, within bounds.
uint64_t parse_count_in(const std::string& text, const std::string& what, uint64_t lowest, uint64_t highest);

}  // namespace heapstress

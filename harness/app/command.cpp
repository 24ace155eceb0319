#include "harness/app/command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>

#include "harness/app/option_parser.hpp"
#include "harness/base/installation.hpp"
#include "harness/base/suggestion.hpp"
#include "harness/supervise/interrupt.hpp"

namespace heapstress {
namespace {

std::map<std::string, Command>& registered_commands() {
  static std::map<std::string, Command> commands;
  return commands;
}

Arguments given_arguments;

void print_overview() {
  fmt::print(
      "heapstress: a stress-test harness for garbage collectors and malloc libraries\n\n"
      "Usage: heapstress COMMAND [ARGUMENTS]\n\nCommands:\n");
  for (const auto& [name, command] : registered_commands()) fmt::print("  {:<10}{}\n", name, command.summary);
  fmt::print(
      "\nExamples:\n"
      "  heapstress stress remembered-set -t 4 --time 10s\n"
      "  heapstress certify /usr/lib/x86_64-linux-gnu/libjemalloc.so.2\n\n"
      "Exit codes: 0 all passed, 1 nothing ran, 2 a case failed or crashed, 3 a case timed out or was in\n"
      "error, 4 bad usage, 5 a missing or unusable file, 130 interrupted.\n\n"
      "'heapstress COMMAND --help' explains a command, and 'heapstress --version' prints the version.\n");
}

void print_help(const Command& command, const std::string& options) {
  fmt::print("Usage: heapstress {} [OPTIONS] {}\n\n{}\n\n{}\nExamples:\n", command.name, command.operands,
             command.summary, options);
  std::istringstream examples{std::string(command.examples)};
  for (std::string line; std::getline(examples >> std::ws, line);) fmt::print("  {}\n", line);
}

int run_named_command(const std::string& name, const Arguments& arguments) {
  const auto found = registered_commands().find(name);
  if (found == registered_commands().end()) {
    Arguments names = {"--help", "--version"};
    for (const auto& known : registered_commands()) names.push_back(known.first);
    throw UsageError(fmt::format("unknown command '{}'{}", name, suggestion(name, names)));
  }
  try {
    return found->second.run(arguments);
  } catch (const HelpRequest& request) {
    print_help(found->second, request.options);
    return kExitPassed;
  }
}

int dispatch(const Arguments& arguments) {
  if (arguments.empty()) throw UsageError("no command given; 'heapstress --help' lists them");
  const std::string& first = arguments[0];
  if (first == "--version") {
    fmt::print("heapstress {}\n", installation::version());
  } else if (first != "--help" && first != "-h" && first != "help") {
    return run_named_command(first, {arguments.begin() + 1, arguments.end()});
  } else if (arguments.size() > 1) {
    return run_named_command(arguments[1], {"--help"});
  } else {
    print_overview();
  }
  return kExitPassed;
}

int complain(const std::exception& error, ExitCode code) {
  std::fflush(stdout);
  if (interrupted()) code = kExitInterrupted;
  fmt::print(stderr, "heapstress: {}\n", error.what());
  return code;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-+=:,./@%").find(letter) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return quoted + "'";
}

std::string program_word() {
  const auto program = installation::prefix() / "bin/heapstress";
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "");
  std::error_code ignored;
  for (std::string folder; std::getline(folders, folder, ':');) {
    const auto found = std::filesystem::path(folder) / "heapstress";
    if (!std::filesystem::is_regular_file(found, ignored)) continue;
    if (std::filesystem::equivalent(found, program, ignored)) return "heapstress";
    break;
  }
  return shell_word(program);
}

}  // namespace

CommandRegistration::CommandRegistration(const Command& command) {
  registered_commands().emplace(command.name, command);
}

int run_command_line(const Arguments& arguments) {
  given_arguments = arguments;
  try {
    return dispatch(arguments);
  } catch (const UsageError& error) {
    return complain(error, kExitUsage);
  } catch (const FileError& error) {
    return complain(error, kExitBadFile);
  } catch (const std::filesystem::filesystem_error& error) {
    return complain(error, kExitBadFile);
  } catch (const std::exception& error) {
    return complain(error, kExitError);
  }
}

const Arguments& program_arguments() { return given_arguments; }

std::string shell_words(const Arguments& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

std::string heapstress_command(const Arguments& arguments) {
  static const std::string program = program_word();
  return program + " " + shell_words(arguments);
}

}  // namespace heapstress

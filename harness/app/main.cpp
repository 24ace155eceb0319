#include <fmt/format.h>

#include <map>
#include <random>

#include "harness/app/command.hpp"
#include "harness/base/installation.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/supervise/interrupt.hpp"
#include "stressors/malloc/catalogue.hpp"

namespace heapstress {
namespace {

std::string overview() {
  std::string text =
      "heapstress: a stress-test harness for garbage collectors and malloc libraries\n\n"
      "Usage: heapstress COMMAND [ARGUMENTS]\n\nCommands:\n";
  for (const auto& [name, command] : registered_commands())
    text += fmt::format("  {:<10}{}\n", name, command.summary);
  return text +
         "\nExamples:\n"
         "  heapstress stress remembered-set -t 4 --time 10s\n"
         "  heapstress certify /usr/lib/x86_64-linux-gnu/libjemalloc.so.2\n\n"
         "Exit codes: 0 all passed, 1 something is untested, 2 a case failed or crashed, 3 a case timed out "
         "or "
         "was in\n"
         "error, 4 bad usage, 5 a missing or unusable file, 130 interrupted.\n\n"
         "'heapstress COMMAND --help' explains a command, and 'heapstress --version' prints the version.\n"
         "--manual and --completion print a manual page and a completion script for bash.\n";
}

int run_named_command(const std::string& name, const Arguments& arguments) {
  const auto found = registered_commands().find(name);
  if (found == registered_commands().end()) {
    Arguments names = {"--help", "--version"};
    for (const auto& known : registered_commands()) names.push_back(known.first);
    throw UsageError(fmt::format("unknown command '{}'{}", name, suggestion(name, names)));
  }
  const Command& command = found->second;
  Options options{.command = name, .arguments = arguments};
  std::random_device device;
  options.common.seed = std::uniform_int_distribution<uint64_t>()(device);
  try {
    options = parse_options(command.scope,
                            command.translate != nullptr ? command.translate(arguments) : arguments, options);
  } catch (const HelpRequest&) {
    fmt::print("{}", help_of(command));
    return kExitPassed;
  }
  if (!options.common.extensions.empty()) catalogue_with(options.common.extensions);  // refuses a bad one
  for (const std::string& extension : options.common.extensions) add_malloc_workloads(extension);
  return command.run(options);
}

int dispatch(const Arguments& arguments) {
  if (arguments.empty()) throw UsageError("no command given; 'heapstress --help' lists them");
  const std::string& first = arguments[0];
  if (first == "--version") {
    fmt::print("heapstress {}\n", installation::version());
  } else if (first == "--manual" || first == "--completion") {
    fmt::print("{}", first == "--manual" ? manual_page(overview()) : bash_completion());
  } else if (first != "--help" && first != "-h" && first != "help") {
    return run_named_command(first, {arguments.begin() + 1, arguments.end()});
  } else if (arguments.size() > 1) {
    return run_named_command(arguments[1], {"--help"});
  } else {
    fmt::print("{}", overview());
  }
  return kExitPassed;
}

int complain(const std::exception& error, ExitCode code) {
  std::fflush(stdout);
  if (interrupted()) code = kExitInterrupted;
  fmt::print(stderr, "heapstress: {}\n", error.what());
  return code;
}

}  // namespace

std::map<std::string, Command>& registered_commands() {
  static std::map<std::string, Command> commands;
  return commands;
}

CommandRegistration::CommandRegistration(const Command& command) {
  registered_commands().emplace(command.name, command);
}

}  // namespace heapstress

int main(int argc, char** argv) {
  using namespace heapstress;
  try {
    return dispatch({argv + 1, argv + argc});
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

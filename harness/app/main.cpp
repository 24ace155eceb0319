// The table of commands, and what follows from it: dispatch, help, the manual page and completion.

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <random>

#include "harness/app/commands.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/campaign/allocator.hpp"
#include "harness/supervise/process.hpp"
#include "stressors/malloc/catalogue.hpp"
#include "suites/nightly/night.hpp"
#include "suites/runner/test_runner.hpp"

namespace heapstress {
namespace {

struct Command {
  std::string_view name;
  Scope scope;
  std::string_view operands;  // as "STRESSOR..."
  std::string_view summary;   // one line
  std::string_view examples;  // lines for --help

  int (*run)(const Options& options);
  Arguments (*translate)(const Arguments& arguments) = nullptr;  // from another program's spellings
};

const Command kCommands[] = {
    {"bench", kInBench, "WORKLOAD [-XFLAG...]",
     "Time a fixed workload: eden, trees, remset, lru or humongous", R"(
    heapstress bench trees -t 2
    heapstress bench lru -XX:MaxGCPauseMillis=10
    heapstress bench remset --verify -a parallel)",
     run_bench_command},
    {"certify", kInCertify, "ALLOCATOR [-XFLAG...]",
     "Test a collector or a malloc library against every requirement",
     R"(
    heapstress certify /usr/lib/x86_64-linux-gnu/libmimalloc.so.2
    heapstress certify ./libmine.so --symbol-prefix my_ --allow fork-deadlock
    heapstress certify ./my-collector.so --only weak --fail-fast --seed 7)",
     run_certify_command},
    {"check", kInCheck, "FILE...", "Check .jfr recordings and GC logs, a JVM's included", R"(
    heapstress check recording.jfr gc.log.gz
    heapstress check recording.jfr --print GarbageCollection --print G1MMU)",
     run_check_command},
    {"list", kInList, "", "List allocators, stressors and checkers", R"(
    heapstress list
    heapstress list -a ./my-collector.so
    heapstress list --load ./my-stressors.so)",
     run_list_command},
    {"nightly", kInNightly, "[TARGET...] [-XFLAG...]",
     "Soak suites and stressors over allocators, flags and fresh seeds",
     R"(
    heapstress nightly --budget 8h --history nights.sqlite -a all
    heapstress nightly my-tests graph-fuzz --budget 1h -a ./my-collector.so --flags -Xmx32m --flags '-Xmx1g -Xmn8m'
    heapstress nightly --budget 8h --history nights.sqlite --matrix matrix.json --resume
    heapstress nightly --budget 8h --history nights.sqlite --slurm 16 --slurm-option=--partition=gc)",
     [](const Options& options) { return run_night(options, standard_reports()); }},
    {"replay", kInReplay, "FILE [-XFLAG...]", "Run a failure again, or shrink it to a few steps", R"(
    heapstress replay night/cases/graph-fuzz/failure.replay
    heapstress replay failure.replay --shrink
    heapstress replay failure.replay --debugger gdb
    heapstress replay failure.replay -a ./mended-collector.so --attempts 20)",
     run_replay_command},
    {"report", kInReport, "DIR...", "Merge result folders into one", R"(
    heapstress report shard-1 shard-2 shard-3 --out merged
    heapstress report shards/* --history nights.sqlite)",
     run_report_command},
    {"run", kInRun, "TARGET... [-XFLAG...]",
     "Run jtreg-style tests: a folder, file, file#id, suite:group or bundled suite",
     R"(
    heapstress run smoke
    heapstress run reference -a hotspot -j 2
    heapstress run my-tests -k '!stress' --exclude ProblemList.txt --shard 1/4
    heapstress run stress -stressIterationsFactor 10 -a ./my-collector.so
    heapstress run my-tests/Promotion.cpp#small --repeat 100 --fail-fast)",
     [](const Options& options) { return run_suites(options, standard_reports()); }, translate_jtreg_options},
    {"selftest", kInSelftest, "[FAULT|KIND...]",
     "Show that certification catches deliberately faulty allocators",
     R"(
    heapstress selftest
    heapstress selftest --list
    heapstress selftest cas-skips-card G12 'A*' --seed 7)",
     run_selftest_command},
    {"stress", kInStress, "STRESSOR... [-XFLAG...]", "Run stressors under the checkers, one case for each",
     R"(
    heapstress stress remembered-set eden-fill metaspace
    heapstress stress graph-fuzz -t 16 --time 5m --swarm -Xmx32m -XX:MaxGCPauseMillis=10
    heapstress stress eden-fill -a ./my-collector.so -a g1 --seed 7 --iterations 1000)",
     run_stress_command}};

std::string overview() {
  std::string text =
      "heapstress: a stress-test harness for garbage collectors and malloc libraries\n\n"
      "Usage: heapstress COMMAND [ARGUMENTS]\n\nCommands:\n";
  for (const Command& command : kCommands) text += fmt::format("  {:<10}{}\n", command.name, command.summary);
  return text +
         "\nExamples:\n"
         "  heapstress stress remembered-set -t 4 --time 10s\n"
         "  heapstress certify /usr/lib/x86_64-linux-gnu/libjemalloc.so.2\n\n"
         "Exit codes: 0 all passed, 1 something is untested, 2 a case failed or crashed, 3 a case timed out "
         "or was in\nerror, 4 bad usage, 5 a missing or unusable file, 130 interrupted.\n\n"
         "'heapstress COMMAND --help' explains a command, and 'heapstress --version' prints the version.\n"
         "--manual and --completion print a manual page and a completion script for bash.\n";
}

// Lines that roff shows as they are.
std::string verbatim(std::string_view text) {
  std::string lines = ".nf\n";
  for (const std::string_view line : split(text, '\n')) {
    lines += "\\&" +
             boost::replace_all_copy(boost::replace_all_copy(std::string(line), "\\", "\\e"), "-", "\\-") +
             "\n";
  }
  return lines + ".fi\n";
}

std::string help_of(const Command& command) {
  std::string text = fmt::format("Usage: heapstress {} [OPTIONS] {}\n\n{}\n\n{}\nExamples:\n", command.name,
                                 command.operands, command.summary, options_help(command.scope));
  for (const std::string_view line : split(trim(command.examples), '\n'))
    text += fmt::format("  {}\n", trim(line));
  return text;
}

std::string manual_page(std::string_view overview) {
  std::string page = fmt::format(
      ".TH HEAPSTRESS 1 \"\" \"heapstress {}\"\n.SH NAME\nheapstress \\- stress tests for garbage collectors "
      "and malloc libraries\n.SH DESCRIPTION\n{}",
      installation::version(), verbatim(overview));
  for (const Command& command : kCommands)
    page += fmt::format(".SH heapstress {}\n{}", command.name, verbatim(help_of(command)));
  return page + ".SH SEE ALSO\nThe manual, in share/doc/heapstress beside the program's bin folder.\n";
}

std::string bash_completion() {
  std::string cases;
  for (const Command& command : kCommands) {
    cases +=
        fmt::format("    {}) words='{} --help' ;;\n", command.name, join(option_spellings(command.scope)));
  }
  return fmt::format(R"sh(_heapstress() {{
  local words='' typed=${{COMP_WORDS[COMP_CWORD]}}
  case ${{COMP_WORDS[1]}} in
{}  esac
  if ((COMP_CWORD == 1)); then
    words='{} --help --version'
  elif [[ ${{COMP_WORDS[COMP_CWORD - 1]}} =~ ^(-a|--allocator)$ || ${{COMP_WORDS[1]}} == certify && $typed != -* ]]; then
    words=$("$1" list | sed -n '/^$/q; s/^  \([^ ]*\).*/\1/p')
  elif [[ $typed != -* ]]; then
    words=''
    [[ ${{COMP_WORDS[1]}} != stress ]] || words=$("$1" list | sed -n '/^Stressors/,/^$/ s/^  \([^ ]*\).*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}}
complete -o default -F _heapstress heapstress
)sh",
                     cases, join(names_from(kCommands, &Command::name)));
}

int run_named_command(const std::string& name, const Arguments& arguments) {
  const Command* found = std::ranges::find(kCommands, name, &Command::name);
  if (found == std::end(kCommands)) {
    Arguments names = names_from(kCommands, &Command::name);
    names.insert(names.begin(), {"--help", "--version"});
    throw UsageError(fmt::format("unknown command '{}'{}", name, suggestion(name, names)));
  }
  const Command& command = *found;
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

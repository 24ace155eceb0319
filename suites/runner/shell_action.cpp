#include <fmt/format.h>

#include <cstdlib>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/installation.hpp"
#include "suites/runner/action_run.hpp"

namespace heapstress {
namespace {

// jtreg's variables, and ours. The rest of the user's environment stays out, so that it changes no verdict.
std::map<std::string, std::string> script_environment(const ActionRun& run) {
  const std::vector<std::filesystem::path> sources = run.source_folders();
  const std::string flags = join(run.options.common.flags);
  std::map<std::string, std::string> environment = run.options.common.environment;
  for (const std::string& name : run.options.passed_variables) {
    if (const char* value = std::getenv(name.c_str())) environment.emplace(name, value);
  }
  environment.insert({
      {"TESTFILE", run.test.file},
      {"TESTSRC", sources.front()},
      {"TESTSRCPATH", join({sources.begin(), sources.end()}, ":")},
      {"TESTROOT", run.test.settings->root},
      {"TESTCLASSES", run.scratch},
      {"TESTCLASSPATH", run.scratch},
      {"TESTVMOPTS", flags},
      {"TESTJAVAOPTS", ""},
      {"TESTTIMEOUTFACTOR", fmt::format("{:#}", run.options.timeout_factor)},
      {"FS", "/"},
      {"PS", ":"},
      {"NULL", "/dev/null"},
      {"HEAPSTRESS", installation::prefix() / "bin/heapstress"},
      {"HEAPSTRESS_ALLOCATOR", run.options.common.allocator},
      {"HEAPSTRESS_SEED", std::to_string(run.options.common.seed)},
  });
  for (const char* name : {"PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "JAVA_HOME"}) {
    if (const char* value = std::getenv(name)) environment.emplace(name, value);
  }
  if (const auto java = environment.find("JAVA_HOME"); java != environment.end())
    environment.insert({{"TESTJAVA", java->second}, {"COMPILEJAVA", java->second}});
  return environment;
}

// The shell takes a carriage return or a byte-order mark for part of a command, so it gets a clean copy of
// such a script, under the original's name.
Arguments script_command(const std::filesystem::path& script, const std::filesystem::path& folder) {
  const std::string text = read_file(script);
  const std::string clean = suites::normalize_text(text);
  const size_t first_line = clean.find('\n');
  if (text.compare(0, first_line + 1, clean, 0, first_line + 1) == 0 &&
      text.find("\r\n") == std::string::npos) {
    return {"sh", script};
  }
  write_file(folder / "script", clean);
  return {"sh", "-c", ". " + shell_words({folder / "script"}), script};
}

}  // namespace

CaseResult run_shell_action(const ActionRun& run) {
  const std::string& name = run.action.words.front();
  const std::filesystem::path script = run.test.file.parent_path() / name;
  ProcessSpec spec{.argv = script_command(script, run.folder),
                   .environment = script_environment(run),
                   .inherit_environment = false,
                   .folder = run.scratch,
                   .timeout_seconds = run.timeout_seconds(),
                   .stop_at_ns = run.campaign.stop_at_ns,
                   .max_resident_bytes = run.options.common.max_resident_bytes,
                   .max_output_bytes = run.test.settings->max_output_bytes};
  spec.argv.insert(spec.argv.end(), run.action.words.begin() + 1, run.action.words.end());
  return judge_process(spec, run_process(spec), name, run.folder);
}

}  // namespace heapstress

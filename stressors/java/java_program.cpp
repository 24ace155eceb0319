// Each run is a process of the JDK's own launcher. So it can have flags of its own, and what fails here fails
// in just the same way from the command line in the reproducer.
#include "stressors/java/java_program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <csignal>
#include <numeric>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/model/finding.hpp"
#include "harness/mutator/mutator.hpp"
#include "harness/run/controller.hpp"
#include "harness/supervise/process.hpp"

namespace heapstress::java {
namespace {

namespace fs = std::filesystem;

// Not findings: the JVM did not take the flags, or the machine or heap was too small.
constexpr const char* kRefused = "refused";
constexpr const char* kOutOfMemory = "out-of-memory";

struct Outcome {
  std::string kind;     // empty for a pass
  std::string message;  // of a pass, its counts
  std::string crash_log;
};

std::string last_lines(const std::string& output) {
  constexpr size_t kMostBytes = 600;
  return output.substr(output.size() - std::min(output.size(), kMostBytes));
}

// As "SIGSEGV in V [libjvm.so+0x7a1c] G1ParScanThreadState::trim_queue()+0x2c".
std::string describe_crash(const std::string& crash_log) {
  std::string error, frame, task;
  RE2::PartialMatch(crash_log, R"((?m)^#  (SIG\w+|Internal Error.*))", &error);
  RE2::PartialMatch(crash_log, R"((?m)^# Problematic frame:\n# (.*))", &frame);
  RE2::PartialMatch(crash_log, R"((?m)^Current CompileTask:\n.* (\S+::\S+))", &task);
  return fmt::format("The JVM crashed: {}{}{}", error, frame.empty() ? "" : " in " + frame,
                     task.empty() ? "" : ", compiling " + task);
}

Outcome judge(const ProcessResult& process, const fs::path& crash_file) {
  Outcome outcome;
  if (fs::exists(crash_file)) {
    outcome.crash_log = read_file(crash_file);
    fs::remove(crash_file);
    const bool lacks_memory = outcome.crash_log.find("There is insufficient memory") != std::string::npos;
    outcome.kind = lacks_memory ? kOutOfMemory : "crash";
    outcome.message = lacks_memory ? "the machine is out of memory" : describe_crash(outcome.crash_log);
  } else if (RE2::PartialMatch(process.output, R"((?m)^FAILED (\S+) (.*))", &outcome.kind,
                               &outcome.message)) {
    return outcome;
  } else if (process.ending == Ending::kTimedOut) {
    outcome = {"hang"};
  } else if (process.ending == Ending::kSignaled) {
    outcome = {process.signal == SIGKILL ? kOutOfMemory : "crash",
               "The JVM died of " + signal_name(process.signal)};
  } else if (!process.succeeded() ||
             !RE2::PartialMatch(process.output, "(?m)^PASSED (.*)", &outcome.message)) {
    const auto says = [&](const char* words) { return RE2::PartialMatch(process.output, words); };
    outcome.kind = says("during initialization of VM|Could not create the Java") ? kRefused
                   : says("OutOfMemoryError")                                    ? kOutOfMemory
                                                                                 : "early-exit";
    outcome.message =
        fmt::format("The JVM exited with code {}: {}", process.exit_code, last_lines(process.output));
  }
  return outcome;
}

// For a shell, within a Java comment.
std::string quoted(const std::string& word) {
  if (RE2::FullMatch(word, R"([\w+=:,./@%-]+)")) return word;
  std::string text = boost::replace_all_copy(word, "'", R"('"'"')");
  boost::replace_all(text, "\\u", "\\''u");  // javac would take it for an escape
  std::ranges::replace_if(
      text, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
  return "'" + text + "'";
}

class Runner {
 public:
  Runner(Mutator& mutator, Controller& controller, const Program& program)
      : mutator_(mutator),
        controller_(controller),
        program_(program),
        tools_(controller.jdk_home() / "bin"),
        folder_(controller.case_folder() / fmt::format("java-{}", controller.thread_index())),
        file_name_(program.class_name + ".java"),
        parts_(program.part_count) {
    if (!fs::exists(tools_ / "javac")) controller.skip(fmt::format("{} has no javac", tools_.string()));
    fs::create_directories(folder_);
    std::iota(parts_.begin(), parts_.end(), 0);
  }

  void run(const std::vector<Launch>& launches) {
    for (const Launch& launch : launches) {
      launch_ = launch;
      outcome_ = try_once(parts_, launch_, 0);
      // A drawn flag may not go with one of the user's, or with so small a heap.
      if (outcome_.kind == kRefused || outcome_.kind == kOutOfMemory) {
        controller_.add("java_flags_dropped");
        launch_.drawn.clear();
        outcome_ = try_once(parts_, launch_, 0);
      }
      if (outcome_.kind == kRefused || outcome_.kind == kOutOfMemory) {
        controller_.leave_untested(fmt::format("{} cannot run here: {}", file_name_, outcome_.message));
      }
      if (!outcome_.kind.empty()) fail();
      add_counts();
    }
    fs::remove_all(folder_);
  }

 private:
  std::string source_of(const Parts& parts) const {
    return boost::replace_first_copy(read_file(installation::data_folder() / "java" / file_name_),
                                     "  // GENERATED\n", program_.generate(parts));
  }

  Flags flags_of(const Launch& launch) const {
    // The user's flags have passed the plugin's JVM, so only drawn ones can be unknown to this release.
    Flags flags = {"-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockDiagnosticVMOptions",
                   "-XX:+UnlockExperimentalVMOptions"};
    const std::string collector = fmt::format("-XX:+Use{}GC", controller_.heap().collector);
    if (std::ranges::count(controller_.flags(), collector) == 0) flags.push_back(collector);
    for (const Flags* more : {&launch.needed, &launch.drawn, &controller_.flags()}) {
      flags.insert(flags.end(), more->begin(), more->end());
    }
    flags.emplace_back("-XX:-DisableExplicitGC");
    return flags;
  }

  // Each dot that a program prints is progress, which an operation passes on to the supervisor.
  ProcessResult run_tool(ProcessSpec spec) {
    spec.folder = folder_;
    spec.capture_stacks = false;
    spec.on_output = [this](std::string_view bytes) {
      if (bytes.find_first_not_of('.') == std::string_view::npos) mutator_.drop(r0);
    };
    mutator_.drop(r0);
    return run_process(spec);
  }

  void compile(const Parts& parts) {
    if (parts == compiled_parts_) return;
    write_file(folder_ / file_name_, source_of(parts));
    const ProcessResult javac =
        run_tool({.argv = {tools_ / "javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC",
                           "-J-XX:-UsePerfData", "-proc:none", "-cp", ".", file_name_},
                  .environment = {{"JAVA_TOOL_OPTIONS", ""}, {"_JAVA_OPTIONS", ""}}});
    if (!javac.succeeded())
      throw FileError(fmt::format("javac fails on {}: {}", file_name_, last_lines(javac.output)));
    compiled_parts_ = parts;
  }

  Outcome try_once(const Parts& parts, const Launch& launch, double timeout_seconds) {
    compile(parts);
    Flags words = flags_of(launch);
    words.insert(words.begin(), tools_ / "java");
    words.insert(words.end(), {"-XX:-UsePerfData", "-XX:-CreateCoredumpOnCrash", "-XX:ErrorFile=hs_err.log",
                               "-Xlog:jit+compilation=debug:file=compiled.log:none:filecount=0", "-cp", ".",
                               program_.class_name});
    return judge(run_tool({.argv = words, .timeout_seconds = timeout_seconds}), folder_ / "hs_err.log");
  }

  void add_counts() {
    controller_.add("java_runs");
    std::string name;
    uint64_t count = 0;
    for (re2::StringPiece rest(outcome_.message);
         RE2::FindAndConsume(&rest, R"((\w+)=(\d+))", &name, &count);) {
      controller_.add(name, count);
    }
    const std::string log = read_file(folder_ / "compiled.log");
    const RE2 compilation("(?m) " + program_.class_name + R"(::\w+ (@ \d+ )?\(\d+ bytes\)$)");
    for (re2::StringPiece rest(log); RE2::FindAndConsume(&rest, compilation);)
      controller_.add("java_compilations");
  }

  // Keeps the smaller program if it fails in the same way.
  bool still_fails(const Parts& parts, const Launch& launch) {
    const double seconds_left =
        static_cast<double>(controller_.option(kShrinkOption.name)) - seconds_since(failed_at_ns_);
    if (seconds_left <= 0 || parts.empty()) return false;
    Outcome outcome = try_once(parts, launch, seconds_left);
    if (outcome.kind != outcome_.kind) return false;
    outcome_ = std::move(outcome);
    parts_ = parts;
    launch_ = launch;
    ++repeats_;
    return true;
  }

  // Removes ever shorter stretches of a list.
  template <typename Item>
  void reduce(const std::vector<Item>& list, const auto& accept) {
    for (size_t length = (list.size() + 1) / 2; length > 0; length /= 2) {
      for (size_t start = 0; start < list.size();) {
        std::vector<Item> fewer = list;
        fewer.erase(fewer.begin() + start, fewer.begin() + std::min(start + length, list.size()));
        if (!accept(fewer)) start += length;
      }
    }
  }

  void shrink() {
    failed_at_ns_ = now_ns();
    if (program_.suspects) still_fails(program_.suspects(outcome_.message), launch_);
    if (!launch_.drawn.empty()) still_fails(parts_, {launch_.needed});
    reduce(launch_.drawn, [&](const Flags& fewer) { return still_fails(parts_, {launch_.needed, fewer}); });
    reduce(parts_, [&](const Parts& fewer) { return still_fails(fewer, launch_); });
  }

  [[noreturn]] void fail() {
    shrink();
    Flags words = flags_of(launch_);
    std::ranges::transform(words, words.begin(), quoted);
    // Whether a bug shows often depends on when a collection comes, so one run that passes says little.
    const std::string command =
        fmt::format("javac {} && (for try in $(seq 20); do java {} -cp . {} || exit; done)", file_name_,
                    fmt::join(words, " "), program_.class_name);
    write_file(controller_.case_folder() / file_name_, "// " + command + "\n" + source_of(parts_));
    if (!outcome_.crash_log.empty()) write_file(controller_.case_folder() / "hs_err.log", outcome_.crash_log);
    fs::remove_all(folder_);

    Finding finding = make_finding(outcome_.kind, outcome_.message);
    finding.message +=
        fmt::format("\n{} has {} of the program's {} parts, and {}. It runs without heapstress:\n{}",
                    file_name_, parts_.size(), program_.part_count,
                    repeats_ > 0 ? "has failed again" : "has failed only once", command);
    finding.reproducer = file_name_;
    controller_.fail(finding);
  }

  Mutator& mutator_;
  Controller& controller_;
  const Program& program_;
  const fs::path tools_, folder_;
  const std::string file_name_;
  Parts compiled_parts_;

  // The latest run, and while shrinking the smallest that has failed.
  Parts parts_;
  Launch launch_;
  Outcome outcome_;
  uint64_t failed_at_ns_ = 0;
  uint32_t repeats_ = 0;
};

}  // namespace

void run_program(Mutator& mutator, Controller& controller, const Program& program,
                 const std::vector<Launch>& launches) {
  Runner(mutator, controller, program).run(launches);
}

}  // namespace heapstress::java

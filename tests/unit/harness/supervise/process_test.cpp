#include "harness/supervise/process.hpp"

#include <algorithm>
#include <csignal>
#include <thread>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/supervise/process_table.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

ProcessSpec shell(const std::string& script) {
  return {.argv = {"sh", "-c", script}, .timeout_seconds = 120};
}

TEST_CASE("a process gets its arguments, environment and folder, and gives its output and exit code") {
  ProcessSpec spec = shell("echo \"$GREETING $(pwd)\"; echo oops >&2; exit 7");
  spec.environment = {{"GREETING", "a = b"}};
  spec.folder = "/usr";
  const ProcessResult merged = run_process(spec);
  CHECK(merged.ending == Ending::kExited);
  CHECK(merged.exit_code == 7);
  CHECK(merged.output == "a = b /usr\noops\n");

  spec.separate_errors = true;
  CHECK(run_process(spec).errors == "oops\n");
}

TEST_CASE("the environment can be replaced, and does not act on the reaper") {
  const ProcessResult result = run_process({.argv = {"/usr/bin/env"},
                                            .environment = {{"LD_PRELOAD", "/missing.so"}},
                                            .inherit_environment = false});
  CHECK_THAT(result.output, EndsWith("ignored.\nLD_PRELOAD=/missing.so\n"));
  CHECK(std::count(result.output.begin(), result.output.end(), '\n') == 2);
}

TEST_CASE("a program that cannot start is an error that names it") {
  CHECK_THROWS_WITH(run_process({.argv = {"/no/such/program"}}),
                    "cannot start /no/such/program: No such file or directory");
}

TEST_CASE("death by a signal is told apart from an exit") {
  const ProcessResult result = run_process(shell("kill -USR1 0"));
  CHECK(result.ending == Ending::kSignaled);
  CHECK(signal_name(result.signal) == "SIGUSR1");
}

TEST_CASE("a descendant in another session that holds the pipe neither delays the end nor survives it") {
  const ProcessResult result = run_process(shell("setsid sleep 1000 & echo $!"));
  CHECK(result.succeeded());
  CHECK_FALSE(read_process(std::stoi(result.output)));
}

TEST_CASE("a hang gives the stacks of the whole tree, and kills it") {
  ProcessSpec spec = shell("(setsid sleep 1000 & echo $!); sleep 1000");
  spec.timeout_seconds = 2;
  const ProcessResult result = run_process(spec);
  CHECK(result.ending == Ending::kTimedOut);
  CHECK_FALSE(read_process(std::stoi(result.output)));
  // From glibc 2.41 on, the system call is made some frames further in.
  const auto is_sleep = [](const Frame& frame) {
    return frame.function.find("nanosleep") != std::string::npos;
  };
  const auto sleeps = [&](const ThreadStack& stack) { return std::ranges::any_of(stack.frames, is_sleep); };
  CHECK(std::ranges::count_if(result.stacks, sleeps) == 2);
}

TEST_CASE("progress on the channel keeps a process alive, and silence ends it") {
  ProcessSpec spec = shell("for i in 1 2 3 4 5 6; do echo step >&3; sleep 0.4; done; sleep 1000");
  spec.stall_seconds = 2;
  spec.capture_stacks = false;
  int steps = 0;
  spec.on_channel_line = [&](std::string_view line, RunningProcess& process) {
    steps += line == "step";
    process.note_progress();
  };
  CHECK(run_process(spec).ending == Ending::kStalled);
  CHECK(steps == 6);
}

TEST_CASE("endless output is capped, and does not hold off a deadline") {
  ProcessSpec spec = shell("yes");
  spec.max_output_bytes = 100;
  spec.stop_at_ns = now_ns() + 200'000'000;
  const ProcessResult result = run_process(spec);
  CHECK(result.ending == Ending::kStopped);
  CHECK(result.output.size() < 200);
}

TEST_CASE("the memory of descendants counts towards the limit") {
  ProcessSpec spec = shell("head -c 200M /dev/zero | tail -c 200M | sleep 1000");
  spec.max_resident_bytes = 100 * kMiB;
  spec.capture_stacks = false;
  const ProcessResult result = run_process(spec);
  CHECK(result.ending == Ending::kOutOfMemory);
  CHECK(result.peak_resident_bytes > 100 * kMiB);
}

TEST_CASE("several threads run processes at once") {
  std::vector<std::string> outputs(8);
  {
    std::vector<std::jthread> threads;
    for (size_t index = 0; index < outputs.size(); ++index) {
      threads.emplace_back([&, index] {
        for (int run = 0; run < 10; ++run)
          outputs[index] += run_process(shell("printf " + std::to_string(index))).output;
      });
    }
  }
  for (size_t index = 0; index < outputs.size(); ++index)
    CHECK(outputs[index] == std::string(10, '0' + index));
}

TEST_CASE("capped output keeps the head and the tail, however it arrives") {
  const std::string_view text = "abcdefghijklmnopqrstuvwxyz";
  for (size_t piece = 1; piece <= text.size(); ++piece) {
    CappedOutput capped(6);
    CappedOutput exact(text.size());
    for (size_t start = 0; start < text.size(); start += piece) {
      capped.append(text.substr(start, piece));
      exact.append(text.substr(start, piece));
    }
    CHECK(capped.text() == "abc\n[... 20 bytes left out ...]\nxyz");
    CHECK(exact.text() == text);
  }
}

}  // namespace
}  // namespace heapstress

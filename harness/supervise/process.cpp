// A program is started through a reaper, which owns its process tree. So ending the tree is one message, and
// the reaper's answer means that all of it is gone. One loop watches the program: every tick it reads the
// pipes once, and then checks the limits.
//
// Timeouts run on a clock of the loop's own, which a tick advances by at most kLongestTickSeconds. A job that
// is suspended as a whole therefore loses no time.

#include "harness/supervise/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <optional>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/supervise/descriptor.hpp"
#include "harness/supervise/process_table.hpp"
#include "harness/supervise/reaper/protocol.hpp"

namespace heapstress {
namespace {

[[noreturn]] void throw_cannot_start(const std::string& program, int error) {
  throw FileError(fmt::format("cannot start {}: {}", program, std::strerror(error)));
}

// The reaper's descriptors, by their numbers there.
class ReaperDescriptors {
 public:
  ReaperDescriptors() {
    posix_spawn_file_actions_init(&actions_);
    posix_spawn_file_actions_addopen(&actions_, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclose(&actions_, kChannelDescriptor);
  }
  ~ReaperDescriptors() { posix_spawn_file_actions_destroy(&actions_); }

  // Both return our end.
  Descriptor add_pipe(int number) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) throw_cannot_start("a process", errno);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return connect(Descriptor(ends[0]), Descriptor(ends[1]), number);
  }
  Descriptor add_socket(int number) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
      throw_cannot_start("a process", errno);
    return connect(Descriptor(ends[0]), Descriptor(ends[1]), number);
  }
  void add_copy(int from, int to) { posix_spawn_file_actions_adddup2(&actions_, from, to); }

  const posix_spawn_file_actions_t* finished_actions() {
    posix_spawn_file_actions_addclosefrom_np(&actions_, kFirstUnused);
    return &actions_;
  }

 private:
  static constexpr int kFirstUnused = reaper::kControlDescriptor + 1;

  Descriptor connect(Descriptor ours, const Descriptor& theirs, int number) {
    // Moved out of the way, or an earlier action could overwrite it.
    const Descriptor& moved = theirs_.emplace_back(fcntl(theirs.number(), F_DUPFD_CLOEXEC, kFirstUnused));
    if (!moved.is_open()) throw_cannot_start("a process", errno);
    add_copy(moved.number(), number);
    return ours;
  }

  posix_spawn_file_actions_t actions_;
  std::vector<Descriptor> theirs_;
};

std::vector<std::string> reaper_environment(const ProcessSpec& spec) {
  std::vector<std::string> variables;
  for (char** inherited = environ; spec.inherit_environment && *inherited != nullptr; ++inherited) {
    const std::string variable = *inherited;
    if (spec.environment.contains(variable.substr(0, variable.find('=')))) continue;
    variables.push_back(reaper::kVariablePrefix + variable);
  }
  for (const auto& [name, value] : spec.environment) {
    variables.push_back(fmt::format("{}{}={}", reaper::kVariablePrefix, name, value));
  }
  return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
  return pointers;
}

pid_t spawn_reaper(const ProcessSpec& spec, ReaperDescriptors& descriptors) {
  std::vector<std::string> argv = {installation::worker_folder() / "heapstress-reaper",
                                   spec.folder.empty() ? "." : spec.folder};
  argv.insert(argv.end(), spec.argv.begin(), spec.argv.end());
  std::vector<std::string> environment = reaper_environment(spec);

  // In a group of its own, so that a terminal's Ctrl-C reaches the supervisor alone.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all_signals;
  sigfillset(&all_signals);
  posix_spawnattr_setsigdefault(&attributes, &all_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
  pid_t id = 0;
  const int error = posix_spawn(&id, argv[0].c_str(), descriptors.finished_actions(), &attributes,
                                null_terminated(argv).data(), null_terminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw_cannot_start(argv[0], error);
  return id;
}

template <typename Message>
std::optional<Message> receive_from_reaper(const Descriptor& control) {
  Message message;
  if (TEMP_FAILURE_RETRY(recv(control.number(), &message, sizeof message, 0)) <= 0) return std::nullopt;
  return message;
}

// A program started under a reaper. Destruction kills the program's tree and waits until it is gone.
class ProcessTree {
 public:
  explicit ProcessTree(const ProcessSpec& spec) {
    {
      ReaperDescriptors descriptors;
      output = descriptors.add_pipe(STDOUT_FILENO);
      if (spec.separate_errors) {
        errors = descriptors.add_pipe(STDERR_FILENO);
      } else {
        descriptors.add_copy(STDOUT_FILENO, STDERR_FILENO);
      }
      if (spec.on_channel_line) channel = descriptors.add_pipe(kChannelDescriptor);
      control_ = descriptors.add_socket(reaper::kControlDescriptor);
      reaper_id_ = spawn_reaper(spec, descriptors);
    }
    const auto started = receive_from_reaper<reaper::Started>(control_).value_or(reaper::Started{});
    if (started.error != 0) {
      TEMP_FAILURE_RETRY(waitpid(reaper_id_, nullptr, 0));
      throw_cannot_start(spec.argv.at(0), started.error);
    }
    program_id_ = started.process;
  }

  ~ProcessTree() {
    control_.close();
    TEMP_FAILURE_RETRY(waitpid(reaper_id_, nullptr, 0));
  }

  pid_t reaper_id() const { return reaper_id_; }
  pid_t program_id() const { return program_id_; }

  // The reading ends of its pipes, which never block. Those that the spec does not ask for are closed.
  Descriptor output;
  Descriptor errors;
  Descriptor channel;

  int end_descriptor() const { return control_.number(); }  // readable once the tree is gone

  void kill_tree() { shutdown(control_.number(), SHUT_WR); }

  // Empty if the reaper itself was killed.
  std::optional<reaper::Ended> wait_for_end() { return receive_from_reaper<reaper::Ended>(control_); }

 private:
  Descriptor control_;
  pid_t reaper_id_ = 0;
  pid_t program_id_ = 0;
};

constexpr int kTickMs = 20;
constexpr int kSameSignalMs = 200;
constexpr double kLongestTickSeconds = 0.5;
constexpr double kTreeScanSeconds = 0.5;  // a scan reads all of /proc
constexpr size_t kMaxChannelLineBytes = 64 * kMiB;

bool is_interrupted(const ProcessSpec& spec) { return spec.stop_on_interrupt && interrupted(); }

bool is_called_off(const ProcessSpec& spec) {
  return is_interrupted(spec) || (spec.stop_at_ns != 0 && now_ns() >= spec.stop_at_ns) ||
         (spec.cancelled != nullptr && *spec.cancelled);
}

// What the running processes that share a limit hold.
std::atomic<uint64_t> shared_resident_bytes = 0;
std::atomic<uint64_t> sharing_processes = 0;

// Watches one process from its start to its end.
class Watch final : public RunningProcess {
 public:
  explicit Watch(const ProcessSpec& spec)
      : spec_(spec), process_(spec), output_(spec.max_output_bytes), errors_(spec.max_output_bytes) {
    sharing_processes += spec_.shares_memory_limit ? 1 : 0;
  }

  ~Watch() {
    sharing_processes -= spec_.shares_memory_limit ? 1 : 0;
    shared_resident_bytes -= own_shared_bytes_;
  }

  ProcessResult run() {
    while (!forced_ending_ && !wait_for_tick()) check_limits();
    result_.seconds = seconds_since(start_ns_);
    result_.seconds_since_progress = watched_seconds_ - progress_at_seconds_;
    process_.kill_tree();
    record_end(process_.wait_for_end());
    while (read_pipes()) continue;
    result_.ending = forced_ending_.value_or(result_.ending);
    result_.output = output_.text();
    result_.errors = errors_.text();
    return std::move(result_);
  }

  void note_progress() override { progress_at_seconds_ = watched_seconds_; }
  void restart_timeout() override { timeout_from_seconds_ = watched_seconds_; }
  int id() const override { return tree_is_gone_ ? 0 : process_.program_id(); }
  void stop() override { forced_ending_ = forced_ending_.value_or(Ending::kStopped); }
  Stack stack_of(int thread_id) override {
    return tree_is_gone_ ? Stack{} : stack_of_thread(thread_id, thread_id);
  }

 private:
  // Returns true once the tree is gone.
  bool wait_for_tick() {
    pollfd watched[] = {{process_.end_descriptor(), POLLIN, 0},
                        {spec_.stop_on_interrupt ? interrupt_descriptor() : -1, POLLIN, 0},
                        {process_.output.number(), POLLIN, 0},
                        {process_.errors.number(), POLLIN, 0},
                        {process_.channel.number(), POLLIN, 0}};
    poll(watched, std::size(watched), kTickMs);
    if (watched[0].revents != 0) return true;
    read_pipes();
    return false;
  }

  // Reads each pipe once, so that a flood cannot starve the limits. Returns true if there was anything.
  bool read_pipes() {
    const size_t output_bytes = read_output(process_.output, output_);
    const size_t error_bytes = read_output(process_.errors, errors_);
    return output_bytes + error_bytes + read_channel() > 0;
  }

  std::string_view read_some(Descriptor& pipe) {
    if (!pipe.is_open()) return {};
    const ssize_t bytes = read(pipe.number(), buffer_, sizeof buffer_);
    if (bytes == 0) pipe.close();
    return {buffer_, static_cast<size_t>(std::max<ssize_t>(bytes, 0))};
  }

  size_t read_output(Descriptor& pipe, CappedOutput& kept) {
    const std::string_view bytes = read_some(pipe);
    kept.append(bytes);
    if (!bytes.empty() && spec_.on_output) spec_.on_output(bytes);
    return bytes.size();
  }

  size_t read_channel() {
    const std::string_view bytes = read_some(process_.channel);
    for (const char byte : bytes) {
      if (byte == '\n') {
        spec_.on_channel_line(std::exchange(channel_line_, {}), *this);
      } else if (channel_line_.size() < kMaxChannelLineBytes) {
        channel_line_ += byte;
      }
    }
    return bytes.size();
  }

  void check_limits() {
    if (forced_ending_) return;
    watched_seconds_ += std::min(seconds_since(std::exchange(tick_ns_, now_ns())), kLongestTickSeconds);
    const auto is_past = [&](double limit_seconds, double from_seconds) {
      return limit_seconds > 0 && watched_seconds_ - from_seconds > limit_seconds;
    };
    if (is_called_off(spec_)) return stop();
    if (is_past(spec_.timeout_seconds, timeout_from_seconds_)) return end_at_limit(Ending::kTimedOut);
    if (is_past(spec_.stall_seconds, progress_at_seconds_)) return end_at_limit(Ending::kStalled);
    if (spec_.max_resident_bytes != 0 && is_over_memory_limit()) end_at_limit(Ending::kOutOfMemory);
  }

  // A shared limit ends those that hold more than an equal share.
  bool is_over_memory_limit() {
    const uint64_t bytes = sample_resident_bytes();
    if (!spec_.shares_memory_limit) return bytes > spec_.max_resident_bytes;
    const uint64_t all_bytes = shared_resident_bytes += bytes - std::exchange(own_shared_bytes_, bytes);
    return all_bytes > spec_.max_resident_bytes && bytes > spec_.max_resident_bytes / sharing_processes;
  }

  uint64_t sample_resident_bytes() {
    if (seconds_since(tree_scan_ns_) > kTreeScanSeconds) {
      tree_scan_ns_ = now_ns();
      other_resident_bytes_ = 0;
      for (const ProcessEntry& entry : descendants_of(process_.reaper_id())) {
        if (entry.id != process_.program_id()) other_resident_bytes_ += entry.resident_bytes;
      }
    }
    const ProcessEntry program = read_process(process_.program_id()).value_or(ProcessEntry{});
    const uint64_t bytes = program.resident_bytes + other_resident_bytes_;
    result_.peak_resident_bytes = std::max(result_.peak_resident_bytes, bytes);
    return bytes;
  }

  void end_at_limit(Ending ending) {
    forced_ending_ = ending;
    if (spec_.capture_stacks) result_.stacks = freeze_and_take_stacks(process_.reaper_id());
    if (spec_.on_limit) spec_.on_limit(*this);
  }

  void record_end(const std::optional<reaper::Ended>& ended) {
    tree_is_gone_ = true;
    if (!ended || WIFSIGNALED(ended->wait_status)) {
      result_.ending = Ending::kSignaled;
      result_.signal = ended ? WTERMSIG(ended->wait_status) : SIGKILL;
    } else {
      result_.exit_code = WEXITSTATUS(ended->wait_status);
    }
    // Slurm and systemd signal every process of a job, and may reach us a moment after the others.
    const bool was_terminated =
        result_.signal == SIGTERM || result_.signal == SIGKILL || result_.exit_code == 128 + SIGTERM;
    pollfd interrupt = {interrupt_descriptor(), POLLIN, 0};
    if (was_terminated && !forced_ending_ && spec_.stop_on_interrupt) poll(&interrupt, 1, kSameSignalMs);
    if (!result_.succeeded() && is_interrupted(spec_)) stop();
    if (!ended) return;
    for (const timeval& time : {ended->usage.ru_utime, ended->usage.ru_stime}) {
      result_.cpu_seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
    }
    result_.peak_resident_bytes = std::max(result_.peak_resident_bytes, ended->usage.ru_maxrss * kKiB);
  }

  const ProcessSpec& spec_;
  ProcessTree process_;
  CappedOutput output_;
  CappedOutput errors_;
  std::string channel_line_;
  const uint64_t start_ns_ = now_ns();
  uint64_t tick_ns_ = start_ns_;
  double watched_seconds_ = 0, progress_at_seconds_ = 0, timeout_from_seconds_ = 0;
  uint64_t own_shared_bytes_ = 0;
  uint64_t tree_scan_ns_ = start_ns_;
  uint64_t other_resident_bytes_ = 0;
  std::optional<Ending> forced_ending_;
  bool tree_is_gone_ = false;
  ProcessResult result_;
  char buffer_[64 * kKiB];
};

}  // namespace

ProcessResult run_process(const ProcessSpec& spec) {
  if (is_called_off(spec)) return {.ending = Ending::kStopped};
  return Watch(spec).run();
}

std::string stop_reason(const ProcessSpec& spec) {
  if (interrupted()) return "interrupted";
  return spec.cancelled != nullptr && *spec.cancelled ? "another case had failed"
                                                      : "stopped when the time was up";
}

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

}  // namespace heapstress

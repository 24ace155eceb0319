#include "harness/supervise/kept_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "harness/base/errors.hpp"
#include "harness/base/installation.hpp"

namespace heapstress {
namespace {

[[noreturn]] void throw_cannot_start(const std::string& program, int error) {
  throw FileError(fmt::format("cannot start {}: {}", program, std::strerror(error)));
}

// The keeper's descriptors, by their numbers there.
class KeeperDescriptors {
 public:
  KeeperDescriptors() {
    posix_spawn_file_actions_init(&actions_);
    posix_spawn_file_actions_addopen(&actions_, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclose(&actions_, kChannelDescriptor);
  }
  ~KeeperDescriptors() { posix_spawn_file_actions_destroy(&actions_); }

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
  static constexpr int kFirstUnused = keeper::kControlDescriptor + 1;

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

std::vector<std::string> keeper_environment(const ProcessSpec& spec) {
  std::vector<std::string> variables;
  for (char** inherited = environ; spec.inherit_environment && *inherited != nullptr; ++inherited) {
    const std::string variable = *inherited;
    if (spec.environment.contains(variable.substr(0, variable.find('=')))) continue;
    variables.push_back(keeper::kVariablePrefix + variable);
  }
  for (const auto& [name, value] : spec.environment) {
    variables.push_back(fmt::format("{}{}={}", keeper::kVariablePrefix, name, value));
  }
  return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
  return pointers;
}

pid_t spawn_keeper(const ProcessSpec& spec, KeeperDescriptors& descriptors) {
  std::vector<std::string> argv = {installation::worker_folder() / "heapstress-keeper",
                                   spec.folder.empty() ? "." : spec.folder};
  argv.insert(argv.end(), spec.argv.begin(), spec.argv.end());
  std::vector<std::string> environment = keeper_environment(spec);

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
std::optional<Message> receive_from_keeper(const Descriptor& control) {
  Message message;
  if (TEMP_FAILURE_RETRY(recv(control.number(), &message, sizeof message, 0)) <= 0) return std::nullopt;
  return message;
}

}  // namespace

KeptProcess::KeptProcess(const ProcessSpec& spec) {
  {
    KeeperDescriptors descriptors;
    output = descriptors.add_pipe(STDOUT_FILENO);
    if (spec.separate_errors) {
      errors = descriptors.add_pipe(STDERR_FILENO);
    } else {
      descriptors.add_copy(STDOUT_FILENO, STDERR_FILENO);
    }
    if (spec.on_channel_line) channel = descriptors.add_pipe(kChannelDescriptor);
    control_ = descriptors.add_socket(keeper::kControlDescriptor);
    keeper_id_ = spawn_keeper(spec, descriptors);
  }
  const auto started = receive_from_keeper<keeper::Started>(control_).value_or(keeper::Started{});
  if (started.error != 0) {
    TEMP_FAILURE_RETRY(waitpid(keeper_id_, nullptr, 0));
    throw_cannot_start(spec.argv.at(0), started.error);
  }
  program_id_ = started.process;
}

KeptProcess::~KeptProcess() {
  control_.close();
  TEMP_FAILURE_RETRY(waitpid(keeper_id_, nullptr, 0));
}

void KeptProcess::kill_tree() { shutdown(control_.number(), SHUT_WR); }

std::optional<keeper::Ended> KeptProcess::wait_for_end() {
  return receive_from_keeper<keeper::Ended>(control_);
}

}  // namespace heapstress

// The reaper stands between the supervisor and one supervised program, so that no descendant escapes.
//
// It is a child subreaper: a descendant whose parent dies becomes its child, whatever session or group it has
// moved to. When the program ends, or the control socket closes (the supervisor asked, or was killed), it
// kills its children until it has none. It signals only its own children, which nobody else can reap, so it
// never hits a recycled process id.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "harness/supervise/process_table.hpp"
#include "harness/supervise/reaper/protocol.hpp"

namespace heapstress::reaper {
namespace {

template <typename Message>
void send_message(const Message& message) {
  send(kControlDescriptor, &message, sizeof message, MSG_NOSIGNAL);
}

[[noreturn]] void become_program(const char* folder, char** argv, int error_pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setpgid(0, 0);  // so that a script's `kill 0` spares the reaper
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (**variable == kVariablePrefix) ++*variable;
  }
  if (chdir(folder) == 0) execvp(argv[0], argv);
  const int error = errno;
  _exit(write(error_pipe, &error, sizeof error) < 0 ? 126 : 127);
}

Started start_program(const char* folder, char** argv) {
  int error_pipe[2];
  if (pipe2(error_pipe, O_CLOEXEC) != 0) return {0, errno};
  const pid_t process = fork();
  if (process < 0) return {0, errno};
  if (process == 0) become_program(folder, argv, error_pipe[1]);
  close(error_pipe[1]);
  int error = 0;
  return {process, read(error_pipe[0], &error, sizeof error) > 0 ? error : 0};
}

class Family {
 public:
  explicit Family(pid_t program) : program_(program) {}

  // Returns when the program has ended, or when the reaper is told to stop.
  void wait_for_program(int signals) {
    while (program_running_) {
      pollfd watched[] = {{kControlDescriptor, POLLIN, 0}, {signals, POLLIN, 0}};
      if (poll(watched, 2, -1) < 0) continue;
      signalfd_siginfo received;
      if (watched[0].revents != 0 || read(signals, &received, sizeof received) < 0) return;
      if (received.ssi_signo != SIGCHLD) return;
      while (reap(WNOHANG) > 0) continue;
    }
  }

  void kill_all() {
    if (program_running_) {
      kill(-program_, SIGKILL);
      kill(program_, SIGKILL);
      while (program_running_ && reap(0) > 0) continue;
    }
    for (pid_t reaped = reap(WNOHANG); reaped >= 0; reaped = reap(WNOHANG)) {
      if (reaped > 0) continue;
      for (const ProcessEntry& entry : descendants_of(getpid())) {
        if (entry.parent == getpid()) kill(entry.id, SIGKILL);
      }
      usleep(1000);
    }
  }

  const Ended& ended() const { return ended_; }

 private:
  // Returns a dead child's id, 0 if all are alive, and -1 if there are none.
  pid_t reap(int options) {
    Ended child{};
    const pid_t id = wait4(-1, &child.wait_status, options, &child.usage);
    if (id == program_) {
      ended_ = child;
      program_running_ = false;
    }
    return id;
  }

  const pid_t program_;
  bool program_running_ = true;
  Ended ended_{};
};

int watch_signals() {
  sigset_t watched;
  sigemptyset(&watched);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&watched, number);
  sigprocmask(SIG_BLOCK, &watched, nullptr);
  return signalfd(-1, &watched, SFD_CLOEXEC);
}

}  // namespace
}  // namespace heapstress::reaper

int main(int argc, char** argv) {
  using namespace heapstress::reaper;
  if (argc < 3 || fcntl(kControlDescriptor, F_SETFD, FD_CLOEXEC) != 0) return 2;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const int signals = watch_signals();

  const Started started = start_program(argv[1], argv + 2);
  send_message(started);
  if (started.error != 0) {
    wait(nullptr);
    return 1;
  }
  Family family(started.process);
  family.wait_for_program(signals);
  family.kill_all();
  send_message(family.ended());
  return 0;
}

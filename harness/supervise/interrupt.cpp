#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "harness/base/clock.hpp"
#include "harness/supervise/process.hpp"

namespace heapstress {
namespace {

// One Ctrl-C can arrive twice, from the terminal and from a wrapper such as timeout(1).
constexpr uint64_t kSameInterruptNs = 1'000'000'000;

const int interrupt_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
std::atomic<uint64_t> interrupted_at_ns{0};

void on_interrupt(int signal) {
  uint64_t first_ns = 0;
  if (interrupted_at_ns.compare_exchange_strong(first_ns, now_ns())) {
    eventfd_write(interrupt_event, 1);
  } else if (signal == SIGINT && now_ns() - first_ns > kSameInterruptNs) {
    _exit(128 + SIGINT);
  }
}

}  // namespace

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const bool was_ignored = std::signal(signal, on_interrupt) == SIG_IGN;
    if (was_ignored && signal == SIGHUP) std::signal(signal, SIG_IGN);  // under nohup
  }
}

bool interrupted() { return interrupted_at_ns != 0; }

int interrupt_descriptor() { return interrupt_event; }

}  // namespace heapstress

#include "harness/base/guarded_read.hpp"

#include <csetjmp>
#include <utility>

namespace heapstress {
namespace {

struct sigaction earlier_segv_action, earlier_bus_action;
thread_local sigjmp_buf* way_out = nullptr;

void restore_earlier_actions() {
  sigaction(SIGSEGV, &earlier_segv_action, nullptr);
  sigaction(SIGBUS, &earlier_bus_action, nullptr);
}

}  // namespace

ReadGuard::ReadGuard() {
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &earlier_segv_action);
  sigaction(SIGBUS, &action, &earlier_bus_action);
}

ReadGuard::~ReadGuard() { restore_earlier_actions(); }

// A collector's own handler may mend a fault of its thread, so the guard stays. Without a handler, the fault
// happens again on return.
void ReadGuard::on_fault(int signal, siginfo_t* info, void* context) {
  const bool was_sent = info->si_code <= 0;
  if (way_out != nullptr && !was_sent) siglongjmp(*way_out, 1);
  const struct sigaction& earlier = signal == SIGSEGV ? earlier_segv_action : earlier_bus_action;
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    restore_earlier_actions();
    if (was_sent) raise(signal);
    return;
  }
  pthread_sigmask(SIG_BLOCK, &earlier.sa_mask, nullptr);
  (earlier.sa_flags & SA_SIGINFO) != 0 ? earlier.sa_sigaction(signal, info, context)
                                       : earlier.sa_handler(signal);
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it needs a guard to exist
bool ReadGuard::attempt(const std::function<void()>& body) const {
  sigjmp_buf here;
  struct Scope {
    sigjmp_buf* const outer;
    ~Scope() { way_out = outer; }
  } const scope{std::exchange(way_out, &here)};
  if (sigsetjmp(here, 1) != 0) return false;
  body();
  return true;
}

}  // namespace heapstress

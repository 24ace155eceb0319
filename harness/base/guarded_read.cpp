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

// Another thread's fault happens again on return, and then shows the earlier handler its own stack.
void ReadGuard::on_fault(int signal, siginfo_t* info, void* /*context*/) {
  const bool was_sent = info->si_code <= 0;
  if (way_out != nullptr && !was_sent) siglongjmp(*way_out, 1);
  restore_earlier_actions();
  if (was_sent) raise(signal);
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

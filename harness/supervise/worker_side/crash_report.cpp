#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>

#include "harness/supervise/channel.hpp"
#include "harness/supervise/process.hpp"
#include "harness/supervise/worker_main.hpp"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HEAPSTRESS_SANITIZED
#endif

namespace heapstress {
namespace {

pid_t reporting_process = 0;

uint64_t stack_pointer_of(const ucontext_t& context) {
#ifdef __aarch64__
  return context.uc_mcontext.sp;
#else
  return context.uc_mcontext.gregs[REG_RSP];
#endif
}

// After a call through a null or wild pointer there is no code to unwind from. Moving the saved registers
// back into the calling instruction makes the caller the top frame. The process dies without resuming them.
void back_out_of_wild_call(const siginfo_t& info, mcontext_t& saved) {
  if (info.si_signo != SIGSEGV || info.si_code <= 0) return;
  const auto address = reinterpret_cast<uint64_t>(info.si_addr);
#ifdef __aarch64__
  if (saved.pc == address) saved.pc = saved.regs[30] - 1;
#else
  if (static_cast<uint64_t>(saved.gregs[REG_RIP]) != address) return;
  saved.gregs[REG_RIP] = *reinterpret_cast<const greg_t*>(saved.gregs[REG_RSP]) - 1;
  saved.gregs[REG_RSP] += sizeof(greg_t);
#endif
}

bool write_crash_record(int signal, const siginfo_t& info, const ucontext_t& context) {
  const bool has_address = info.si_code > 0;
  char line[128] = "\n";  // ends a line that this thread may have been writing
  char* end = std::copy(channel::kCrash.begin(), channel::kCrash.end(), line + 1);
  for (const uint64_t number :
       {static_cast<uint64_t>(signal), static_cast<uint64_t>(gettid()),
        has_address ? reinterpret_cast<uint64_t>(info.si_addr) : 0, stack_pointer_of(context)}) {
    *end++ = ' ';
    end = std::to_chars(end, end + 20, number).ptr;
  }
  *end++ = '\n';
  return write(kChannelDescriptor, line, end - line) > 0;
}

void report_fatal_signal(int signal, siginfo_t* info, void* context) {
  // A forked child dies in the usual way, for its parent to see.
  if (getpid() == reporting_process) {
    auto& saved = *static_cast<ucontext_t*>(context);
    back_out_of_wild_call(*info, saved.uc_mcontext);
    if (write_crash_record(signal, *info, saved)) {
      kill(getpid(), SIGSTOP);
      while (true) pause();
    }
  }
  std::signal(signal, SIG_DFL);
  raise(signal);
}

#ifdef HEAPSTRESS_SANITIZED

// A sanitizer explains bad accesses itself, on signal stacks of its own, and then aborts.
constexpr int kFatalSignals[] = {SIGABRT, SIGILL, SIGTRAP, SIGSYS};
void prepare_signal_stacks() {}

#else

constexpr int kFatalSignals[] = {SIGABRT, SIGILL, SIGTRAP, SIGSYS, SIGSEGV, SIGBUS, SIGFPE};

// Where the handler runs, since the thread's own stack may be what overflowed. It is mapped, as malloc may be
// under test, and it also carries the start of a new thread to that thread.
struct SignalStack {
  void* (*start)(void*);
  void* argument;
  char bytes[60 * kKiB];
};

pthread_key_t signal_stack_key;

SignalStack* map_signal_stack() {
  void* memory =
      mmap(nullptr, sizeof(SignalStack), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<SignalStack*>(memory);
}

void use_signal_stack(SignalStack* stack) {
  const stack_t area = {.ss_sp = stack->bytes, .ss_size = sizeof stack->bytes};
  sigaltstack(&area, nullptr);
  pthread_setspecific(signal_stack_key, stack);
}

void release_signal_stack(void* stack) {
  const stack_t none = {.ss_flags = SS_DISABLE};
  sigaltstack(&none, nullptr);
  munmap(stack, sizeof(SignalStack));
}

void prepare_signal_stacks() {
  pthread_key_create(&signal_stack_key, release_signal_stack);
  if (SignalStack* stack = map_signal_stack()) use_signal_stack(stack);
}

void* start_thread_with_signal_stack(void* data) {
  auto* stack = static_cast<SignalStack*>(data);
  use_signal_stack(stack);
  return stack->start(stack->argument);
}

#endif

}  // namespace

void report_crashes() {
  prepare_signal_stacks();
  reporting_process = getpid();
  struct sigaction action = {};
  action.sa_sigaction = report_fatal_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigfillset(&action.sa_mask);
  sigdelset(&action.sa_mask, channel::kCoreSignal);
  for (const int signal : kFatalSignals) sigaction(signal, &action, nullptr);
}

}  // namespace heapstress

#ifndef HEAPSTRESS_SANITIZED

// Stands in for libc's, so that every thread gets a signal stack, those of plugins included.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                              void* argument) noexcept {
  using namespace heapstress;
  static const auto create = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  SignalStack* stack = reporting_process != 0 ? map_signal_stack() : nullptr;
  if (stack == nullptr) return create(thread, attributes, start, argument);
  stack->start = start;
  stack->argument = argument;
  const int error = create(thread, attributes, start_thread_with_signal_stack, stack);
  if (error != 0) munmap(stack, sizeof(SignalStack));
  return error;
}

#endif

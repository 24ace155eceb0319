/* heapstress-malloc-host WORKLOAD LIBRARY [EXTENSION]: runs one workload on the preloaded LIBRARY, or on
 * glibc if that is empty. WORKLOAD is one of ours, `script`, or a symbol of EXTENSION. The shared state is
 * open as STATE_DESCRIPTOR. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include "harness/malloc/runtime/runtime.h"

#define WORKLOAD(function, ...) void function(void);
#include "stressors/malloc/workloads.def"
#undef WORKLOAD

static const struct {
  const char* name;
  void (*run)(void);
} workloads[] = {
#define WORKLOAD(function, name, ...) {name, function},
#include "stressors/malloc/workloads.def"
#undef WORKLOAD
    {"script", replay_script}};

static char** arguments;

static void run_extension(void) { run_outside_workload(arguments[3], arguments[1]); }

static _Unwind_Reason_Code record_frame(struct _Unwind_Context* context, void* past_handler) {
  int interrupted_here = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted_here);
  *(bool*)past_handler |= interrupted_here != 0;
  Dl_info info;
  if (!*(bool*)past_handler || !dladdr((void*)address, &info)) return _URC_NO_REASON;
  if (info.dli_fname == library_of(run_extension)) return _URC_END_OF_STACK;
  /* An abort or a bad copy ends in libc; the fault is known by the code that went there. */
  if (info.dli_fname == library_of(pthread_create) && arguments[2][0] != '\0') return _URC_NO_REASON;
  struct crash* crash = &state->crash;
  crash->offsets[crash->frame_count++] = address - (uintptr_t)info.dli_fbase;
  return crash->frame_count == CRASH_FRAME_COUNT ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* The worker takes the stack from outside, and then ends the process. */
static void record_crash(int signal) {
  int none = 0;
  if (__atomic_compare_exchange_n(&state->crash.signal, &none, signal, false, __ATOMIC_SEQ_CST,
                                  __ATOMIC_SEQ_CST)) {
    if (self) state->crash.actor = (int)(self - state->actors);
    state->crash.process_id = getpid();
    state->crash.thread_id = gettid();
    _Unwind_Backtrace(record_frame, &(bool){false});
    __atomic_store_n(&state->crash.written, true, __ATOMIC_RELEASE);
  }
  for (;;) pause();
}

static void catch_crashes(void) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP};
  struct sigaction action = {.sa_handler = record_crash};
  sigfillset(&action.sa_mask); /* so a crash of the handler itself ends the process */
  for (size_t i = 0; i < LENGTH(signals); ++i) sigaction(signals[i], &action, NULL);
}

int main(int argc, char** argv) {
  arguments = argv;
  state = mmap(STATE_ADDRESS, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, STATE_DESCRIPTOR, 0);
  if (argc < 3 || state == MAP_FAILED) {
    fputs("this program is started by heapstress\n", stderr);
    return 1;
  }
  catch_crashes();
  if (!bind_entries(argv[2][0] != '\0' ? argv[2] : NULL)) {
    state->stage = NO_ALLOCATOR;
    _exit(0);
  }
  if (argc > 3) run_workload(run_extension);
  for (size_t i = 0; i < LENGTH(workloads); ++i) {
    if (strcmp(workloads[i].name, argv[1]) == 0) run_workload(workloads[i].run);
  }
  return 0;
}

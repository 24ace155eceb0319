/* heapstress-malloc-subject FUNCTION [LIBRARY]: runs one workload on the preloaded LIBRARY, or on glibc.
 * The shared state is open as STATE_DESCRIPTOR. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

#include "harness/malloc/runtime/subject.h"

#define WORKLOAD(function, ...) void function(void);
#include "stressors/malloc/workloads.def"
#undef WORKLOAD
void one_call(void);

static void run_sketch(int (*sketch)(void)) {
  close(STDERR_FILENO);
  if (sketch() != 0) _exit(1);
  stop_workload();
}

#define SKETCH(name)       \
  int sketch_##name(void); \
  static void run_##name(void) { run_sketch(sketch_##name); }
#include "stressors/malloc/sketches/sketches.def"
#undef SKETCH

static const struct {
  const char* name;
  void (*run)(void);
} workloads[] = {
#define WORKLOAD(function, ...) {#function, function},
#include "stressors/malloc/workloads.def"
#undef WORKLOAD
#define SKETCH(name) {#name, run_##name},
#include "stressors/malloc/sketches/sketches.def"
#undef SKETCH
    {"one_call", one_call}};

static _Unwind_Reason_Code record_frame(struct _Unwind_Context* context, void* past_handler) {
  int interrupted_here = 0;
  const uintptr_t address = _Unwind_GetIPInfo(context, &interrupted_here);
  *(bool*)past_handler |= interrupted_here != 0;
  struct crash* crash = &state->crash;
  Dl_info info;
  if (!*(bool*)past_handler || !dladdr((void*)address, &info)) return _URC_NO_REASON;
  snprintf(crash->frames[crash->frame_count].function, sizeof crash->frames[0].function, "%s",
           info.dli_sname ? info.dli_sname : "");
  snprintf(crash->frames[crash->frame_count].library, sizeof crash->frames[0].library, "%s",
           basename(info.dli_fname));
  crash->frames[crash->frame_count].offset = address - (uintptr_t)info.dli_fbase;
  return ++crash->frame_count == CRASH_FRAME_COUNT ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void record_crash(int signal) {
  int none = 0;
  if (!__atomic_compare_exchange_n(&state->crash.signal, &none, signal, false, __ATOMIC_SEQ_CST,
                                   __ATOMIC_SEQ_CST)) {
    for (;;) pause(); /* the first thread to crash ends the process */
  }
  if (self) state->crash.actor = (int)(self - state->actors);
  _Unwind_Backtrace(record_frame, &(bool){false});
  _exit(128 + signal);
}

static void catch_crashes(void) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP};
  struct sigaction action = {.sa_handler = record_crash};
  sigfillset(&action.sa_mask); /* so a crash of the handler itself ends the process */
  for (size_t i = 0; i < LENGTH(signals); ++i) sigaction(signals[i], &action, NULL);
}

static bool owns_malloc(const char* library, const char* prefix) {
  struct stat wanted, found;
  return stat(library, &wanted) == 0 && stat(library_of(find_entry(MALLOC, prefix)), &found) == 0 &&
         wanted.st_dev == found.st_dev && wanted.st_ino == found.st_ino && find_entry(FREE, prefix);
}

/* A name that the library lacks resolves to glibc's, which must never be tested in its place. */
static bool choose_prefix(const char* library) {
  static const char* const usual[] = {"", "mi_", "je_", "tc_", "scalable_"};
  if (state->settings.prefix[0] != '\0') return owns_malloc(library, state->settings.prefix);
  for (size_t i = 0; i < LENGTH(usual); ++i) {
    if (!owns_malloc(library, usual[i])) continue;
    snprintf(state->settings.prefix, sizeof state->settings.prefix, "%s", usual[i]);
    return true;
  }
  return false;
}

int main(int argc, char** argv) {
  state = mmap(STATE_ADDRESS, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED, STATE_DESCRIPTOR, 0);
  if (argc < 2 || state == MAP_FAILED) {
    fputs("this program is started by heapstress\n", stderr);
    return 1;
  }
  catch_crashes();
  if (argc > 2 && !choose_prefix(argv[2])) {
    state->stage = NO_ALLOCATOR;
    _exit(0);
  }
  for (size_t i = 0; i < LENGTH(workloads); ++i) {
    if (strcmp(workloads[i].name, argv[1]) == 0) run_workload(workloads[i].run);
  }
  return 0;
}

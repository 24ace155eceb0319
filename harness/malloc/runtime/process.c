#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/malloc/runtime/subject.h"

struct subject_state* state;
_Thread_local struct actor* self;

enum { STOPPED_EARLY = 70 };
static size_t address_cap_bytes = SIZE_MAX;

/* Under an address cap the stack could not grow. */
__attribute__((noinline)) static void reserve_stack(void) {
  volatile char room[512 * KIB];
  room[0] = 0;
  (void)room[0];
}

void run_workload(void (*workload)(void)) {
  self = &state->actors[0];
  self->random = state->settings.seed;
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* huge pages would turn one stamp into megabytes of footprint */
  reserve_stack();
  bind_entries(state->settings.prefix);
  for (enum entry entry = MALLOC; entry < ENTRY_COUNT; ++entry) {
    if (bound_entries[entry]) state->bound |= UINT64_C(1) << entry;
  }
  state->stage = RUNNING;
  workload();
  state->stage = FINISHED;
}

void report(enum fault fault, const struct call* call, const char* format, ...) {
  struct sighting* sighting = &state->sightings[fault][entry_points[call->entry].family];
  __atomic_fetch_or(&sighting->entries, UINT64_C(1) << call->entry, __ATOMIC_RELAXED);
  if (__atomic_fetch_add(&sighting->hits, 1, __ATOMIC_RELAXED) != 0) {
    /* The caller may go on to stop the process, so the first text must be complete. */
    while (!__atomic_load_n(&sighting->written, __ATOMIC_ACQUIRE)) usleep(100);
    return;
  }
  sighting->call = *call;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(sighting->text, sizeof sighting->text, format, arguments);
  va_end(arguments);
  __atomic_store_n(&sighting->written, true, __ATOMIC_RELEASE);
}

void stop_workload(void) {
  state->stage = FINISHED;
  _exit(STOPPED_EARLY);
}

void give_up(const char* reason) {
  snprintf(state->unsupported, sizeof state->unsupported, "%s", reason);
  stop_workload();
}

int start_child(void (*body)(void* data), void* data) {
  ++self->tallies[FORKS];
  const int child = fork();
  if (child < 0) give_up("the system refused a new process");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  body(data);
  _exit(0);
}

void await_child(int child) {
  state->child = child;
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (WIFSIGNALED(status) && state->crash.signal == 0) state->crash.signal = WTERMSIG(status);
  if (status != 0) _exit(WIFEXITED(status) ? WEXITSTATUS(status) : STOPPED_EARLY);
  state->child = 0;
  self->activity = IDLE;
  ++self->steps;
}

void in_child(void (*body)(void* data), void* data) { await_child(start_child(body, data)); }

/* Without stdio, which would use the heap. The text is empty if the file cannot be read. */
static void read_proc_file(const char* path, char* text, size_t capacity) {
  const int file = open(path, O_RDONLY);
  const ssize_t length = read(file, text, capacity - 1);
  text[length > 0 ? length : 0] = '\0';
  close(file);
}

size_t statm_bytes(const char* path, int field) {
  char text[160];
  read_proc_file(path, text, sizeof text);
  char* rest = text;
  size_t pages = 0;
  for (int i = 0; i <= field; ++i) pages = strtoull(rest, &rest, 10);
  return pages * (size_t)getpagesize();
}

static size_t mapped_bytes(void) { return statm_bytes("/proc/self/statm", 0); }

static size_t kib_field(const char* text, const char* name) {
  const char* field = strstr(text, name);
  return field ? strtoull(field + strlen(name), NULL, 10) * KIB : 0;
}

struct footprint measure_footprint(void) {
  char text[2048];
  read_proc_file("/proc/self/smaps_rollup", text, sizeof text); /* exact, where statm is an estimate */
  if (text[0] == '\0') give_up("/proc/self/smaps_rollup cannot be read");
  return (struct footprint){kib_field(text, "\nRss:") - kib_field(text, "\nLazyFree:"), mapped_bytes()};
}

static void set_address_limit(size_t bytes) {
  struct rlimit limit;
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  if (setrlimit(RLIMIT_AS, &limit) != 0) give_up("the address space cannot be capped");
  address_cap_bytes = bytes;
}

void cap_address_space(size_t headroom_bytes) { set_address_limit(mapped_bytes() + headroom_bytes); }
void lift_address_cap(void) { set_address_limit(SIZE_MAX); }
bool is_impossible(size_t bytes) { return bytes > address_cap_bytes || bytes >= (size_t)1 << 57; }

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness/malloc/runtime/runtime.h"

struct shared_state* state;
__thread struct actor* self;

enum { STOPPED_EARLY = 70 };
static size_t address_cap_bytes = SIZE_MAX;
static bool is_recording = true;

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
  state->stage = RUNNING;
  workload();
  state->stage = FINISHED;
}

/* ---- The trace ---- */

struct step* record(struct step step) {
  static __thread struct step unrecorded;
  struct step* place = &unrecorded;
  if (is_recording) {
    const size_t index = __atomic_fetch_add(&state->trace_length, 1, __ATOMIC_RELAXED);
    if (index >= TRACE_CAPACITY) __atomic_store_n(&state->trace_length, 1, __ATOMIC_RELAXED);
    place = &state->trace[index < TRACE_CAPACITY ? index : 0];
  }
  *place = step;
  return place;
}

void record_action(enum action action, uint32_t thread, size_t amount) {
  record((struct step){.action = action, .thread = thread, .call.size = amount});
}

void stop_recording(void) { is_recording = false; }

/* The workload goes on after most faults, and would overwrite the steps that led to this one. */
static void save_trace(struct sighting* sighting) {
  const size_t length = is_recording ? clamped(state->trace_length, 0, TRACE_CAPACITY) : 0;
  const size_t bytes = length * sizeof(struct step);
  const size_t offset =
      sizeof *state + __atomic_fetch_add(&state->saved_trace_bytes, bytes, __ATOMIC_RELAXED);
  if (pwrite(STATE_DESCRIPTOR, state->trace, bytes, (off_t)offset) != (ssize_t)bytes) return;
  sighting->trace_offset = offset;
  sighting->trace_length = length;
}

/* ---- Endings ---- */

void report(enum fault fault, const struct call* call, const char* format, ...) {
  struct sighting* sighting = &state->sightings[fault][entry_points[call->entry].family];
  __atomic_fetch_or(&sighting->entries, UINT64_C(1) << call->entry, __ATOMIC_RELAXED);
  if (__atomic_fetch_add(&sighting->hits, 1, __ATOMIC_RELAXED) != 0) {
    /* The caller may go on to stop the process, so the first text must be complete. */
    while (!__atomic_load_n(&sighting->written, __ATOMIC_ACQUIRE)) usleep(100);
    return;
  }
  sighting->call = *call;
  sighting->foreign_entry = state->settings.foreign_entry;
  save_trace(sighting);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(sighting->text, sizeof sighting->text, format, arguments);
  va_end(arguments);
  __atomic_store_n(&sighting->written, true, __ATOMIC_RELEASE);
}

void stop_workload(void) {
  state->was_stopped = true;
  state->stage = FINISHED;
  _exit(STOPPED_EARLY);
}

void skip_workload(const char* reason) {
  snprintf(state->unsupported, sizeof state->unsupported, "%s", reason);
  stop_workload();
}

void give_up(const char* reason) {
  snprintf(state->untested, sizeof state->untested, "%s", reason);
  stop_workload();
}

/* ---- Children ---- */

int start_child(job* body, void* data) {
  ++self->counters[FORKS];
  if (state->forked_among_threads) record_action(FORK, 0, 0);
  const bool among_threads = state->forked_among_threads;
  state->active_process = getpid();
  const int child = fork();
  if (child < 0) give_up("the system refused a new process");
  if (among_threads) state->in_threaded_child = true;
  if (child > 0) {
    /* Whichever of the two runs first says so, but the child may have a child of its own by now. */
    __sync_bool_compare_and_swap(&state->active_process, getpid(), child);
    return child;
  }
  state->active_process = getpid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  body(data);
  _exit(0);
}

static int wait_for(int child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  ++self->steps;
  return status;
}

void await_child(int child) {
  const int status = wait_for(child);
  if (WIFSIGNALED(status) && state->crash.signal == 0) state->crash.signal = WTERMSIG(status);
  if (status != 0) _exit(WIFEXITED(status) ? WEXITSTATUS(status) : STOPPED_EARLY);
  state->active_process = getpid();
  state->in_threaded_child = false;
  self->activity = IDLE;
}

void in_child(job* body, void* data) {
  const size_t trace_length = state->trace_length;
  await_child(start_child(body, data));
  if (is_recording) state->trace_length = trace_length; /* the child's steps did nothing to this heap */
}

static int run_shell(const char* command, char** environment) {
  char* arguments[] = {"sh", "-c", (char*)command, NULL};
  int shell = 0;
  if (posix_spawn(&shell, "/bin/sh", NULL, NULL, arguments, environment) != 0)
    give_up("/bin/sh cannot be run");
  return wait_for(shell);
}

void run_program(const char* command) {
  if (command != state->command) snprintf(state->command, sizeof state->command, "%s", command);
  /* A program that this system lacks is no fault of the library's. */
  static char* without_library[4096];
  size_t count = 0;
  for (char** variable = environ; *variable && count + 1 < LENGTH(without_library); ++variable) {
    if (strncmp(*variable, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0) without_library[count++] = *variable;
  }
  if (run_shell(command, without_library) != 0) return;
  record_action(RUN_PROGRAM, 0, 0);
  ++self->counters[PROGRAMS];
  const int status = run_shell(command, environ);
  if (status == 0) return;
  const struct call call = call_of(MALLOC, 0, 0);
  report(PROGRAM_FAILED, &call, "this works on glibc, but ends with %s %d on the library: %s",
         WIFSIGNALED(status) ? "signal" : "exit code",
         WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), command);
  stop_workload();
}

/* ---- Memory ---- */

/* Without stdio, which would use the heap. */
static void read_proc_file(const char* path, char* text, size_t capacity) {
  const int file = open(path, O_RDONLY);
  const ssize_t length = read(file, text, capacity - 1);
  if (length <= 0) give_up("/proc/self cannot be read");
  text[length] = '\0';
  close(file);
}

static size_t mapped_bytes(void) {
  char text[160];
  read_proc_file("/proc/self/statm", text, sizeof text);
  return strtoull(text, NULL, 10) * (size_t)getpagesize();
}

static size_t kib_field(const char* text, const char* name) {
  const char* field = strstr(text, name);
  return field ? strtoull(field + strlen(name), NULL, 10) * KIB : 0;
}

struct footprint measure_footprint(void) {
  if (state->settings.sanitized) skip_workload("a sanitizer's own memory grows with the work");
  char text[2048];
  read_proc_file("/proc/self/smaps_rollup", text, sizeof text); /* exact, where statm is an estimate */
  return (struct footprint){kib_field(text, "\nRss:") - kib_field(text, "\nLazyFree:"), mapped_bytes()};
}

static void set_address_limit(size_t bytes) {
  struct rlimit limit;
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
  if (setrlimit(RLIMIT_AS, &limit) != 0) give_up("the address space cannot be capped");
  address_cap_bytes = bytes;
}

void cap_address_space(size_t headroom_bytes) {
  record_action(CAP, 0, headroom_bytes);
  set_address_limit(mapped_bytes() + headroom_bytes);
}

void remove_address_limit(void) { set_address_limit(SIZE_MAX); }

void lift_address_cap(void) {
  record_action(LIFT_CAP, 0, 0);
  remove_address_limit();
}

bool is_capped(void) { return address_cap_bytes != SIZE_MAX; }
bool is_impossible(size_t bytes) { return bytes > address_cap_bytes || bytes >= (size_t)1 << 57; }

bool system_grants(size_t bytes) {
  bytes = 2 * bytes + 256 * MIB; /* libraries reserve ahead */
  void* start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start != MAP_FAILED && munmap(start, bytes) == 0;
}

void pad_address_space(size_t bytes) {
  record_action(PAD, 0, bytes);
  (void)mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

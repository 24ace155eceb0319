/* Helper threads, and holding one of them in the middle of a call.
 *
 * A race whose window is a few instructions shows only if one thread stops there while another does the
 * conflicting thing. Any such pause is one that the scheduler may make, so a sound library survives them all.
 *
 * 1. The helper does its job once with x86's trap flag set, which lists the instructions that it passes.
 *    Those that touch no shared memory are dropped: a pause before one equals a pause after it.
 * 2. For each of the others the job is done again, with a breakpoint there. That costs one trap, where
 *    stepping there would cost hundreds.
 * 3. The helper waits in the signal handler until it is resumed. It may hold a lock, so it also goes on once
 *    all other threads sleep or spin. It then finishes only that call, and waits again.
 *
 * One helper is watched at a time. It posts `helper_paused` once when it is held or its watch ends unheld,
 * and `helper_done` after each job. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "harness/malloc/runtime/runtime.h"

static struct helper {
  struct thread thread;
  int id; /* the kernel's; zero unless it is alive */
  sem_t go;
  job* body; /* null to leave */
  void* data;
} helpers[ACTOR_COUNT];

static sem_t helper_done, helper_paused, helper_resumed;
static pthread_key_t helper_key;
bool holds_by_stepping;

static struct watch {
  struct helper* helper;      /* null between watches */
  struct hold_points* points; /* null unless they are being listed */
  bool is_exit;
  unsigned char* address; /* at which to hold */
  unsigned char replaced_byte;
  bool is_planted;
  size_t instructions;
  size_t stale_instructions; /* since the last new point; a long loop is not worth following */
  struct step* step;         /* of the call or exit that the helper is in; null outside one */
  bool has_paused, is_held, is_resumed;
} watch;

static __thread bool is_watched;

/* ---- Traps ---- */

#if defined(__x86_64__)

enum { TRAP_FLAG = 0x100, BREAKPOINT = 0xCC, MOST_INSTRUCTIONS = 20000, MOST_STALE_INSTRUCTIONS = 2000 };
enum { POLL_NS = 50000, SPINNING_NS = 400000, SPINNING_IN_FORK_NS = 3000000 };

static void set_trap_flag(bool on) {
  const uint64_t flags = __builtin_ia32_readeflags_u64();
  __builtin_ia32_writeeflags_u64(on ? flags | TRAP_FLAG : flags & ~(uint64_t)TRAP_FLAG);
}

/* It errs towards true. */
static bool may_touch_shared_memory(const unsigned char* code) {
  while (*code == 0x66 || *code == 0xF3 || (*code & 0xF0) == 0x40) ++code; /* prefixes */
  const unsigned opcode = *code++;
  if (opcode == 0x0F) {
    if (*code == 0x1E || *code == 0x1F || (*code & 0xF0) == 0x80) return false; /* no-ops and jumps */
    return *code != 0x05 && code[1] < 0xC0; /* the call that leads to a system call stands for it */
  }
  if (opcode == 0xFF && (*code & 0x38) == 0x10) return true; /* a call, perhaps into the C library */
  const bool has_operand_byte = (opcode < 0x40 && (opcode & 7) < 4) || (opcode >= 0x80 && opcode <= 0x8B) ||
                                strchr("\x63\x69\x6B\xC0\xC1\xC6\xC7\xD1\xD3\xF6\xF7\xFF", (int)opcode);
  /* A register, or a place on the stack. */
  if (has_operand_byte) return *code < 0xC0 && !((*code & 7) == 4 && code[1] == 0x24);
  const bool is_plain = opcode < 0x40 || (opcode >= 0x50 && opcode < 0x60) ||
                        (opcode >= 0x70 && opcode < 0x80) || (opcode >= 0xB0 && opcode < 0xC0) ||
                        strchr("\x8D\x90\x98\x99\xA8\xA9\xC3\xC9\xE9\xEB", (int)opcode);
  return !is_plain;
}

/* A trap would kill a thread that blocks signals, as it does to end or to start another. */
static bool ends_stepping(const greg_t* registers) {
  const unsigned char* code = (const unsigned char*)registers[REG_RIP];
  const greg_t call = registers[REG_RAX];
  return code[0] == 0x0F && code[1] == 0x05 &&
         (call == SYS_rt_sigprocmask || call == SYS_clone || call == SYS_exit);
}

static void list_point(const unsigned char* code) {
  struct hold_points* points = watch.points;
  const int64_t offset = code - (unsigned char*)bound_entries[MALLOC] + 1;
  if (points->count == LENGTH(points->offsets) || !may_touch_shared_memory(code)) return;
  for (size_t i = points->count; i-- > 0;) {
    if (points->offsets[i] == offset) return;
  }
  points->offsets[points->count++] = offset;
  watch.stale_instructions = 0;
}

static void remove_breakpoint(void) {
  if (__atomic_exchange_n(&watch.is_planted, false, __ATOMIC_ACQ_REL)) *watch.address = watch.replaced_byte;
}

static void plant_breakpoint(void) {
  void* page = (void*)((uintptr_t)watch.address & -(uintptr_t)getpagesize());
  if (mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) give_up("the system forbids breakpoints");
  watch.replaced_byte = *watch.address;
  __atomic_store_n(&watch.is_planted, true, __ATOMIC_RELEASE);
  *watch.address = BREAKPOINT;
}

static bool is_asleep(int thread_id) {
  char text[128];
  snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread_id);
  const int file = open(text, O_RDONLY);
  const ssize_t length = read(file, text, sizeof text);
  close(file);
  const char* name_end = length > 2 ? memrchr(text, ')', (size_t)length - 2) : NULL;
  return !name_end || name_end[2] == 'S';
}

static bool others_are_asleep(void) {
  for (const struct helper* helper = helpers + 1; helper < helpers + ACTOR_COUNT; ++helper) {
    if (helper->id != 0 && helper != watch.helper && !is_asleep(helper->id)) return false;
  }
  return is_asleep(getpid());
}

static int64_t read_clock_ns(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Time in which the others only wait for a core never ends a hold. */
static void stay_held(void) {
  uint64_t last_steps = 0;
  int64_t spinning_from_ns = 0;
  for (;;) {
    const int64_t until_ns = read_clock_ns(CLOCK_REALTIME) + POLL_NS;
    const struct timespec until = {until_ns / 1000000000, until_ns % 1000000000};
    watch.is_resumed = sem_timedwait(&helper_resumed, &until) == 0;
    if (watch.is_resumed) return;
    uint64_t steps = 0;
    for (size_t i = 0; i < 8; ++i) steps += __atomic_load_n(&state->actors[i].steps, __ATOMIC_RELAXED);
    const int64_t others_ns =
        read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (steps != last_steps) {
      last_steps = steps;
      spinning_from_ns = others_ns;
    } else if (others_ns - spinning_from_ns >
                   (state->forked_among_threads ? SPINNING_IN_FORK_NS : SPINNING_NS) ||
               others_are_asleep()) {
      return;
    }
  }
}

static void hold_here(void) {
  watch.step->hold_offset = watch.address - (unsigned char*)bound_entries[MALLOC] + 1;
  state->held_after_instructions = watch.instructions;
  ++self->counters[HOLDS];
  watch.has_paused = watch.is_held = true;
  sem_post(&helper_paused);
  stay_held();
}

static void on_trap(int signal, siginfo_t* info, void* context) {
  extern const unsigned char __executable_start[], etext[];
  const int saved_errno = errno;
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const unsigned char* code = (const unsigned char*)registers[REG_RIP];
  if (info->si_code != TRAP_TRACE) {
    const bool is_librarys_own =
        info->si_code != SI_KERNEL || (code[-1] == BREAKPOINT && code - 1 != watch.address);
    if (is_librarys_own) __builtin_trap();
    --registers[REG_RIP];
    remove_breakpoint();
    if (is_watched && watch.step && !watch.has_paused) hold_here();
  } else if (ends_stepping(registers) || watch.instructions > MOST_INSTRUCTIONS ||
             watch.stale_instructions > MOST_STALE_INSTRUCTIONS) {
    registers[REG_EFL] &= ~TRAP_FLAG;
  } else if (code == watch.address) {
    registers[REG_EFL] &= ~TRAP_FLAG;
    hold_here();
  } else if (code < __executable_start || code >= etext) {
    ++watch.instructions;
    watch.stale_instructions += watch.points != NULL;
    if (watch.points) list_point(code);
  }
  (void)signal;
  errno = saved_errno;
}

static void catch_traps(void) {
  if (state->settings.sanitized) skip_workload("a sanitizer's code would be held along with the library's");
  const struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(SIGTRAP, &action, NULL);
}

#else

static void set_trap_flag(bool on) { (void)on; }
static void remove_breakpoint(void) {}
static void plant_breakpoint(void) {}
static void catch_traps(void) { skip_workload("calls can be held only on x86-64"); }

#endif

static bool is_stepping(void) { return (watch.points || holds_by_stepping) && !watch.has_paused; }

void enter_watched_code(struct step* step) {
  if (!is_watched) return;
  watch.step = step;
  if (is_stepping()) set_trap_flag(true);
}

void leave_watched_code(void) {
  if (!is_watched) return;
  set_trap_flag(false);
  watch.step = NULL;
  const int saved_errno = errno;
  if (watch.is_held && !watch.is_resumed) await(&helper_resumed);
  watch.is_resumed = watch.is_held;
  errno = saved_errno;
}

/* ---- Helpers ---- */

static void serve(struct helper* helper) {
  for (sem_post(&helper_done), await(&helper->go); helper->body; sem_post(&helper_done), await(&helper->go)) {
    is_watched = watch.helper == helper;
    helper->body(helper->data);
    if (is_watched && !watch.has_paused) sem_post(&helper_paused);
    is_watched = false;
  }
  is_watched = watch.helper == helper;
  if (is_watched) enter_watched_code(record((struct step){.action = HELD_EXIT, .thread = self->thread}));
}

static void begin_serving(void* data) {
  struct helper* helper = data;
  helper->id = gettid();
  serve(helper);
}

static void serve_in_destructor(void* helper) {
  note_destructor_round();
  serve(helper);
}

static void send(int helper, job* body, void* data) {
  helpers[helper].body = body;
  helpers[helper].data = data;
  sem_post(&helpers[helper].go);
}

void start_helper(int helper) {
  sem_init(&helpers[helper].go, 0, 0);
  start_thread(&helpers[helper].thread, helper, begin_serving, &helpers[helper]);
  await(&helper_done);
}

void run_on(int helper, job* body, void* data) {
  if (helper == 0) {
    body(data);
    return;
  }
  send(helper, body, data);
  await(&helper_done);
}

void create_helper_key(void) { create_key(&helper_key, serve_in_destructor); }

static void set_helper_key(void* helper) { pthread_setspecific(helper_key, helper); }

void enter_destructor_round(int helper) {
  run_on(helper, set_helper_key, &helpers[helper]);
  run_on(helper, NULL, NULL);
}

static void join_helper(int helper) {
  join_thread(&helpers[helper].thread);
  helpers[helper].id = 0;
}

void end_helper(int helper) {
  send(helper, NULL, NULL);
  join_helper(helper);
}

/* ---- Holds ---- */

/* An exit that is not held says nothing, so its end is polled for. */
static void await_pause_in_exit(const struct helper* helper) {
  while (sem_trywait(&helper_paused) != 0 && tgkill(getpid(), helper->id, 0) == 0) usleep(20);
}

static void begin_watch(int helper, job* body, void* data, struct watch plan) {
  catch_traps();
  watch = plan;
  watch.helper = &helpers[helper];
  watch.is_exit = !body;
  if (!is_stepping()) plant_breakpoint();
  send(helper, body, data);
  if (body) {
    await(&helper_paused);
  } else {
    await_pause_in_exit(watch.helper);
  }
  remove_breakpoint();
}

void run_until_held(int helper, job* body, void* data, int64_t offset) {
  begin_watch(helper, body, data,
              (struct watch){.address = (unsigned char*)bound_entries[MALLOC] + offset - 1});
  if (!watch.is_held && body) await(&helper_done);
  if (!watch.is_held) watch.helper = NULL;
}

void resume_helper(int helper) {
  if (watch.is_held) record_action(RESUME, state->actors[helper].thread, 0);
  if (watch.is_held) sem_post(&helper_resumed);
  if (watch.is_exit) {
    join_helper(helper);
    while (sem_trywait(&helper_resumed) == 0) continue; /* it may have gone on by itself */
  } else if (watch.is_held) {
    await(&helper_done);
  }
  watch.helper = NULL;
}

/* Only the library's own code gets breakpoints: the C library's may run with signals blocked. */
static void keep_library_points(struct hold_points* points) {
  const char *library = library_of(bound_entries[MALLOC]), *libc = library_of(pthread_create);
  size_t kept = 0;
  for (size_t i = 0; i < points->count; ++i) {
    const char* file = library_of((char*)bound_entries[MALLOC] + points->offsets[i] - 1);
    const bool is_other = file == libc || !strchr(file, '/') || strstr(file, "/ld-linux");
    if (file == library || !is_other) points->offsets[kept++] = points->offsets[i];
  }
  points->count = kept;
}

void find_hold_points(int helper, job* body, void* data, struct hold_points* points) {
  points->count = 0;
  begin_watch(helper, body, data, (struct watch){.points = points});
  if (body) await(&helper_done);
  resume_helper(helper);
  keep_library_points(points);
}

/* What malloc workloads are written with. None of it allocates from the heap under test, except where the
 * C library does so to start a thread. All that may matter to the heap goes into the trace. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "harness/malloc/runtime/shared_state.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

typedef void job(void* data);

extern struct shared_state* state;
extern __thread struct actor* self;

/* ---- The library ---- */

/* Finds the entries that lie in the library, or in glibc if that is null. False if it has no malloc. */
bool bind_entries(const char* library);
extern void* bound_entries[ENTRY_COUNT];
extern void (*reset_pool)(void); /* null unless it is a pool that can be reset */

bool replaces_malloc(void);            /* the whole process uses it */
void* process_entry(enum entry entry); /* what a program's call reaches, in whichever library; or null */
const char* library_of(const void* address); /* the file */

/* ---- The process ---- */

void run_workload(void (*workload)(void)); /* once the entries are bound */
__attribute__((format(printf, 3, 4))) void report(enum fault fault, const struct call* call,
                                                  const char* format, ...);
__attribute__((noreturn)) void stop_workload(void); /* after a report that leaves the heap unfit for use */
__attribute__((noreturn)) void skip_workload(const char* reason); /* the library lacks something */
__attribute__((noreturn)) void give_up(const char* reason);       /* the machine does */

/* Runs `body` on a copy of the heap and waits for it. If the child stops early, so does the caller. */
void in_child(job* body, void* data);
int start_child(job* body, void* data);
void await_child(int child);

struct footprint {
  size_t resident_bytes, address_bytes;
};
struct footprint measure_footprint(void);
void cap_address_space(size_t headroom_bytes); /* beyond what is mapped now */
void lift_address_cap(void);
void remove_address_limit(void); /* the same from within a call, where it is no step of its own */
bool is_capped(void);
bool is_impossible(size_t bytes);     /* more than the address space can hold */
bool system_grants(size_t bytes);     /* whether a refusal of so many could only be the library's choice */
void pad_address_space(size_t bytes); /* so that the library's next mapping ends at an unreadable page */

/* Runs a workload from a user's library. */
void run_outside_workload(const char* library, const char* symbol);
/* Runs a shell command, which exits 0 if all is well, on the library. */
void run_program(const char* command);

/* ---- The trace ---- */

struct step* record(struct step step);
void record_action(enum action action, uint32_t thread, size_t amount);
void stop_recording(void);
void replay_script(void); /* the workload that takes the steps which the worker has put in the trace */

/* ---- Threads ---- */

struct thread {
  pthread_t handle;
  struct actor* actor;
  job* body;
  void* data;
};

size_t thread_count(size_t usual); /* unless the user has asked for another */
/* Threads that run at the same time need different actor numbers; the main thread has number zero. */
void start_thread(struct thread* thread, int actor, job* body, void* data);
void join_thread(struct thread* thread);
void create_key(pthread_key_t* key, job* destructor); /* which begins with note_destructor_round() */
void note_destructor_round(void);
void await(sem_t* semaphore);
void pause_microseconds(long microseconds);

/* Runs `body` while a timer puts the thread to sleep at random instructions. Other threads then run in the
 * middle of its calls, however few cores there are. */
void with_interruptions(long mean_interval_microseconds, job* body, void* data);

/* ---- Helpers: threads that do what the main thread tells them, one at a time. Each has the number of its
 * actor, and helper zero is the main thread itself. ---- */

void start_helper(int helper);
void run_on(int helper, job* body, void* data);
void create_helper_key(void);
void enter_destructor_round(int helper);
void end_helper(int helper);

/* Where a helper can be held: before an instruction of the library that may touch shared memory. In place of
 * a job, null stands for the helper's exit. */
struct hold_points {
  size_t count;
  int64_t offsets[4096];
};
void find_hold_points(int helper, job* body, void* data, struct hold_points* points);
/* Returns once the helper is held there, or is done without having got there. It goes on when resumed, or as
 * soon as the other threads cannot go on without it. */
void run_until_held(int helper, job* body, void* data, int64_t offset);
void resume_helper(int helper); /* and waits until it is done */
extern bool holds_by_stepping;  /* slower than a breakpoint, but it counts the instructions */

/* Around each recorded call. */
void enter_watched_code(struct step* step);
void leave_watched_code(void);

/* ---- Choices, from the calling thread's own generator ---- */

uint64_t random_bits(void);
size_t random_below(size_t bound);
bool one_in(size_t count);
size_t random_size(size_t lowest, size_t highest); /* every order of magnitude about as likely */
size_t next_class(size_t size);                    /* 16, 32 ... 128, 160, 192 ...: the usual size classes */
size_t clamped(size_t value, size_t lowest, size_t highest);

bool offered(enum entry entry);
struct call call_of(enum entry entry, size_t size, size_t alignment); /* drops an alignment not taken */
/* Each picks an entry at random. A throwing operator is picked only where no refusal is to be expected. */
struct call plain_call(size_t size);
struct call aligned_call(size_t size, size_t alignment);
struct call any_call(size_t size);
struct call resize_call(size_t size);
struct call releasing_call(const struct call* origin); /* any that may free the block from `origin` */
bool may_be_called(const struct call* call);

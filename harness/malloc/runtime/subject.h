/* What malloc workloads are written with. None of it allocates from the heap under test, except where the
 * C library does so to start a thread. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "harness/malloc/runtime/state.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

extern struct subject_state* state;
extern _Thread_local struct actor* self;

/* ---- The process ---- */

void run_workload(void (*workload)(void)); /* with `state` and its settings in place */
__attribute__((format(printf, 3, 4))) void report(enum fault fault, const struct call* call,
                                                  const char* format, ...);
_Noreturn void stop_workload(void);         /* after a report that leaves the heap unfit for use */
_Noreturn void give_up(const char* reason); /* the workload cannot be run on this library or machine */

/* Runs `body` on a copy of the heap and waits for it. If the child stops early, so does the caller. */
void in_child(void (*body)(void* data), void* data);
int start_child(void (*body)(void* data), void* data);
void await_child(int child);

struct footprint {
  size_t resident_bytes, address_bytes;
};
struct footprint measure_footprint(void);
size_t statm_bytes(const char* path, int field);
void cap_address_space(size_t headroom_bytes); /* beyond what is mapped now */
void lift_address_cap(void);
bool is_impossible(size_t bytes); /* more than the address space can hold */

/* ---- Threads ---- */

struct thread {
  pthread_t handle;
  struct actor* actor;
  void (*body)(void* data);
  void* data;
};

/* Threads that run at the same time need different actor numbers; the main thread has number zero. */
void start_thread(struct thread* thread, int actor, void (*body)(void* data), void* data);
void join_thread(struct thread* thread);
void await(sem_t* semaphore);
void pause_microseconds(long microseconds);

/* Runs `body` while a timer puts the thread to sleep at random instructions. Other threads then run in the
 * middle of its calls, however few cores there are. */
void with_interruptions(long mean_interval_microseconds, void (*body)(void* data), void* data);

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
bool may_be_called(const struct call* call);

/* The host is the process that runs a workload on the malloc under test. This is all that passes between it
 * and the worker that watches it. It lies in a shared file, so it needs no heap and survives a crash. */
#pragma once

#include "harness/malloc/runtime/entry_points.h"

enum fault {
  OVERLAP,
  MISALIGNED,
  NOT_ZEROED,
  CONTENTS_LOST,
  SIZE_WRAP,
  WRONG_USABLE_SIZE,
  FAILURE_REPORT,
  WRONG_NEW_FAILURE,
  NULL_REALLOC_DIFFERS,
  ERRNO_CHANGED,
  LEAK,
  REMOTE_LEAK, /* of what another thread frees */
  THREAD_LEAK, /* at a thread's start or exit */
  FOOTPRINT,
  FALSE_EXHAUSTION,
  PROGRAM_FAILED,
  WORKLOAD_ASSERTION, /* in a user's own workload */
  ERRNO_UNSET,
  FAULT_COUNT
};

enum counter {
  ALLOCATIONS,
  REALLOCATIONS,
  REFUSALS,
  DECLINED, /* null that any library may give: for no bytes, a vast alignment, or from a full pool */
  FREES,
  BYTES_VERIFIED,
  THREADS,
  FORKS,
  PERIODS,
  INTERRUPTIONS,
  HOLDS,
  GUARDED_CALLS,
  RESETS,
  PROGRAMS,
  UNAFFORDABLE,
  COUNTER_COUNT
};

/* ---- The trace: what a workload did, in the order in which it began. A script is a trace to replay. ---- */

enum action {
  CALL,             /* `call`, on `block` or into it */
  START_THREAD,     /* these three happen to `thread`, whoever asks for them */
  DESTRUCTOR_ROUND, /* it goes on to its next round of key destructors */
  JOIN_THREAD,
  HELD_EXIT,  /* it exits, and is held on the way */
  RESUME,     /* its held call goes on, or its held exit, which is then joined */
  CREATE_KEY, /* the key whose destructor makes calls */
  FORK,       /* the child takes the steps that follow */
  SLEEP,      /* for call.size microseconds */
  CAP,        /* the address space, at call.size bytes beyond what is mapped */
  LIFT_CAP,
  PAD,   /* reserves call.size unreadable bytes */
  RESET, /* of a pool */
  RUN_PROGRAM,
  LOOP, /* the steps that follow are repeated */
  ACTION_COUNT
};

struct step {
  struct call call;
  /* Unless zero, the thread is held before the instruction that lies so far from malloc. */
  int64_t hold_offset;
  uint32_t thread; /* zero for the main thread; every other life has a number of its own */
  uint32_t block;  /* likewise; zero for none */
  enum action action;
  bool dense; /* every byte of the block was written */
};

enum { TRACE_CAPACITY = 1 << 19 };

/* ---- What the host reports ---- */

enum activity { IDLE, CALLING, TOUCHING /* the block that `call` gave */ };

/* One thread's own record. */
struct actor {
  uint64_t random;
  uint64_t steps; /* stands still in a hang */
  int64_t live_bytes;
  uint64_t counters[COUNTER_COUNT];
  size_t largest_size, largest_alignment; /* that were served */
  uint32_t thread;                        /* as in a step */
  enum activity activity;
  struct call call;
} __attribute__((aligned(64)));

/* All sightings of one fault through one family of entries. The rest is that of the first. */
struct sighting {
  uint64_t hits;
  uint64_t entries; /* one bit each */
  bool written;
  enum entry foreign_entry; /* as in the settings */
  struct call call;
  size_t trace_offset, trace_length; /* a copy of the trace until then lies further on in the file */
  char text[400];
};

enum { CRASH_FRAME_COUNT = 16 };

struct crash {
  int signal;
  int actor;
  int process_id, thread_id;
  bool written;
  int frame_count;
  uintptr_t offsets[CRASH_FRAME_COUNT]; /* in their files, of the frames that are neither ours nor libc's */
};

/* As the pool declares them, with a value in place of each zero. */
struct pool_limits {
  bool is_pool, single_threaded, frees_only_by_reset, whole_alignments;
  size_t capacity_bytes, max_size_bytes, max_alignment_bytes;
};

enum stage { LOADING, NO_ALLOCATOR, RUNNING, FINISHED };

/* ---- What the worker asks for ---- */

struct settings {
  uint64_t seed;
  bool deep;         /* denser grids and longer waits */
  bool sanitized;    /* a sanitizer's runtime is the process's malloc, and the library is opened beside it */
  uint32_t threads;  /* zero leaves the number to the workload */
  uint64_t left_out; /* one bit for each entry that must not be called */
  /* Unless it is MALLOC, an entry that the library leaves to another, and that is called all the same. */
  enum entry foreign_entry;
  char prefix[64];
  size_t only_size; /* unless zero, the one size at which to hold calls */

  /* For a script: how often to run its loop, and which growth to look for (FAULT_COUNT for none). */
  size_t rounds;
  enum fault growth_fault;
};

enum { STATE_DESCRIPTOR = 3, ACTOR_COUNT = 320, MOST_THREADS = 256, SYMBOL_BYTES = 96 };

/* Far from other mappings, so that a library's write beside one of its own does not garble the record. */
#define STATE_ADDRESS ((void*)0x1700000000)

struct shared_state {
  struct settings settings;
  enum stage stage;
  char symbols[ENTRY_COUNT][SYMBOL_BYTES]; /* of the entries that the library owns; the others are empty */
  uint64_t reached_by_name;                /* one bit for each entry that a plain call in C or C++ reaches */
  struct pool_limits pool;
  bool was_stopped;   /* before the workload's end */
  int active_process; /* the innermost forked child; zero before the first */
  bool has_page_for_each_block;
  bool levels_off_late;      /* some growth was followed, and ended */
  bool forked_among_threads; /* the next children are of a process with threads */
  bool in_threaded_child;    /* the active process is one of those */
  char unsupported[200];     /* what the library lacks for this workload */
  char untested[200];        /* what the machine lacks */
  char command[400];         /* of RUN_PROGRAM */
  struct crash crash;
  struct sighting sightings[FAULT_COUNT][FAMILY_COUNT];
  struct actor actors[ACTOR_COUNT];

  /* What a script came to. */
  size_t held_after_instructions;
  size_t grown_bytes; /* over the second half of its rounds */
  bool grew_in_address_space;

  size_t saved_trace_bytes;
  size_t trace_length; /* when the trace is full, it begins anew */
  struct step trace[TRACE_CAPACITY];
};

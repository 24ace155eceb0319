/* The subject is the process that runs a workload on the malloc under test. This is all that it tells the
 * process that watches it. It lies in shared memory, so it needs no heap and survives a crash. */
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
  FOREIGN_SYMBOL,
  LEAK,
  REMOTE_LEAK, /* of what another thread frees */
  THREAD_LEAK, /* at a thread's start or exit */
  FALSE_EXHAUSTION,
  ERRNO_UNSET,
  FAULT_COUNT
};

enum tally {
  ALLOCATIONS,
  REALLOCATIONS,
  REFUSALS,
  DECLINED, /* null for no bytes or for an alignment beyond a page, which a library may always give */
  FREES,
  BYTES_VERIFIED,
  THREADS,
  FORKS,
  PERIODS,
  INTERRUPTIONS,
  UNAFFORDABLE,
  TALLY_COUNT
};

enum activity { IDLE, CALLING, TOUCHING /* the block that `call` gave */ };

/* One thread's own record. */
struct actor {
  uint64_t random;
  uint64_t steps; /* stands still in a hang */
  int64_t live_bytes;
  uint64_t tallies[TALLY_COUNT];
  enum activity activity;
  struct call call;
} __attribute__((aligned(64)));

/* All sightings of one fault through one family of entries. The text is that of the first. */
struct sighting {
  uint64_t hits;
  uint64_t entries; /* one bit each */
  bool written;
  struct call call;
  char text[400];
};

struct settings {
  uint64_t seed;
  bool deep;         /* denser grids and longer waits */
  uint64_t left_out; /* one bit for each entry that must not be called */
  char prefix[64];
  struct call probe; /* where set, the one call that the workload repeats */
  size_t probe_repeats;
};

enum { STATE_DESCRIPTOR = 3, ACTOR_COUNT = 320, CRASH_FRAME_COUNT = 16, MOST_PROBE_REPEATS = 64 };

/* Far from other mappings, so that a library's write beside one of its own does not garble the record. */
#define STATE_ADDRESS ((void*)0x1700000000)

struct crash {
  int signal;
  int actor;
  int frame_count;
  struct {
    char function[96];
    char library[64];
    uintptr_t offset;
  } frames[CRASH_FRAME_COUNT];
};

enum stage { LOADING, NO_ALLOCATOR, RUNNING, FINISHED };

struct subject_state {
  struct settings settings;
  enum stage stage;
  uint64_t bound; /* one bit for each entry that the library owns */
  int child;      /* the process id of the forked child that is being waited for */
  bool forked_among_threads;
  char unsupported[200]; /* why the workload could not do its work */
  struct crash crash;
  struct sighting sightings[FAULT_COUNT][FAMILY_COUNT];
  struct actor actors[ACTOR_COUNT];
};

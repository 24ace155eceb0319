/* What the harness offers a plugin: roots, a way to stop the world, clocks, events and the log. */
#ifndef HEAPSTRESS_HOST_H
#define HEAPSTRESS_HOST_H

#include <heapstress/object.h>

/* Every kind is a strong root. Kinds exist so that scanning can be timed, and tested, one by one. */
enum {
  HS_ROOT_THREAD,
  HS_ROOT_STRING_TABLE,
  HS_ROOT_UNIVERSE,
  HS_ROOT_JNI_HANDLES,
  HS_ROOT_MONITORS,
  HS_ROOT_PROFILER,
  HS_ROOT_MANAGEMENT,
  HS_ROOT_SYSTEM_DICTIONARY,
  HS_ROOT_LOADER_GRAPH,
  HS_ROOT_JVMTI,
  HS_ROOT_KIND_COUNT
};

/* Mutators write roots with no barrier. A plugin may rewrite them only while all mutators are stopped. */
typedef struct hs_root_range {
  hs_ref* slots;
  uint32_t count; /* at most 1024, so a range is a fair unit of parallel work */
  uint16_t kind;
  uint16_t thread_index;
} hs_root_range;

/* A text field has non-null `text`; any other is a number. Members of a struct are named with a dot, as in
 * "heapSpace.start". Spans of time are nanoseconds, whatever unit a recording stores them in. */
typedef struct hs_field {
  const char* name;
  const char* text;
  uint64_t number;
} hs_field;

/* Types and fields have the JDK's names ("jdk.GarbageCollection", "gcId"). Only pointers are kept, so
 * every string must last as long as the process. */
typedef struct hs_event {
  const char* type;
  uint64_t start_ns; /* by now_ns; zero means now */
  uint64_t duration_ns;
  const hs_field* fields;
  uint32_t field_count; /* at most 40 */
} hs_event;

/* An optional stop-the-world service. A thread is "joined" while it may touch the heap; mutators and
 * concurrent collector threads join alike. A stop orders all their earlier writes before it. */
typedef struct hs_world {
  uint32_t size;
  const uint32_t* stop_requested; /* read atomically; non-zero asks joined threads to call yield */
  void (*join)(void);             /* waits for the end of any stop */
  void (*leave)(void);
  void (*yield)(void); /* parks until the end of the requested stop, if there is one */
  /* For a joined thread. Returns 1 with all others parked. Returns 0 after sitting out another thread's
   * stop: the caller should see whether it still needs its own. */
  int (*try_stop)(void);
  void (*resume)(void);
} hs_world;

typedef struct hs_host {
  uint32_t size;
  const hs_world* world;

  /* All roots. The array only grows and never moves, and the call takes no lock. */
  const hs_root_range* (*roots)(uint32_t* count);

  /* CLOCK_MONOTONIC, for everything that is reported. */
  uint64_t (*now_ns)(void);
  /* For everything that steers a decision. It is now_ns, except that a deterministic run has a virtual one.
   */
  uint64_t (*policy_clock_ns)(void);

  /* Adds the calling thread and, for types that have one, its stack. Takes no lock and allocates nothing.
   * Announce "jdk.AllocationRequiringGC" on the thread whose allocation failed. */
  void (*emit)(const hs_event* event);
  /* Whether anything reads this type. The answer never changes, so ask once. */
  int (*wants_event)(const char* type);
  /* Appends to the case's gc.log. */
  void (*write_log)(const char* text, size_t length);
  /* Names a collector thread in events and stacks. */
  void (*name_thread)(const char* name);
} hs_host;

#endif

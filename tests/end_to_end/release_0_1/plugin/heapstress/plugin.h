/* The plugin ABI: a shared library that exports heapstress_plugin().
 *
 * A process makes one heap and never unloads the plugin. Structs grow only at their end, and their `size`
 * says how much is there. No exception or longjmp crosses the boundary.
 *
 * Calls marked SAFEPOINT may collect, and may move objects. No other call may. A reference that the harness
 * read from a root or got from a call is valid, and is the object's only address, until the same thread's
 * next SAFEPOINT call. */
#ifndef HEAPSTRESS_PLUGIN_H
#define HEAPSTRESS_PLUGIN_H

#include <heapstress/host.h>
#include <heapstress/object.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HS_ABI_MAJOR 1
#define HS_ABI_MINOR 0

typedef struct hs_heap hs_heap;     /* the plugin's own type */
typedef struct hs_thread hs_thread; /* the plugin's own type; used only by the thread it was made for */

typedef uint32_t hs_status;
enum { HS_OK, HS_OUT_OF_MEMORY, HS_UNSUPPORTED, HS_BAD_OPTION, HS_FAILED };

/* Promises, each of which certification tests. */
enum {
  HS_CAN_MOVE = 1 << 0,
  HS_GENERATIONAL = 1 << 1, /* offers HS_COLLECT_YOUNG */
  HS_CONCURRENT = 1 << 2,   /* offers HS_COLLECT_CYCLE */
  HS_CONSERVATIVE = 1 << 3, /* may keep some garbage */
  /* Announces each collection as jdk.GarbageCollection between two jdk.GCHeapSummary events, and a failed
   * allocation as jdk.AllocationRequiringGC. */
  HS_EMITS_EVENTS = 1 << 4,
  HS_DEDUPLICATES = 1 << 5, /* shares string values under -XX:+UseStringDeduplication */
  HS_RAW_FLAGS = 1 << 6,    /* judges undeclared -X flags itself, from hs_config.flags */
  HS_JDK8_LOG = 1 << 7,     /* writes the log of -XX:+PrintGC and -XX:+PrintGCDetails */
  HS_UNIFIED_LOG = 1 << 8   /* writes the log of -Xlog */
};

/* The harness parses -X flags against the options that a plugin declares, and refuses all others. */
enum {
  HS_OPTION_SWITCH, /* -XX:+Name, -XX:-Name */
  HS_OPTION_NUMBER, /* -XX:Name=12 */
  HS_OPTION_SIZE,   /* -XX:Name=32m */
  HS_OPTION_TEXT    /* -XX:Name=word. The name "Xlog" gets what follows each -Xlog:, joined by spaces. */
};

/* -Xmx needs no declaration. -Xms is "InitialHeapSize", and -Xmn sets "NewSize" and "MaxNewSize". */
typedef struct hs_option {
  const char* name; /* null ends the list */
  uint32_t type;
  const char* help;
} hs_option;

typedef struct hs_option_value {
  uint32_t is_set;
  uint64_t number; /* a switch is 0 or 1; a size is in bytes */
  const char* text;
} hs_option_value;

typedef struct hs_config {
  uint32_t size;
  uint32_t mutator_threads;
  uint64_t max_heap_bytes;
  const hs_option_value* values; /* one for each declared option, in the same order */
  const char* const* flags;      /* every -X flag as typed; null ends the list */
  /* Only for plugins with HS_TABLE_STEPPING: start no thread, and let nothing but the order of calls and
   * policy_clock_ns decide what happens. Addresses must not either: they differ between processes. */
  uint32_t deterministic;
  const char* case_folder; /* exists, and is kept with the results: a place for the plugin's own files */
} hs_config;

/* Arrives filled with defaults. Zero means unknown or none. */
typedef struct hs_heap_info {
  uint32_t size;
  uint32_t capabilities;           /* starts as hs_plugin.capabilities; clear what these flags rule out */
  const char* collector;           /* as in -XX:+Use<collector>GC, for a collector of that family */
  uint64_t max_heap_bytes;         /* the limit after rounding */
  uint64_t max_live_bytes;         /* live data that always fits; the default is a third of the heap */
  uint64_t max_young_bytes;        /* most that small objects can take between two collections */
  uint64_t region_bytes;           /* in a heap of regions */
  uint64_t large_object_bytes;     /* objects from this size up bypass the young generation */
  uintptr_t start, end;            /* every object lies within */
  uint32_t collections_to_reclaim; /* full collections that free all garbage; the default is 1 */
} hs_heap_info;

enum {
  HS_STORE_CALL,
  HS_STORE_PLAIN,
  /* After the store: card = dirty_card, where card is the byte at card_base + (slot >> card_shift). */
  HS_STORE_CARD,
  /* After the store: if the value is not null, lies in another region than the slot, and the card is not
   * young_card, call remember. To log overwritten values while marking, switch to HS_STORE_CALL. */
  HS_STORE_REGION_CARD
};
enum { HS_LOAD_CALL, HS_LOAD_PLAIN };

/* What the harness may do inline. It owns one for each thread, all zero at first, which means "call for
 * everything". The plugin changes it from that thread or while that thread is stopped. The harness may
 * ignore it, so the calls must do the whole job too. */
typedef struct hs_fast_paths {
  uint32_t size;
  uint8_t store_path, load_path;
  uint8_t dirty_card, young_card;
  uintptr_t cursor, limit; /* zeroed memory: an object that fits is made by advancing the cursor */
  uintptr_t card_base;
  uint8_t card_shift, region_shift;
  const uint32_t* poll_flag; /* poll is needed only while this is non-zero */
  void (*remember)(hs_thread* thread, hs_ref* slot);
} hs_fast_paths;

typedef void (*hs_thread_body)(hs_thread* thread, void* data);

typedef struct hs_thread_config {
  uint32_t size;
  uint32_t index; /* below hs_config.mutator_threads */
  const char* name;
  hs_fast_paths* fast_paths;
} hs_thread_config;

enum {
  HS_COLLECT_FULL,
  HS_COLLECT_YOUNG, /* the next evacuation pause, which may be a mixed one */
  HS_COLLECT_CYCLE  /* starts a concurrent cycle unless one is running, and does not wait for it */
};

/* Counts are of finished collections. A collection's events are emitted before a mutator can see it here. */
typedef struct hs_stats {
  uint32_t size;
  uint64_t young, mixed, full, marking_cycles;
  uint64_t used_bytes, committed_bytes;
  uint64_t
      cycles_started; /* optional; it lets the shrinker keep a cycle without the garbage that caused it */
} hs_stats;

typedef struct hs_plugin {
  uint32_t size;
  uint16_t abi_major, abi_minor;
  const char* name;
  const char* summary;
  uint32_t capabilities;
  const hs_option* options; /* may be null */

  /* On failure, writes one line that names the cause into `error`. */
  hs_status (*create_heap)(const hs_host* host, const hs_config* config, hs_heap** heap, hs_heap_info* info,
                           char* error, size_t error_capacity);
  /* After every mutator has left: ends the collector's threads and its events. May be null. */
  void (*shut_down)(hs_heap* heap);

  /* Runs `body` as a mutator on the calling thread. */
  void (*run_thread)(hs_heap* heap, const hs_thread_config* config, hs_thread_body body, void* data);
  /* SAFEPOINT. Runs `body`, which touches neither heap nor roots and may block, without holding up a pause.
   */
  void (*run_blocking)(hs_thread* thread, void (*body)(void* data), void* data);
  /* SAFEPOINT. */
  void (*poll)(hs_thread* thread);

  /* SAFEPOINT. Returns a zeroed object with its shape written, or null if the heap is exhausted. The heap
   * stays usable after a null. */
  hs_ref (*allocate)(hs_thread* thread, hs_shape shape);
  /* A load acquires and a store releases; see hs_slot_read and hs_slot_write. */
  hs_ref (*load)(hs_thread* thread, hs_ref holder, uint32_t slot);
  void (*store)(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value);

  /* SAFEPOINT. A full or young collection begins after the call does, and ends before it returns. */
  hs_status (*collect)(hs_thread* thread, uint32_t kind);
  /* Called after most slow allocations, so keep it cheap. */
  void (*read_stats)(hs_thread* thread, hs_stats* stats);

  /* Returns one of the tables in <heapstress/tables.h>, or null. Called before create_heap too. May be null.
   */
  const void* (*find_table)(const char* name);
} hs_plugin;

__attribute__((visibility("default"))) const hs_plugin* heapstress_plugin(void);

#ifdef __cplusplus
}
#endif

#endif

/* Optional tables, fetched by name through hs_plugin.find_table. A table that is offered has all its
 * functions, unless it says otherwise. The rules of <heapstress/plugin.h> apply: only calls marked SAFEPOINT
 * may collect. */
#ifndef HEAPSTRESS_TABLES_H
#define HEAPSTRESS_TABLES_H

#include <heapstress/plugin.h>

/* Names a weak reference, ephemeron, loader or code blob. Never zero. Any thread may use it, one at a time.
 */
typedef uint64_t hs_token;

/* ---- Reachability. A collection that finds objects unreachable first clears all weak references and
 * ephemerons to them at once, and only then revives those that have finalizers; HS_FINALIZES_FIRST declares
 * the opposite order. ---- */

#define HS_TABLE_WEAK "weak"
typedef struct hs_weak_table {
  uint32_t size;
  hs_token (*create)(hs_thread* thread, hs_ref target);
  hs_ref (*get)(hs_thread* thread, hs_token weak); /* null once cleared; the result is kept alive */
  void (*destroy)(hs_thread* thread, hs_token weak);
} hs_weak_table;

/* The value is reachable as long as the key is. The two are cleared together. */
#define HS_TABLE_EPHEMERON "ephemeron"
typedef struct hs_ephemeron_table {
  uint32_t size;
  hs_token (*create)(hs_thread* thread, hs_ref key, hs_ref value);
  hs_ref (*get_value)(hs_thread* thread, hs_token ephemeron); /* null once cleared; kept alive */
  void (*destroy)(hs_thread* thread, hs_token ephemeron);
} hs_ephemeron_table;

/* A registered object that becomes unreachable is queued, once, with all that it refers to intact. There
 * is no order among such objects, and cycles are queued too. The queue is a strong root. */
#define HS_TABLE_FINALIZER "finalizer"
typedef struct hs_finalizer_table {
  uint32_t size;
  void (*register_object)(hs_thread* thread, hs_ref object); /* at most once for an object */
  hs_ref (*take)(hs_thread* thread);                         /* any thread's; null if none is queued */
} hs_finalizer_table;

/* A pinned object stays alive and in place. Pins nest. */
#define HS_TABLE_PIN "pin"
typedef struct hs_pin_table {
  uint32_t size;
  int (*pin)(hs_thread* thread, hs_ref object); /* 0 refuses */
  void (*unpin)(hs_thread* thread, hs_ref object);
} hs_pin_table;

/* Since 1.1, for a collector that keeps these records in its heap. Each function is a SAFEPOINT, takes
 * pointers to roots, and returns zero if the heap is exhausted. It replaces the function of that purpose in
 * the other table, which may then be null. Any of the four may be null. */
#define HS_TABLE_CREATION "safepoint-creation"
typedef struct hs_creation_table {
  uint32_t size;
  hs_token (*create_weak)(hs_thread* thread, const hs_ref* target);
  hs_token (*create_ephemeron)(hs_thread* thread, const hs_ref* key, const hs_ref* value);
  int (*register_finalizer)(hs_thread* thread, const hs_ref* object);
  hs_token (*create_loader)(hs_thread* thread, const hs_ref* owner);
} hs_creation_table;

/* ---- Kinds of allocation, since 1.1. Objects of every kind have the layout of <heapstress/object.h>. ----
 */

enum {
  HS_KIND_POINTERLESS, /* it has no slots, and is never scanned */
  HS_KIND_CONSERVATIVE /* scanned without its shape: any word may be a reference, and none is rewritten */
};

#define HS_TABLE_KINDS "allocation-kinds"
typedef struct hs_kinds_table {
  uint32_t size;
  uint32_t kinds; /* 1 << kind for each that it offers */
  hs_ref (*allocate)(hs_thread* thread, hs_shape shape, uint32_t kind); /* SAFEPOINT; as hs_plugin.allocate */
} hs_kinds_table;

/* ---- Further accesses, each with the barriers that a store or load would have. ---- */

#define HS_TABLE_BULK "bulk"
typedef struct hs_bulk_table {
  uint32_t size;
  /* As memmove, with each slot accessed whole. `count` may be zero. */
  void (*copy_slots)(hs_thread* thread, hs_ref from, uint32_t from_slot, hs_ref to, uint32_t to_slot,
                     uint32_t count);
  /* SAFEPOINT. `original` points at a root. The copy has an identity of its own. Null if exhausted. */
  hs_ref (*clone)(hs_thread* thread, const hs_ref* original);
} hs_bulk_table;

/* Both return the value that was in the slot. */
#define HS_TABLE_ATOMIC "atomic"
typedef struct hs_atomic_table {
  uint32_t size;
  hs_ref (*exchange)(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value);
  hs_ref (*compare_exchange)(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref expected, hs_ref value);
} hs_atomic_table;

#define HS_TABLE_HASH "identity-hash"
typedef struct hs_hash_table {
  uint32_t size;
  uint32_t (*identity_hash)(hs_thread* thread, hs_ref object); /* the same for life, from any thread */
} hs_hash_table;

/* Since 1.1. From this the harness makes those of the three tables above that a direct plugin does not offer.
 *
 * bulk            load and store for each slot, and allocate for a clone
 * atomic          load, before_write, a compare-and-swap on the slot, and after_write if that succeeded;
 *                 so load must leave in the slot what it returns
 * identity-hash   kept in the bits of hash_mask; without any, the address, unless the plugin has HS_CAN_MOVE
 */
#define HS_TABLE_BARRIER "barrier"
typedef struct hs_barrier_table {
  uint32_t size;
  /* The two halves of the store barrier. Either may be null. */
  void (*before_write)(hs_thread* thread, hs_ref holder, uint32_t slot);
  void (*after_write)(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value);
  /* Adjacent bits of gc_word that are zero in a new object, and which the plugin keeps with the object for
   * life. The harness sets them by a compare-and-swap of the word. */
  uint64_t hash_mask;
} hs_barrier_table;

/* ---- Memory beside the heap. ---- */

enum { HS_METADATA_CLASS, HS_METADATA_OTHER };

typedef struct hs_metaspace_stats {
  uint32_t size;
  uint64_t used_bytes, committed_bytes, threshold_bytes;
  uint64_t loaders_unloaded;
} hs_metaspace_stats;

/* A loader's memory is charged to its owner. A marking cycle or full collection that finds the owner
 * unreachable releases it; a young collection may treat owners as roots. */
#define HS_TABLE_METASPACE "metaspace"
typedef struct hs_metaspace_table {
  uint32_t size;
  hs_token (*create_loader)(hs_thread* thread, hs_ref owner); /* tokens are never reused */
  /* SAFEPOINT. The owner is in a root. `*memory` is zeroed and aligned to 8, or null if it is hidden. */
  hs_status (*allocate)(hs_thread* thread, hs_token loader, uint32_t type, uint64_t bytes, void** memory);
  int (*is_loaded)(hs_thread* thread, hs_token loader); /* from any thread; keeps nothing alive */
  void (*read_stats)(hs_thread* thread, hs_metaspace_stats* stats);
} hs_metaspace_table;

enum { HS_BLOB_NON_PROFILED, HS_BLOB_PROFILED, HS_BLOB_NON_NMETHOD, HS_BLOB_ALL /* unsegmented */ };

typedef struct hs_code_heap {
  const char* name;
  uint32_t blob_type;
  uint64_t capacity_bytes;
} hs_code_heap;

typedef struct hs_blob {
  hs_token token;
  void* memory;        /* the bytes asked for, or null if they are hidden */
  uint32_t blob_type;  /* of the heap that it came from */
  uint32_t root_count; /* as asked for, or zero if blobs cannot hold roots */
} hs_blob;

#define HS_TABLE_CODE_CACHE "code-cache"
typedef struct hs_code_cache_table {
  uint32_t size;
  uint32_t (*list_heaps)(hs_thread* thread, hs_code_heap* heaps, uint32_t capacity);
  /* The roots start null, and are strong until the blob is freed. */
  hs_status (*allocate)(hs_thread* thread, uint32_t blob_type, uint64_t bytes, uint32_t root_count,
                        hs_blob* blob);
  void (*free)(hs_thread* thread, hs_token blob);
  void (*set_root)(hs_thread* thread, hs_token blob, uint32_t index, hs_ref value);
  hs_ref (*get_root)(hs_thread* thread, hs_token blob, uint32_t index);
} hs_code_cache_table;

/* ---- Observation. ---- */

enum { HS_SPACE_UNKNOWN, HS_SPACE_YOUNG, HS_SPACE_OLD, HS_SPACE_LARGE };

#define HS_TABLE_PLACEMENT "placement"
typedef struct hs_placement_table {
  uint32_t size;
  uint64_t (*address)(hs_thread* thread, hs_ref object);
  uint32_t (*space)(hs_thread* thread, hs_ref object);
} hs_placement_table;

typedef struct hs_counter {
  const char* name; /* lasts as long as the process */
  uint64_t count;
} hs_counter;

/* Both fill in at most `capacity` counters, and return how many. */
#define HS_TABLE_COUNTERS "counters"
typedef struct hs_counters_table {
  uint32_t size;
  /* Collections by collector, as "G1 Young Generation". */
  uint32_t (*collectors)(hs_thread* thread, hs_counter* counters, uint32_t capacity);
  /* Every rare situation that the collector counts, reached or not, as "store-during-marking". */
  uint32_t (*situations)(hs_thread* thread, hs_counter* counters, uint32_t capacity);
} hs_counters_table;

/* Without this table, a test that asks for a type which the plugin lacks just sees no such event. */
#define HS_TABLE_EVENT_TYPES "event-types"
typedef struct hs_event_types_table {
  uint32_t size;
  /* SAFEPOINT. Events of this type are recorded from now on. Returns 0 if the plugin has no such type. */
  int (*enable)(hs_thread* thread, const char* type);
} hs_event_types_table;

typedef struct hs_part {
  const char* name;  /* as "jdk" */
  const char* build; /* one line that tells this build of it from any other */
} hs_part;

/* For a plugin that loads what it tests from elsewhere. Results and replay files name those parts. */
#define HS_TABLE_PARTS "parts"
typedef struct hs_parts_table {
  uint32_t size;
  /* Called before create_heap. A null name ends the list, which lasts as long as the process. */
  const hs_part* (*list)(void);
} hs_parts_table;

/* ---- Control. ---- */

/* Holds a concurrent cycle while mutators act. Pauses go on meanwhile, and a full collection or an
 * allocation that needs the cycle's result ends the hold. One thread at a time uses this table. */
#define HS_TABLE_BREAKPOINTS "breakpoints"
typedef struct hs_breakpoints_table {
  uint32_t size;
  const char* const* phases; /* in the order of a cycle; null ends the list */
  /* SAFEPOINT. Lets the cycle run until it is held at `phase`. If it is past that phase it finishes first,
   * and if none is running one starts. HS_FAILED if the cycle was abandoned on the way. */
  hs_status (*run_to)(hs_thread* thread, uint32_t phase);
  /* SAFEPOINT. Ends the hold, and waits until that cycle is over. */
  void (*finish_cycle)(hs_thread* thread);
} hs_breakpoints_table;

/* For both, the value zero restores normal behaviour. */
#define HS_FORCE_COPY_FAILURE "copy-failure" /* in each pause, every Nth copy fails */
#define HS_FORCE_MARK_STACK "mark-stack"     /* the mark stack overflows beyond N entries */

#define HS_TABLE_FORCE "force"
typedef struct hs_force_table {
  uint32_t size;
  hs_status (*set)(hs_thread* thread, const char* what, uint64_t value); /* from the next collection on */
} hs_force_table;

/* Offering this promises exact replay under hs_config.deterministic. The harness then runs one mutator at a
 * time, though threads start and end freely. Concurrent work advances only within SAFEPOINT calls. */
#define HS_TABLE_STEPPING "stepping"
typedef struct hs_stepping_table {
  uint32_t size;
  void (*step)(hs_thread* thread); /* SAFEPOINT. A bounded piece of concurrent work, if there is any. */
} hs_stepping_table;

/* ---- Collectors that hide their objects, such as a JVM. ---- */

/* Every non-null hs_ref that a call returns is then a new strong handle, usable from any thread until it
 * is released. Handles survive safepoints, any call may collect, and the plugin ignores hs_host.roots.
 * Pins are not offered. */
#define HS_TABLE_HANDLES "handles"
typedef struct hs_handles_table {
  uint32_t size;
  hs_ref (*duplicate)(hs_thread* thread, hs_ref handle);
  void (*release)(hs_thread* thread, hs_ref handle);
  int (*same_object)(hs_thread* thread, hs_ref first, hs_ref second);
  hs_shape (*shape)(hs_thread* thread, hs_ref object);
  void (*read_payload)(hs_thread* thread, hs_ref object, uint32_t first_word, uint32_t count,
                       uint64_t* words);
  void (*write_payload)(hs_thread* thread, hs_ref object, uint32_t first_word, uint32_t count,
                        const uint64_t* words);
} hs_handles_table;

/* Since 1.1, for a plugin with handles whose calls are dear. Each saves the harness several. */
#define HS_TABLE_SHORTCUTS "handle-shortcuts"
typedef struct hs_shortcuts_table {
  uint32_t size;
  uint32_t (*count_references)(hs_thread* thread, hs_ref object); /* its slots that are not null */
  /* Zero if the object has another shape than this one, which has a payload. */
  uint64_t (*first_payload_word)(hs_thread* thread, hs_ref object, hs_shape shape);
} hs_shortcuts_table;

/* For a plugin that is a JVM. The harness then also runs Java programs with that JDK's own launcher. */
#define HS_TABLE_JDK "jdk"
typedef struct hs_jdk_table {
  uint32_t size;
  const char* (*home)(void); /* the folder that holds bin/java; may be called before create_heap */
} hs_jdk_table;

/* For a plugin whose events are in a .jfr recording of its own, and never pass through hs_host.emit. */
#define HS_TABLE_RECORDING "own-recording"
typedef struct hs_recording_table {
  uint32_t size;
  hs_status (*start)(hs_thread* thread);                  /* once, when every mutator has been attached */
  hs_status (*dump)(hs_thread* thread, const char* path); /* all events since the start */
  /* Runs `body` under a frame called `name`, since such a recording holds no native frames. */
  void (*run_in_frame)(hs_thread* thread, const char* name, void (*body)(void* data), void* data);
} hs_recording_table;

#endif

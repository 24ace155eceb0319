/* A copying collector for heapstress, after Cheney. Threads allocate from buffers in one half of the heap.
 * When that half is full, one thread stops the others and copies what is reachable to the other half. */
#include <heapstress/plugin.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_BYTES = 8192, SMALLEST_HEAP_BYTES = 1 << 20 };

struct hs_heap {
  const hs_host* host;
  size_t half_bytes;
  char *active, *spare;
  atomic_size_t used_bytes; /* of the active half */
  uint64_t collections;
  uint32_t thread_count;
  hs_thread* threads;
};

struct hs_thread {
  hs_heap* heap;
  hs_fast_paths* fast; /* null unless the thread is running; its cursor and limit are the buffer */
};

/* ---- Collecting, with the world stopped ---- */

/* An object's gc_word is zero until it is copied, and then the address of the copy. */
static void forward(hs_heap* heap, hs_ref* slot) {
  hs_ref object = *slot;
  if (!object) return;
  if (!object->gc_word) {
    const size_t bytes = hs_object_bytes(object);
    object->gc_word = (uintptr_t)memcpy(heap->active + heap->used_bytes, object, bytes);
    heap->used_bytes += bytes;
  }
  *slot = (hs_ref)object->gc_word;
}

static void copy_live_objects(hs_heap* heap) {
  char* const old_half = heap->active;
  heap->active = heap->spare;
  heap->spare = old_half;
  heap->used_bytes = 0;

  uint32_t range_count;
  const hs_root_range* ranges = heap->host->roots(&range_count);
  for (uint32_t range = 0; range < range_count; ++range) {
    for (uint32_t i = 0; i < ranges[range].count; ++i) forward(heap, &ranges[range].slots[i]);
  }
  /* The copies are their own work list: scanning one may append others. */
  for (size_t scanned = 0; scanned < heap->used_bytes;) {
    hs_ref object = (hs_ref)(heap->active + scanned);
    for (uint32_t i = 0; i < hs_slot_count(object); ++i) forward(heap, &hs_slots(object)[i]);
    scanned += hs_object_bytes(object);
  }

  /* Every buffer lay in the old half. */
  for (uint32_t i = 0; i < heap->thread_count; ++i) {
    hs_fast_paths* fast = heap->threads[i].fast;
    if (fast) fast->cursor = fast->limit = 0;
  }
  ++heap->collections;
}

static hs_status collect(hs_thread* thread, uint32_t kind) {
  if (kind != HS_COLLECT_FULL) return HS_UNSUPPORTED;
  const hs_world* world = thread->heap->host->world;
  while (!world->try_stop()) continue;
  copy_live_objects(thread->heap);
  world->resume();
  return HS_OK;
}

/* ---- Allocating ---- */

/* Zeroed memory from the active half, or null. */
static char* claim(hs_heap* heap, size_t bytes) {
  size_t used = heap->used_bytes;
  do {
    if (bytes > heap->half_bytes - used) return NULL;
  } while (!atomic_compare_exchange_weak(&heap->used_bytes, &used, used + bytes));
  return memset(heap->active + used, 0, bytes);
}

static char* claim_or_collect(hs_heap* heap, size_t bytes) {
  char* memory;
  while (!(memory = claim(heap, bytes))) {
    if (!heap->host->world->try_stop()) continue; /* another thread has collected meanwhile */
    copy_live_objects(heap);
    memory = claim(heap, bytes); /* before the others can take the room */
    heap->host->world->resume();
    break;
  }
  return memory;
}

static hs_ref allocate(hs_thread* thread, hs_shape shape) {
  hs_fast_paths* fast = thread->fast;
  const size_t bytes = hs_shape_bytes(shape);
  hs_ref object;
  if (bytes <= fast->limit - fast->cursor) {
    object = (hs_ref)fast->cursor;
    fast->cursor += bytes;
  } else {
    const bool small = bytes <= BUFFER_BYTES / 4;
    object = (hs_ref)claim_or_collect(thread->heap, small ? BUFFER_BYTES : bytes);
    if (!object) return NULL;
    if (small) {
      fast->cursor = (uintptr_t)object + bytes;
      fast->limit = (uintptr_t)object + BUFFER_BYTES;
    }
  }
  object->shape = shape;
  return object;
}

/* ---- Accesses: a collector that always stops the world and copies everything needs no barriers ---- */

static hs_ref load(hs_thread* thread, hs_ref holder, uint32_t slot) {
  (void)thread;
  return hs_slot_read(&hs_slots(holder)[slot]);
}

static void store(hs_thread* thread, hs_ref holder, uint32_t slot, hs_ref value) {
  (void)thread;
  hs_slot_write(&hs_slots(holder)[slot], value);
}

/* ---- Threads ---- */

static void run_thread(hs_heap* heap, const hs_thread_config* config, hs_thread_body body, void* data) {
  const hs_world* world = heap->host->world;
  hs_thread* thread = &heap->threads[config->index];
  world->join();
  *thread = (hs_thread){heap, config->fast_paths};
  thread->fast->load_path = HS_LOAD_PLAIN;
  thread->fast->store_path = HS_STORE_PLAIN;
  thread->fast->poll_flag = world->stop_requested;
  body(thread, data);
  thread->fast = NULL;
  world->leave();
}

static void run_blocking(hs_thread* thread, void (*body)(void* data), void* data) {
  thread->heap->host->world->leave();
  body(data);
  thread->heap->host->world->join();
}

static void poll_world(hs_thread* thread) { thread->heap->host->world->yield(); }

/* ---- The heap and the plugin ---- */

static void read_stats(hs_thread* thread, hs_stats* stats) {
  stats->full = thread->heap->collections;
  stats->used_bytes = thread->heap->used_bytes;
  stats->committed_bytes = 2 * thread->heap->half_bytes;
}

static hs_status create_heap(const hs_host* host, const hs_config* config, hs_heap** result,
                             hs_heap_info* info, char* error, size_t error_capacity) {
  static hs_heap heap; /* a process has only one */
  if (config->max_heap_bytes < SMALLEST_HEAP_BYTES) {
    snprintf(error, error_capacity, "-Xmx must be at least 1m");
    return HS_BAD_OPTION;
  }
  heap.host = host;
  heap.half_bytes = config->max_heap_bytes / 16 * 8;
  heap.active = malloc(heap.half_bytes);
  heap.spare = malloc(heap.half_bytes);
  heap.thread_count = config->mutator_threads;
  heap.threads = calloc(heap.thread_count, sizeof *heap.threads);
  if (!heap.active || !heap.spare || !heap.threads) {
    snprintf(error, error_capacity, "there is no memory for the heap");
    return HS_OUT_OF_MEMORY;
  }
  info->max_young_bytes = heap.half_bytes;
  *result = &heap;
  return HS_OK;
}

const hs_plugin* heapstress_plugin(void) {
  static const hs_plugin plugin = {
      .size = sizeof(hs_plugin),
      .abi_major = HS_ABI_MAJOR,
      .abi_minor = HS_ABI_MINOR,
      .name = "copier",
      .summary = "the tutorial's copying collector",
      .capabilities = HS_CAN_MOVE,
      .create_heap = create_heap,
      .run_thread = run_thread,
      .run_blocking = run_blocking,
      .poll = poll_world,
      .allocate = allocate,
      .load = load,
      .store = store,
      .collect = collect,
      .read_stats = read_stats,
  };
  return &plugin;
}

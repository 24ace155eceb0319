/* The runtime as heapstress/malloc_workload.h offers it to users' own workloads. */
#include <dlfcn.h>

#include "harness/malloc/runtime/blocks.h"
#include "heapstress/malloc_workload.h"

struct hs_block {
  struct block block;
  hs_block* next_spare;
};

static const hs_malloc_heap heap;

static hs_block handles[250000];
static size_t handles_used;
static hs_block* spare_handles;
static pthread_mutex_t handle_lock = PTHREAD_MUTEX_INITIALIZER;

static void release_handle(hs_block* handle) {
  if (!handle) return;
  release(&handle->block);
  pthread_mutex_lock(&handle_lock);
  handle->next_spare = spare_handles;
  spare_handles = handle;
  pthread_mutex_unlock(&handle_lock);
}

static hs_block* allocate_handle(struct call call) {
  if (!offered(call.entry)) skip_workload("the library lacks an entry point that the workload calls");
  pthread_mutex_lock(&handle_lock);
  if (!spare_handles && handles_used == LENGTH(handles)) give_up("a workload may keep 250,000 blocks live");
  hs_block* handle = spare_handles ? spare_handles : &handles[handles_used++];
  spare_handles = handle->next_spare;
  pthread_mutex_unlock(&handle_lock);
  if (allocate(&handle->block, call)) return handle;
  release_handle(handle);
  return NULL;
}

static hs_block* allocate_any(size_t size, size_t alignment) {
  if (alignment == 0) return allocate_handle(call_of(MALLOC, size, 0));
  if ((alignment & (alignment - 1)) != 0)
    give_up("the workload asked for an alignment that is no power of two");
  const bool suits_posix = offered(POSIX_MEMALIGN) && alignment >= sizeof(void*);
  return allocate_handle(call_of(suits_posix ? POSIX_MEMALIGN : ALIGNED_ALLOC, size, alignment));
}

static hs_block* allocate_zeroed(size_t size) { return allocate_handle(call_of(CALLOC, size, 0)); }

static bool resize_handle(hs_block* handle, size_t size) {
  if (!offered(REALLOC)) skip_workload("the library has no realloc");
  return handle && resize(&handle->block, call_of(REALLOC, size, 0));
}

static const void* address_of(const hs_block* handle) { return handle ? handle->block.start : NULL; }

struct share {
  struct thread thread;
  void (*body)(const hs_malloc_heap* heap, size_t index, void* data);
  size_t index;
  void* data;
};

static void run_share(void* data) {
  const struct share* share = data;
  share->body(&heap, share->index, share->data);
}

static void on_threads(size_t count, void (*body)(const hs_malloc_heap*, size_t, void*), void* data) {
  static struct share shares[MOST_THREADS];
  if (count > MOST_THREADS || self != state->actors)
    give_up("on_threads takes up to 256 threads, from the first");
  for (size_t i = 0; i < count; ++i) {
    shares[i] = (struct share){.body = body, .index = i, .data = data};
    start_thread(&shares[i].thread, 1 + (int)i, run_share, &shares[i]);
  }
  for (size_t i = 0; i < count; ++i) join_thread(&shares[i].thread);
}

struct period {
  void (*run)(const hs_malloc_heap* heap, void* data);
  void* data;
};

static void run_outside_period(void* data) {
  const struct period* period = data;
  period->run(&heap, period->data);
}

static void watch_periods(void (*run)(const hs_malloc_heap*, void*), void* data) {
  expect_level_footprint((struct steady_work){run_outside_period, &(struct period){run, data}, 2 * KIB,
                                              "the workload's period", LEAK});
}

static void check(bool condition, const char* message) {
  if (condition) return;
  const struct call any = call_of(MALLOC, 0, 0);
  report(WORKLOAD_ASSERTION, &any, "%s", message);
  stop_workload();
}

static const hs_malloc_heap heap = {allocate_any, allocate_zeroed, resize_handle, release_handle, address_of,
                                    on_threads,   watch_periods,   random_below,  thread_count,   check};

void run_outside_workload(const char* library, const char* symbol) {
  void* handle = dlopen(library, RTLD_NOW);
  void (*workload)(const hs_malloc_heap*) = handle ? dlsym(handle, symbol) : NULL;
  if (!workload) give_up(dlerror());
  workload(&heap);
}

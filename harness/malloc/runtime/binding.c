/* Which functions are the library's. A name that it lacks resolves to glibc's, which must never be tested in
 * its place, so every address is checked against the library's own file. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness/malloc/runtime/runtime.h"
#include "heapstress/pool.h"

void* bound_entries[ENTRY_COUNT];
void (*reset_pool)(void);

static void* library_handle;
static struct link_map* library_map;

void* process_entry(enum entry entry) {
  /* The loader matches symbol versions here as for any program, where dlsym sees only default versions. */
  static void* const linked[ENTRY_COUNT] = {[MALLOC] = malloc,
                                            [CALLOC] = calloc,
                                            [REALLOC] = realloc,
                                            [REALLOCARRAY] = reallocarray,
                                            [POSIX_MEMALIGN] = posix_memalign,
                                            [ALIGNED_ALLOC] = aligned_alloc,
                                            [MEMALIGN] = memalign,
                                            [VALLOC] = valloc,
                                            [PVALLOC] = pvalloc,
                                            [FREE] = free,
                                            [USABLE_SIZE] = malloc_usable_size};
  return linked[entry] ? linked[entry] : dlsym(RTLD_DEFAULT, entry_points[entry].symbol);
}

const char* library_of(const void* address) {
  Dl_info info;
  return address && dladdr(address, &info) ? info.dli_fname : "";
}

static bool is_in_library(const void* address) {
  Dl_info info;
  struct link_map* map = NULL;
  return address && dladdr1(address, &info, (void**)&map, RTLD_DL_LINKMAP) && map == library_map;
}

bool replaces_malloc(void) { return bound_entries[MALLOC] == process_entry(MALLOC); }

static bool bind_symbol(enum entry entry, const char* prefix, const char* name) {
  if (!name) return false;
  char symbol[SYMBOL_BYTES];
  snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
  void* function = prefix[0] == '\0' ? process_entry(entry) : NULL;
  if (!is_in_library(function)) {
    function = dlsym(library_handle, symbol);
    if (!is_in_library(function)) return false;
  } else if (entry != FREE_SIZED && entry != FREE_ALIGNED_SIZED) { /* older headers lack these two */
    state->reached_by_name |= UINT64_C(1) << entry;
  }
  bound_entries[entry] = function;
  memcpy(state->symbols[entry], symbol, sizeof symbol);
  return true;
}

static void bind_all(const char* prefix) {
  for (enum entry entry = MALLOC; entry < ENTRY_COUNT; ++entry) {
    if (bind_symbol(entry, prefix, entry_points[entry].symbol) || prefix[0] == '\0') continue;
    if (!bind_symbol(entry, prefix, entry_points[entry].after_prefix) && entry == USABLE_SIZE) {
      bind_symbol(entry, prefix, "msize");
    }
  }
}

static void bind_foreign(enum entry entry) {
  bound_entries[entry] = process_entry(entry);
  state->reached_by_name |= UINT64_C(1) << entry;
}

static size_t or_unlimited(size_t limit) { return limit != 0 ? limit : SIZE_MAX; }

static bool adopt_pool(const hs_pool* pool) {
  if (!pool->allocate || (!pool->deallocate && !pool->deallocate_sized && !pool->reset)) {
    dprintf(2, "a pool needs allocate, and one of deallocate, deallocate_sized and reset\n");
    return false;
  }
  state->pool = (struct pool_limits){.is_pool = true,
                                     .single_threaded = pool->single_threaded,
                                     .frees_only_by_reset = !pool->deallocate && !pool->deallocate_sized,
                                     .capacity_bytes = or_unlimited(pool->capacity_bytes),
                                     .max_size_bytes = or_unlimited(pool->max_size_bytes),
                                     .max_alignment_bytes = or_unlimited(pool->max_alignment_bytes)};
  state->pool.whole_alignments = pool->whole_alignments;
  ((void (*)(void))dlsym(library_handle, "heapstress_pool_create"))();
  if (pool->reset) reset_pool = dlsym(library_handle, "heapstress_pool_reset");
  return true;
}

static bool choose_prefix(void) {
  static const char* const usual[] = {"heapstress_pool_", "", "mi_", "je_", "tc_", "scalable_"};
  char* prefix = state->settings.prefix;
  if (prefix[0] != '\0') return bind_symbol(MALLOC, prefix, "malloc");
  for (size_t i = 0; i < LENGTH(usual); ++i) {
    if (!bind_symbol(MALLOC, usual[i], "malloc")) continue;
    snprintf(prefix, sizeof state->settings.prefix, "%s", usual[i]);
    return true;
  }
  return false;
}

bool bind_entries(const char* library) {
  /* The library's calls to its own entries must not go to the sanitizer's. Those refuse this in dlopen. */
  library_handle = state->settings.sanitized ? dlmopen(LM_ID_BASE, library, RTLD_NOW | RTLD_DEEPBIND)
                                             : dlopen(library ? library : LIBC_SO, RTLD_NOW | RTLD_NOLOAD);
  if (!library_handle) {
    const char* error = dlerror();
    if (error) dprintf(2, "%s\n", error);
    return false;
  }
  dlinfo(library_handle, RTLD_DI_LINKMAP, &library_map);
  if (!choose_prefix()) return false;
  bind_all(state->settings.prefix);
  if (strcmp(state->settings.prefix, "heapstress_pool_") == 0) {
    return adopt_pool(dlsym(library_handle, "heapstress_pool"));
  }
  if (!bound_entries[FREE] && replaces_malloc()) bind_foreign(FREE);
  if (state->settings.foreign_entry != MALLOC) bind_foreign(state->settings.foreign_entry);
  return bound_entries[FREE] != NULL;
}

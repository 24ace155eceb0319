/* A malloc on top of glibc's, with a header before each block, and one fault that its file name selects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

struct header {
  void* base; /* what glibc gave; null for a block of the pool */
  size_t size;
  size_t alignment;
  const void* owner; /* stands for the allocating thread */
};

void* __libc_malloc(size_t size);
void __libc_free(void* block);

bool fault_is(const char* name);
/* Compares the name only once at each place. */
#define FAULT(name)                                                                  \
  ({                                                                                 \
    static int known;                                                                \
    if (!__atomic_load_n(&known, __ATOMIC_RELAXED)) known = fault_is(name) ? 1 : -1; \
    known > 0;                                                                       \
  })

/* The mechanisms that some faults need. Each is used only under its own fault. */
void touch_thread_state(bool from_calloc);
struct header* take_from_pool(void);
void return_to_pool(struct header* header, bool locked);
bool keep_idle_block(struct header* header);
struct header* take_idle_block(size_t size, bool* purged);

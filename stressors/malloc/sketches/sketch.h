#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stressors/malloc/sketches/parameters.h"

/* Calls go through pointers, so that the compiler cannot remove them. */
static void* (*call_malloc)(size_t);
static void (*call_free)(void*);

static inline void* find(const char* name) {
  char prefixed[128];
  snprintf(prefixed, sizeof prefixed, "%s%s", PREFIX, name);
  void* function = dlsym(RTLD_DEFAULT, prefixed);
  return function ? function : dlsym(RTLD_DEFAULT, name);
}

static inline void find_allocator(void) {
  call_malloc = find("malloc");
  call_free = find("free");
}

static inline int fail(const char* what) {
  fprintf(stderr, "FAILED: %s\n", what);
  return 1;
}

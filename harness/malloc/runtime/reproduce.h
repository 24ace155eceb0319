/* The watcher of a stand-alone reproducer. */
#pragma once

#include "harness/malloc/runtime/subject.h"

struct reproduction {
  void (*workload)(void);
  struct settings settings;
  enum fault fault;    /* FAULT_COUNT to look only for crashes, hangs and runaway memory */
  int trying_seconds;  /* it tries again for this long, each time at other addresses */
  int longest_seconds; /* for one try */
  size_t resident_limit_bytes;
};

/* Returns 1 after printing what went wrong, or 0. */
int reproduce(struct reproduction plan, char** arguments);

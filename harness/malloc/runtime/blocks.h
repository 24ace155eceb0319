/* Checked use of the heap under test. Every call is judged, and every block is stamped and later verified. */
#pragma once

#include "harness/malloc/runtime/subject.h"

struct block {
  unsigned char* start; /* null when there is no block */
  size_t size;
  size_t extent; /* the usable size, all of which is stamped */
  uint64_t stamp;
  bool dense;
  bool mapped;
  struct call origin;
};

/* Blocks up to this size have every byte stamped; larger ones have their ends and a few words between. */
extern size_t dense_limit_bytes;
/* The map of live blocks takes a lock, which would hide races. Without it, stamps show overlaps. */
extern bool use_interval_map;

/* False when the call was refused, or is not offered. `block` must be empty. */
bool allocate(struct block* block, struct call call);
/* False when the block stays as it was. It does nothing to a block from operator new. */
bool resize(struct block* block, struct call call);
void verify(const struct block* block);
/* Frees through any entry that fits the block's origin. It does nothing to an empty block. */
void release(struct block* block);
void release_all(struct block* blocks, size_t count);

/* True, unless the library fills its blocks as it hands them out or takes them back. Large blocks then cost
 * by their size, so the chance of true falls with `bytes`. */
bool is_affordable(size_t bytes);

/* An unjudged call, which a crash or a hang is still attributed to. */
uintptr_t perform(const struct call* call, void* block, void** out);

struct steady_work {
  void (*period)(void* data); /* does the same work each time, and ends with the same live bytes */
  void* data;
  size_t noise_bytes; /* growth in a period that a slowly filling cache may cause */
  const char* description;
  enum fault fault;             /* the kind of leak that this work is after */
  const struct call* only_call; /* null unless the work repeats one call */
};

/* Repeats the work, and reports a leak if the footprint does not level off. */
void expect_level_footprint(struct steady_work work);

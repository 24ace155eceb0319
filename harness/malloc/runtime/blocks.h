/* Checked use of the heap under test. Every call is judged, and every block is stamped and later verified. */
#pragma once

#include "harness/malloc/runtime/runtime.h"

struct block {
  unsigned char* start; /* null when there is no block */
  size_t size;
  size_t extent; /* the usable size, all of which is stamped */
  uint64_t stamp;
  uint32_t id; /* in the trace */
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
void release_through(struct block* block, struct call call);
void release_all(struct block* blocks, size_t count);
void release_null(enum entry entry);
void ask_usable_size(const struct block* block); /* of null, if the block is empty */
void abandon(struct block* block);               /* it stays live for good */

/* Large blocks cost by their size if the library writes them as it hands them out or takes them back. */
bool library_fills_blocks(void);
bool is_affordable(size_t bytes); /* always, unless it does; then ever more rarely as `bytes` grows */
/* A library that gives each block a page has no size classes to speak of, and is slow. It gets one in five.
 */
bool is_class_worth_trying(void);
bool is_bounded_pool(void);
/* For workloads that call malloc and free directly, with sizes of 8 or multiples of 16. Stops a pool's
 * resets. */
size_t largest_bare_size(size_t wanted);

/* A call that is neither judged nor recorded. A crash or a hang is still attributed to it. */
uintptr_t perform(const struct call* call, void* block);

struct steady_work {
  job* period; /* does the same work each time, and frees all that it allocates but its survivors */
  void* data;
  size_t noise_bytes; /* growth in a period that a slowly filling cache may cause */
  const char* description;
  enum fault fault;        /* the kind of growth that this work is after */
  size_t survivor_bytes;   /* the room that each period's survivors need */
  bool leaves_unfit_holes; /* which none of its own requests can fill */
};

/* Beyond this many times the room that they need, survivors do not explain a footprint. */
enum { SURVIVOR_ALLOWANCE = 8 };

/* Repeats the work, and reports its fault if the footprint does not level off. */
void expect_level_footprint(struct steady_work work);

/* What the parts of the block checks share. Workloads need none of it. */
#pragma once

#include "harness/malloc/runtime/blocks.h"

/* ---- Calls ---- */

void begin_activity(enum activity activity, const struct call* call);
/* Returns whatever comes back in the result register. `out` is for posix_memalign. With a step, the call may
 * be held. */
uintptr_t invoke(const struct call* call, void* block, void** out, struct step* step);
struct step* record_call(const struct call* call, const struct block* block);
/* Both record the call and judge its result. `block` is the one to fill, resize or free. */
void* request(const struct call* call, const struct block* block);
void give_back(const struct call* call, const struct block* block);

enum thrown { NO_EXCEPTION, BAD_ALLOC, OTHER_EXCEPTION };
struct new_outcome {
  void* start;
  enum thrown thrown;
  int handler_calls;
};
struct new_outcome call_new(const struct call* call, struct step* step);

/* ---- Where live blocks lie. Blocks that are not `mapped` are passed over. ---- */

void map_block(const struct block* block); /* an overlap is reported, and stops the workload */
void unmap_block(const struct block* block);
size_t mapped_block_count(void);
bool lies_in_live_block(uintptr_t start, uintptr_t end);

/* ---- What they hold ---- */

void write_stamps(const struct block* block);
/* The offset of the first stamped word below `limit` that has changed, or SIZE_MAX. */
size_t find_changed_stamp(const struct block* block, size_t limit);
bool holds_another_stamp(const struct block* block, size_t offset);
/* The offset of the first byte that is not zero, among those that would be stamped, or SIZE_MAX. */
size_t find_nonzero_byte(const struct block* block);

/* ---- Growth ---- */

void remember_request(const struct call* call); /* that was granted */
uint64_t total_count(enum counter counter);     /* of all threads */

/* ---- Pools. These do nothing for a malloc library. ---- */

/* Before a block is asked for. Brings the call within the pool's limits, or leaves it out. */
bool enter_pool(struct call* call);
void leave_pool(void); /* once that block is refused or freed */
void reset_empty_pool(void);
extern bool resets_pool_at_random; /* when it is empty */

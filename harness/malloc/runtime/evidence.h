/* The records that calls are judged against: where live blocks lie, and what was asked for and written. */
#pragma once

#include "harness/malloc/runtime/blocks.h"

/* Both do nothing to a block that is not `mapped`. An overlap is reported, and stops the workload. */
void map_block(const struct block* block);
void unmap_block(const struct block* block);

/* The latest requests that were granted while recording, as an endless cycle. */
void start_recording_requests(void);
void stop_recording_requests(void);
struct call recent_request(size_t index);

void write_stamps(const struct block* block);
/* The offset of the first stamped word below `limit` that has changed, or SIZE_MAX. */
size_t find_changed_stamp(const struct block* block, size_t limit);
bool holds_another_stamp(const struct block* block, size_t offset);
/* The offset of the first byte that is not zero, among those that would be stamped, or SIZE_MAX. */
size_t find_nonzero_byte(const struct block* block);

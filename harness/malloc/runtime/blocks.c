/* Judges each call by what C, POSIX and the manuals promise. Any request may be refused. */
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness/malloc/runtime/evidence.h"

size_t dense_limit_bytes = 16 * KIB;
bool use_interval_map = true;

static struct call recent_requests[4096];
static size_t recorded_request_count;
static bool is_recording_requests;

void start_recording_requests(void) {
  memset(recent_requests, 0, sizeof recent_requests); /* so that filling them does not look like growth */
  recorded_request_count = 0;
  is_recording_requests = true;
}

void stop_recording_requests(void) { is_recording_requests = false; }

struct call recent_request(size_t index) {
  return recent_requests[index % clamped(recorded_request_count, 1, LENGTH(recent_requests))];
}

static void record_request(const struct call* call) {
  if (!is_recording_requests) return;
  const size_t index = __atomic_fetch_add(&recorded_request_count, 1, __ATOMIC_RELAXED);
  recent_requests[index % LENGTH(recent_requests)] = *call;
}

static void begin(enum activity activity, const struct call* call) {
  self->call = *call;
  self->activity = activity;
  ++self->steps;
}

uintptr_t perform(const struct call* call, void* block, void** out) {
  begin(CALLING, call);
  const uintptr_t result = invoke(bound_entries[call->entry], call, block, out);
  self->activity = IDLE;
  return result;
}

static bool is_valid_for_posix(size_t alignment) {
  return alignment >= sizeof(void*) && (alignment & (alignment - 1)) == 0;
}

static void* request_from_posix_memalign(const struct call* call) {
  static char untouched;
  void* out = &untouched;
  const int status = (int)perform(call, NULL, &out);
  const bool gave_block = out != NULL && out != &untouched;
  /* To refuse an alignment beyond a page as invalid is a limit, not a fault. */
  const bool fair_refusal = status == ENOMEM || (status == EINVAL && call->alignment > (size_t)getpagesize());
  const char* complaint = NULL;
  if (!is_valid_for_posix(call->alignment)) {
    if (status != EINVAL) complaint = "but this alignment calls for EINVAL";
  } else if (status == 0) {
    if (out == &untouched || (out == NULL && call->size > 0)) complaint = "but gave no block";
  } else if (!fair_refusal) {
    complaint = "but the only error for a valid alignment is ENOMEM";
  }
  if (!complaint && status != 0 && gave_block) complaint = "but changed its output argument";
  if (!complaint) return gave_block ? out : NULL;
  char text[CALL_TEXT_BYTES];
  report(FAILURE_REPORT, call, "%s returned %d, %s", call_text(call, text), status, complaint);
  return NULL;
}

static void* request(const struct call* call, void* old) {
  if (call->entry == POSIX_MEMALIGN) return request_from_posix_memalign(call);
  errno = 0;
  void* start = (void*)perform(call, old, NULL);
  if (start) return start;
  const int error = errno;
  char text[CALL_TEXT_BYTES];
  if (throws(call->entry)) {
    report(FAILURE_REPORT, call, "%s returned null, but must throw", call_text(call, text));
  } else if (error != ENOMEM && !is_operator(call->entry) && call->alignment == 0 &&
             is_impossible(requested_bytes(call))) {
    report(ERRNO_UNSET, call, "%s failed without setting errno to ENOMEM", call_text(call, text));
  }
  return NULL;
}

static size_t usable_size(const struct block* block) {
  if (!offered(USABLE_SIZE)) return block->size;
  const struct call call = {.entry = USABLE_SIZE, .count = 1, .old_size = block->size, .has_block = true};
  const size_t usable = perform(&call, block->start, NULL);
  if (usable >= block->size && !is_impossible(usable)) return usable;
  char text[CALL_TEXT_BYTES];
  report(WRONG_USABLE_SIZE, &block->origin, "%s returned a block for which malloc_usable_size gives %zu",
         call_text(&block->origin, text), usable);
  return clamped(usable, 0, block->size);
}

/* Judges a block that a call returned, and enters it in the map. False if it must not be touched. */
static bool accept_block(struct block* block, unsigned char* start, const struct call* call) {
  char text[CALL_TEXT_BYTES];
  size_t size = requested_bytes(call);
  if (is_impossible(size)) {
    report(SIZE_WRAP, call, "%s returned %p, though no block can be that large", call_text(call, text),
           start);
    return false;
  }
  const size_t alignment = promised_alignment(call);
  if ((uintptr_t)start % alignment != 0) {
    report(MISALIGNED, call, "%s returned %p, which is not aligned to %zu", call_text(call, text), start,
           alignment);
  }
  if (call->entry == PVALLOC) size = (size + alignment - 1) & -alignment;
  *block = (struct block){
      .start = start, .size = size, .stamp = random_bits(), .mapped = use_interval_map, .origin = *call};
  block->extent = usable_size(block);
  block->size = clamped(size, 0, block->extent);
  block->dense = block->size <= dense_limit_bytes && block->extent <= 2 * dense_limit_bytes;
  map_block(block);
  self->live_bytes += (int64_t)block->size;
  begin(TOUCHING, call);
  return true;
}

static void forget_block(struct block* block) {
  self->live_bytes -= (int64_t)block->size;
  block->start = NULL;
}

static enum tally tally_of_null(const struct call* call) {
  return requested_bytes(call) == 0 || call->alignment > (size_t)getpagesize() ? DECLINED : REFUSALS;
}

bool allocate(struct block* block, struct call call) {
  if (!offered(call.entry)) return false;
  unsigned char* start = request(&call, NULL);
  ++self->tallies[start ? ALLOCATIONS : tally_of_null(&call)];
  if (!start || !accept_block(block, start, &call)) return false;
  record_request(&call);
  const size_t dirty = call.entry == CALLOC ? find_nonzero_byte(block) : SIZE_MAX;
  if (dirty != SIZE_MAX) {
    char text[CALL_TEXT_BYTES];
    report(NOT_ZEROED, &call, "%s returned a block whose byte %zu is %#x", call_text(&call, text), dirty,
           start[dirty]);
  }
  write_stamps(block);
  self->activity = IDLE;
  return true;
}

void verify(const struct block* block) {
  if (!block->start) return;
  begin(TOUCHING, &block->origin);
  const size_t offset = find_changed_stamp(block, SIZE_MAX);
  self->activity = IDLE;
  if (offset == SIZE_MAX) return;
  char text[CALL_TEXT_BYTES];
  const bool overlap = holds_another_stamp(block, offset);
  report(overlap ? OVERLAP : CONTENTS_LOST, &block->origin,
         "%s gave %p, and while that was live its word at offset %zu %s", call_text(&block->origin, text),
         block->start, offset, overlap ? "was overwritten through another block" : "changed");
  stop_workload();
}

static void check_survival(const struct block* block, const struct call* call) {
  begin(TOUCHING, call);
  const size_t offset = find_changed_stamp(block, SIZE_MAX);
  if (offset != SIZE_MAX) {
    char text[CALL_TEXT_BYTES];
    report(CONTENTS_LOST, call, "%s failed, and changed the old block at offset %zu", call_text(call, text),
           offset);
    stop_workload();
  }
  map_block(block);
  self->activity = IDLE;
}

bool resize(struct block* block, struct call call) {
  if (!block->start || !offered(call.entry) || is_operator(block->origin.entry)) return false;
  call.has_block = true;
  call.old_size = block->size;
  verify(block);
  unmap_block(block);
  unsigned char* start = request(&call, block->start);
  /* After a size of zero, null means that the block was freed. */
  const bool refused = !start && requested_bytes(&call) != 0;
  ++self->tallies[refused ? REFUSALS : REALLOCATIONS];
  if (refused) {
    check_survival(block, &call);
    return false;
  }
  struct block moved = *block;
  forget_block(block);
  if (!start || !accept_block(block, start, &call)) return true;
  moved.start = start;
  const size_t offset = find_changed_stamp(&moved, clamped(moved.size, 0, block->size));
  if (offset != SIZE_MAX) {
    char text[CALL_TEXT_BYTES];
    report(CONTENTS_LOST, &call, "%s lost the old contents at offset %zu", call_text(&call, text), offset);
  }
  write_stamps(block);
  self->activity = IDLE;
  return true;
}

static enum entry releasing_entry(enum entry origin) {
  const bool sized = one_in(2);
  if (!is_operator(origin)) {
    if (origin == ALIGNED_ALLOC && sized && offered(FREE_ALIGNED_SIZED)) return FREE_ALIGNED_SIZED;
    return origin <= REALLOCARRAY && sized && offered(FREE_SIZED) ? FREE_SIZED : FREE;
  }
  /* Each array form follows its scalar form. What a library lacks, the C++ runtime passes on to free. */
  const unsigned array = (origin - NEW) % 2;
  const enum entry plain = (takes(origin, 'a') ? DELETE_ALIGNED : DELETE) + array;
  const enum entry with_size = (takes(origin, 'a') ? DELETE_SIZED_ALIGNED : DELETE_SIZED) + array;
  if (sized && offered(with_size)) return with_size;
  if (offered(plain)) return plain;
  return offered(plain - array) ? plain - array : FREE;
}

void release(struct block* block) {
  if (!block->start) return;
  verify(block);
  unmap_block(block);
  struct call call =
      call_of(releasing_entry(block->origin.entry), requested_bytes(&block->origin), block->origin.alignment);
  call.has_block = true;
  call.old_size = block->size;
  perform(&call, block->start, NULL);
  ++self->tallies[FREES];
  forget_block(block);
}

void release_all(struct block* blocks, size_t count) {
  for (size_t i = 0; i < count; ++i) release(&blocks[i]);
}

static bool library_fills_blocks(void) {
  const size_t size = 8 * MIB;
  struct rusage before, after;
  getrusage(RUSAGE_THREAD, &before);
  void* start = (void*)perform(&(struct call){.entry = MALLOC, .size = size, .count = 1}, NULL, NULL);
  perform(&(struct call){.entry = FREE, .old_size = size, .has_block = true}, start, NULL);
  getrusage(RUSAGE_THREAD, &after);
  return (size_t)(after.ru_minflt - before.ru_minflt) > size / (size_t)getpagesize() / 2;
}

bool is_affordable(size_t bytes) {
  static bool is_known, fills_blocks;
  if (bytes < 512 * KIB) return true;
  if (!is_known) fills_blocks = library_fills_blocks();
  is_known = true;
  if (!fills_blocks || one_in(bytes / (512 * KIB))) return true;
  ++self->tallies[UNAFFORDABLE];
  return false;
}

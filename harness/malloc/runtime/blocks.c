/* The life of a block: each is entered in the map, stamped, and verified before it goes back. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness/malloc/runtime/checks.h"

size_t dense_limit_bytes = 16 * KIB;
bool use_interval_map = true;

static size_t usable_size(const struct block* block) {
  if (!offered(USABLE_SIZE)) return block->size;
  const struct call call = {.entry = USABLE_SIZE, .count = 1, .old_size = block->size, .has_block = true};
  const size_t usable = perform(&call, block->start);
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
  self->largest_size = clamped(size, self->largest_size, SIZE_MAX);
  self->largest_alignment = clamped(alignment, self->largest_alignment, SIZE_MAX);
  if ((uintptr_t)start % alignment != 0) {
    report(MISALIGNED, call, "%s returned %p, which is not aligned to %zu", call_text(call, text), start,
           alignment);
  }
  if (call->entry == PVALLOC) size = (size + alignment - 1) & -alignment;
  *block = (struct block){.id = block->id,
                          .start = start,
                          .size = size,
                          .stamp = random_bits(),
                          .mapped = use_interval_map,
                          .origin = *call};
  block->extent = usable_size(block);
  block->size = clamped(size, 0, block->extent);
  block->dense = block->size <= dense_limit_bytes && block->extent <= 2 * dense_limit_bytes;
  map_block(block);
  self->live_bytes += (int64_t)block->size;
  begin_activity(TOUCHING, call);
  return true;
}

static void forget_block(struct block* block) {
  self->live_bytes -= (int64_t)block->size;
  block->start = NULL;
}

static enum counter counter_of_null(const struct call* call) {
  const size_t bytes = requested_bytes(call);
  const bool pool_is_full = is_bounded_pool() && !is_capped() && bytes < GIB;
  return bytes == 0 || call->alignment > (size_t)getpagesize() || pool_is_full ? DECLINED : REFUSALS;
}

bool allocate(struct block* block, struct call call) {
  static uint32_t blocks_begun;
  if (!offered(call.entry) || !enter_pool(&call)) return false;
  block->id = __atomic_add_fetch(&blocks_begun, 1, __ATOMIC_RELAXED);
  block->dense = requested_bytes(&call) <= dense_limit_bytes;
  unsigned char* start = request(&call, block);
  ++self->counters[start ? ALLOCATIONS : counter_of_null(&call)];
  if (!start || !accept_block(block, start, &call)) {
    leave_pool();
    return false;
  }
  remember_request(&call);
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
  begin_activity(TOUCHING, &block->origin);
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
  begin_activity(TOUCHING, call);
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

/* The pages on both sides of a block. The library has no business there if they are unmapped, or lie wholly
 * within another live block. */
struct guard {
  void* page;
  bool is_ours, hides_block;
};

static void raise_guards(const struct block* block, struct guard guards[2]) {
  const uintptr_t page = (uintptr_t)getpagesize(), start = (uintptr_t)block->start;
  const uintptr_t places[] = {(start & -page) - page, (start + block->extent + page - 1) & -page};
  for (size_t i = 0; i < 2; ++i) {
    void* place = (void*)places[i];
    guards[i] = (struct guard){
        place,
        mmap(place, page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == place,
        lies_in_live_block(places[i], places[i] + page) && mprotect(place, page, PROT_NONE) == 0};
  }
  ++self->counters[GUARDED_CALLS];
}

static void lower_guards(const struct guard guards[2]) {
  for (size_t i = 0; i < 2; ++i) {
    if (guards[i].is_ours) munmap(guards[i].page, 1);
    if (guards[i].hides_block) mprotect(guards[i].page, 1, PROT_READ | PROT_WRITE);
  }
}

bool resize(struct block* block, struct call call) {
  if (!block->start || !offered(call.entry) || is_operator(block->origin.entry)) return false;
  call.has_block = true;
  call.old_size = block->size;
  verify(block);
  unmap_block(block);
  struct guard guards[2] = {0};
  if (call.guarded) raise_guards(block, guards);
  unsigned char* start = request(&call, block);
  lower_guards(guards);
  /* After a size of zero, null means that the block was freed. */
  const bool refused = !start && requested_bytes(&call) != 0;
  ++self->counters[refused ? REFUSALS : REALLOCATIONS];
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

void release_through(struct block* block, struct call call) {
  verify(block);
  unmap_block(block);
  call.old_size = block->size;
  struct guard guards[2] = {0};
  if (call.guarded) raise_guards(block, guards);
  give_back(&call, block);
  lower_guards(guards);
  ++self->counters[FREES];
  forget_block(block);
  leave_pool();
}

void release(struct block* block) {
  if (block->start) release_through(block, releasing_call(&block->origin));
}

void release_null(enum entry entry) {
  const struct call call = call_of(entry, 64, 64);
  if (offered(entry)) give_back(&call, &(struct block){0});
}

void abandon(struct block* block) {
  if (block->start) unmap_block(block);
  block->start = NULL;
}

void release_all(struct block* blocks, size_t count) {
  for (size_t i = 0; i < count; ++i) release(&blocks[i]);
}

bool library_fills_blocks(void) {
  const size_t size = 8 * MIB;
  struct rusage before, after;
  getrusage(RUSAGE_THREAD, &before);
  struct block block = {0};
  const size_t usual_limit_bytes = dense_limit_bytes;
  dense_limit_bytes = KIB;
  allocate(&block, call_of(MALLOC, size, 0));
  release(&block);
  dense_limit_bytes = usual_limit_bytes;
  getrusage(RUSAGE_THREAD, &after);
  return (size_t)(after.ru_minflt - before.ru_minflt) > size / (size_t)getpagesize() / 2;
}

static void look_for_shared_pages(void* unused) {
  (void)unused;
  struct block blocks[64] = {0};
  const uintptr_t page_bytes = (uintptr_t)getpagesize();
  bool shares = false;
  for (size_t i = 0; i < LENGTH(blocks); ++i) {
    shares |= !allocate(&blocks[i], call_of(MALLOC, 48, 0));
    for (size_t j = 0; j < i; ++j)
      shares |= (uintptr_t)blocks[j].start / page_bytes == (uintptr_t)blocks[i].start / page_bytes;
  }
  release_all(blocks, LENGTH(blocks));
  state->has_page_for_each_block = !shares;
}

bool is_class_worth_trying(void) {
  static bool is_known;
  static size_t turn;
  if (state->settings.deep || state->settings.only_size) return true;
  if (!is_known) in_child(look_for_shared_pages, NULL);
  is_known = true;
  if (!state->has_page_for_each_block || turn++ % 5 == 0) return true;
  ++self->counters[UNAFFORDABLE];
  return false;
}

bool is_affordable(size_t bytes) {
  static bool is_known, fills_blocks;
  if (bytes < 512 * KIB) return true;
  if (!is_known) fills_blocks = library_fills_blocks();
  is_known = true;
  if (!fills_blocks || one_in(bytes / (512 * KIB))) return true;
  ++self->counters[UNAFFORDABLE];
  return false;
}

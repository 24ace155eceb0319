/* A12: an entry point that is left to the system allocator hands out blocks that the library's free cannot
 * take back. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <malloc.h>

#include "harness/malloc/runtime/blocks.h"

static size_t bytes_in_system_heap(void) {
  struct mallinfo2 (*read_info)(void) = dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), "mallinfo2");
  const struct mallinfo2 info = read_info();
  return info.uordblks + info.hblkhd;
}

/* Some of the C library's entries only call others, as reallocarray calls realloc, and those are harmless. */
static bool reaches_system_heap(void* function, const struct call* call) {
  const size_t before = bytes_in_system_heap();
  void* out = NULL;
  invoke(function, call, NULL, &out);
  return bytes_in_system_heap() >= before + call->size;
}

static void check_owner(enum entry entry) {
  void* function = find_entry(entry, "");
  const char* library = library_of(bound_entries[MALLOC]);
  if (!function || library_of(function) == library) return;
  const struct call call = call_of(entry, 64 * KIB, 64);
  char text[CALL_TEXT_BYTES];
  if (entry >= FREE) {
    report(FOREIGN_SYMBOL, &call, "%s(p) is left to %s, which cannot know the blocks of %s",
           entry_points[entry].name, library_of(function), library);
  } else if (reaches_system_heap(function, &call)) {
    report(FOREIGN_SYMBOL, &call, "%s is left to %s, whose block the free of %s cannot take back",
           call_text(&call, text), library_of(function), library);
  }
}

void entry_owners(void) {
  struct block block = {0};
  const struct call first = call_of(MALLOC, 64, 0);
  if (!allocate(&block, first)) report(FALSE_EXHAUSTION, &first, "malloc(64) failed with nothing live");
  release(&block);

  /* Under a prefix the library replaces nothing, so a name that it lacks cannot be called by mistake. */
  if (state->settings.prefix[0] == '\0') {
    for (enum entry entry = MALLOC; entry < ENTRY_COUNT; ++entry) {
      if (!is_operator(entry)) check_owner(entry);
    }
  }
  for (enum entry entry = MALLOC; entry < FREE; ++entry) {
    for (size_t size = 1; size <= MIB; size *= 2) {
      allocate(&block, call_of(entry, size, 64));
      if (one_in(2)) resize(&block, resize_call(size + 100));
      release(&block);
    }
  }
}

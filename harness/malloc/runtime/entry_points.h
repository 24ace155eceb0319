/* The functions that a malloc library may offer, and one way to call any of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum entry {
  MALLOC,
  CALLOC,
  REALLOC,
  REALLOCARRAY,
  POSIX_MEMALIGN,
  ALIGNED_ALLOC,
  MEMALIGN,
  VALLOC,
  PVALLOC,
  NEW,
  NEW_ARRAY,
  NEW_NOTHROW,
  NEW_ARRAY_NOTHROW,
  NEW_ALIGNED,
  NEW_ARRAY_ALIGNED,
  NEW_ALIGNED_NOTHROW,
  NEW_ARRAY_ALIGNED_NOTHROW,
  FREE, /* the entries before this one allocate */
  FREE_SIZED,
  FREE_ALIGNED_SIZED,
  DELETE,
  DELETE_ARRAY,
  DELETE_SIZED,
  DELETE_ARRAY_SIZED,
  DELETE_ALIGNED,
  DELETE_ARRAY_ALIGNED,
  DELETE_SIZED_ALIGNED,
  DELETE_ARRAY_SIZED_ALIGNED,
  USABLE_SIZE,
  ENTRY_COUNT
};

/* Entries that share their code in most libraries, so that one fault shows through all of them. */
enum family {
  FAMILY_PLAIN,
  FAMILY_ZEROED,
  FAMILY_RESIZE,
  FAMILY_ALIGNED,
  FAMILY_PAGES,
  FAMILY_FREE,
  FAMILY_COUNT
};

struct entry_point {
  const char* symbol;
  const char* name;
  /* One letter each: o(ut), b(lock), c(ount), s(ize), a(lignment), n(othrow). */
  const char* parameters;
  enum family family;
};

extern const struct entry_point entry_points[ENTRY_COUNT];

struct call {
  enum entry entry;
  size_t size;
  size_t alignment; /* zero where the entry takes none */
  size_t count;     /* of elements of `size` bytes; one where the entry takes none */
  size_t old_size;  /* of the block that is resized or freed */
  bool has_block;   /* false when the block argument is null */
};

bool takes(enum entry entry, char parameter);
bool is_operator(enum entry entry);
bool throws(enum entry entry);
size_t requested_bytes(const struct call* call); /* SIZE_MAX if the product overflows */
size_t promised_alignment(const struct call* call);

enum { CALL_TEXT_BYTES = 160, SIZE_TEXT_BYTES = 32 };
const char* size_text(size_t size, char text[SIZE_TEXT_BYTES]); /* a C expression, as "SIZE_MAX - 7" */
const char* call_text(const struct call* call, char text[CALL_TEXT_BYTES]);

/* The address that a caller of this entry reaches, in whichever library; null if there is none. */
void* find_entry(enum entry entry, const char* prefix);
/* The file of the library that holds this address. */
const char* library_of(const void* address);

/* Finds the entries that lie in the same library as PREFIXmalloc. Others stay null, except for free. */
void bind_entries(const char* prefix);
extern void* bound_entries[ENTRY_COUNT];

/* Returns whatever comes back in the result register. `out` is for posix_memalign. */
uintptr_t invoke(void* function, const struct call* call, void* block, void** out);

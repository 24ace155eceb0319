/* The functions that a malloc library may offer, and one description for a call to any of them. */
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
  const char* after_prefix; /* another spelling that follows a prefix, as in tc_newarray; or null */
};

extern const struct entry_point entry_points[ENTRY_COUNT];

/* What the new-handler does during a call to operator new. */
enum handler {
  NO_HANDLER,
  HANDLER_GIVES_UP,  /* uninstalls itself on its HANDLER_CALLS-th call */
  HANDLER_THROWS,    /* std::bad_alloc */
  HANDLER_MAKES_ROOM /* lifts the cap on the address space, and uninstalls itself */
};
enum { HANDLER_CALLS = 3 };

struct call {
  size_t size;
  size_t alignment; /* zero where the entry takes none */
  size_t count;     /* of elements of `size` bytes; one where the entry takes none */
  size_t old_size;  /* of the block that is resized or freed */
  enum entry entry;
  uint8_t handler; /* an enum handler */
  bool has_block;  /* false when the block argument is null */
  bool guarded;    /* the pages beside that block fault during the call */
  bool required;   /* on an empty heap, a refusal is a fault */
};

bool takes(enum entry entry, char parameter);
bool is_operator(enum entry entry);
bool throws(enum entry entry);
size_t requested_bytes(const struct call* call); /* SIZE_MAX if the product overflows */
size_t promised_alignment(const struct call* call);

enum { CALL_TEXT_BYTES = 160, SIZE_TEXT_BYTES = 32 };
const char* size_text(size_t size, char text[SIZE_TEXT_BYTES]); /* a C expression, as "SIZE_MAX - 7" */
const char* call_text(const struct call* call, char text[CALL_TEXT_BYTES]);

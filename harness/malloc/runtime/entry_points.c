#include "harness/malloc/runtime/entry_points.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

const struct entry_point entry_points[ENTRY_COUNT] = {
    [MALLOC] = {"malloc", "malloc", "s", FAMILY_PLAIN},
    [CALLOC] = {"calloc", "calloc", "cs", FAMILY_ZEROED},
    [REALLOC] = {"realloc", "realloc", "bs", FAMILY_RESIZE},
    [REALLOCARRAY] = {"reallocarray", "reallocarray", "bcs", FAMILY_RESIZE},
    [POSIX_MEMALIGN] = {"posix_memalign", "posix_memalign", "oas", FAMILY_ALIGNED},
    [ALIGNED_ALLOC] = {"aligned_alloc", "aligned_alloc", "as", FAMILY_ALIGNED},
    [MEMALIGN] = {"memalign", "memalign", "as", FAMILY_ALIGNED},
    [VALLOC] = {"valloc", "valloc", "s", FAMILY_PAGES},
    [PVALLOC] = {"pvalloc", "pvalloc", "s", FAMILY_PAGES},
    [NEW] = {"_Znwm", "operator new", "s", FAMILY_PLAIN, "new"},
    [NEW_ARRAY] = {"_Znam", "operator new[]", "s", FAMILY_PLAIN, "newarray"},
    [NEW_NOTHROW] = {"_ZnwmRKSt9nothrow_t", "operator new", "sn", FAMILY_PLAIN, "new_nothrow"},
    [NEW_ARRAY_NOTHROW] = {"_ZnamRKSt9nothrow_t", "operator new[]", "sn", FAMILY_PLAIN, "newarray_nothrow"},
    [NEW_ALIGNED] = {"_ZnwmSt11align_val_t", "operator new", "sa", FAMILY_ALIGNED, "new_aligned"},
    [NEW_ARRAY_ALIGNED] = {"_ZnamSt11align_val_t", "operator new[]", "sa", FAMILY_ALIGNED,
                           "newarray_aligned"},
    [NEW_ALIGNED_NOTHROW] = {"_ZnwmSt11align_val_tRKSt9nothrow_t", "operator new", "san", FAMILY_ALIGNED,
                             "new_aligned_nothrow"},
    [NEW_ARRAY_ALIGNED_NOTHROW] = {"_ZnamSt11align_val_tRKSt9nothrow_t", "operator new[]", "san",
                                   FAMILY_ALIGNED, "newarray_aligned_nothrow"},
    [FREE] = {"free", "free", "b", FAMILY_FREE},
    [FREE_SIZED] = {"free_sized", "free_sized", "bs", FAMILY_FREE, "free_size"},
    [FREE_ALIGNED_SIZED] = {"free_aligned_sized", "free_aligned_sized", "bas", FAMILY_FREE},
    [DELETE] = {"_ZdlPv", "operator delete", "b", FAMILY_FREE, "delete"},
    [DELETE_ARRAY] = {"_ZdaPv", "operator delete[]", "b", FAMILY_FREE, "deletearray"},
    [DELETE_SIZED] = {"_ZdlPvm", "operator delete", "bs", FAMILY_FREE, "delete_sized"},
    [DELETE_ARRAY_SIZED] = {"_ZdaPvm", "operator delete[]", "bs", FAMILY_FREE, "deletearray_sized"},
    [DELETE_ALIGNED] = {"_ZdlPvSt11align_val_t", "operator delete", "ba", FAMILY_FREE, "delete_aligned"},
    [DELETE_ARRAY_ALIGNED] = {"_ZdaPvSt11align_val_t", "operator delete[]", "ba", FAMILY_FREE,
                              "deletearray_aligned"},
    [DELETE_SIZED_ALIGNED] = {"_ZdlPvmSt11align_val_t", "operator delete", "bsa", FAMILY_FREE,
                              "delete_sized_aligned"},
    [DELETE_ARRAY_SIZED_ALIGNED] = {"_ZdaPvmSt11align_val_t", "operator delete[]", "bsa", FAMILY_FREE,
                                    "deletearray_sized_aligned"},
    [USABLE_SIZE] = {"malloc_usable_size", "malloc_usable_size", "b", FAMILY_FREE, "usable_size"},
};

bool takes(enum entry entry, char parameter) { return strchr(entry_points[entry].parameters, parameter); }
bool is_operator(enum entry entry) { return entry_points[entry].symbol[0] == '_'; }
bool throws(enum entry entry) { return entry < FREE && is_operator(entry) && !takes(entry, 'n'); }

size_t requested_bytes(const struct call* call) {
  size_t bytes;
  return __builtin_mul_overflow(call->count, call->size, &bytes) ? SIZE_MAX : bytes;
}

size_t promised_alignment(const struct call* call) {
  if (entry_points[call->entry].family == FAMILY_PAGES) return (size_t)getpagesize();
  if (call->alignment != 0) return call->alignment;
  /* C23 asks only for the alignment of objects that fit in the block. */
  size_t alignment = _Alignof(max_align_t);
  while (alignment > 1 && alignment > requested_bytes(call)) alignment /= 2;
  return alignment;
}

const char* size_text(size_t size, char text[SIZE_TEXT_BYTES]) {
  if (size == SIZE_MAX) {
    snprintf(text, SIZE_TEXT_BYTES, "SIZE_MAX");
  } else if (size > SIZE_MAX - UINT32_MAX) {
    snprintf(text, SIZE_TEXT_BYTES, "SIZE_MAX - %zu", SIZE_MAX - size);
  } else {
    snprintf(text, SIZE_TEXT_BYTES, size > UINT32_MAX ? "%#zx" : "%zu", size);
  }
  return text;
}

static const char* argument_text(const struct call* call, char parameter, char text[SIZE_TEXT_BYTES]) {
  switch (parameter) {
    case 'o':
      return "&p";
    case 'b':
      return call->has_block ? "p" : "NULL";
    case 'c':
      return size_text(call->count, text);
    case 's':
      return size_text(call->size, text);
    case 'a':
      return size_text(call->alignment, text);
    default:
      return "std::nothrow";
  }
}

const char* call_text(const struct call* call, char text[CALL_TEXT_BYTES]) {
  const struct entry_point* point = &entry_points[call->entry];
  int length = sprintf(text, "%s(", point->name);
  for (const char* parameter = point->parameters; *parameter; ++parameter) {
    char number[SIZE_TEXT_BYTES];
    const bool typed = *parameter == 'a' && is_operator(call->entry);
    length += sprintf(text + length, typed ? "align_val_t(%s)%s" : "%s%s",
                      argument_text(call, *parameter, number), parameter[1] ? ", " : ")");
  }
  if (call->has_block) sprintf(text + length, " with p a block of %zu bytes", call->old_size);
  return text;
}

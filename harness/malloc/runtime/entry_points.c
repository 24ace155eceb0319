#include "harness/malloc/runtime/entry_points.h"

#include <dlfcn.h>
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
    [NEW] = {"_Znwm", "operator new", "s", FAMILY_PLAIN},
    [NEW_ARRAY] = {"_Znam", "operator new[]", "s", FAMILY_PLAIN},
    [NEW_NOTHROW] = {"_ZnwmRKSt9nothrow_t", "operator new", "sn", FAMILY_PLAIN},
    [NEW_ARRAY_NOTHROW] = {"_ZnamRKSt9nothrow_t", "operator new[]", "sn", FAMILY_PLAIN},
    [NEW_ALIGNED] = {"_ZnwmSt11align_val_t", "operator new", "sa", FAMILY_ALIGNED},
    [NEW_ARRAY_ALIGNED] = {"_ZnamSt11align_val_t", "operator new[]", "sa", FAMILY_ALIGNED},
    [NEW_ALIGNED_NOTHROW] = {"_ZnwmSt11align_val_tRKSt9nothrow_t", "operator new", "san", FAMILY_ALIGNED},
    [NEW_ARRAY_ALIGNED_NOTHROW] = {"_ZnamSt11align_val_tRKSt9nothrow_t", "operator new[]", "san",
                                   FAMILY_ALIGNED},
    [FREE] = {"free", "free", "b", FAMILY_FREE},
    [FREE_SIZED] = {"free_sized", "free_sized", "bs", FAMILY_FREE},
    [FREE_ALIGNED_SIZED] = {"free_aligned_sized", "free_aligned_sized", "bas", FAMILY_FREE},
    [DELETE] = {"_ZdlPv", "operator delete", "b", FAMILY_FREE},
    [DELETE_ARRAY] = {"_ZdaPv", "operator delete[]", "b", FAMILY_FREE},
    [DELETE_SIZED] = {"_ZdlPvm", "operator delete", "bs", FAMILY_FREE},
    [DELETE_ARRAY_SIZED] = {"_ZdaPvm", "operator delete[]", "bs", FAMILY_FREE},
    [DELETE_ALIGNED] = {"_ZdlPvSt11align_val_t", "operator delete", "ba", FAMILY_FREE},
    [DELETE_ARRAY_ALIGNED] = {"_ZdaPvSt11align_val_t", "operator delete[]", "ba", FAMILY_FREE},
    [DELETE_SIZED_ALIGNED] = {"_ZdlPvmSt11align_val_t", "operator delete", "bsa", FAMILY_FREE},
    [DELETE_ARRAY_SIZED_ALIGNED] = {"_ZdaPvmSt11align_val_t", "operator delete[]", "bsa", FAMILY_FREE},
    [USABLE_SIZE] = {"malloc_usable_size", "malloc_usable_size", "b", FAMILY_FREE},
};

void* bound_entries[ENTRY_COUNT];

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

static void* find_symbol(const char* prefix, const char* name) {
  char symbol[256];
  snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
  return dlsym(RTLD_DEFAULT, symbol);
}

void* find_entry(enum entry entry, const char* prefix) {
  void* function = find_symbol(prefix, entry_points[entry].symbol);
  if (function || entry != USABLE_SIZE) return function;
  function = find_symbol(prefix, "usable_size");
  return function ? function : find_symbol(prefix, "msize");
}

const char* library_of(const void* address) {
  Dl_info info;
  return address && dladdr(address, &info) ? info.dli_fname : "";
}

void bind_entries(const char* prefix) {
  const char* owner = library_of(find_entry(MALLOC, prefix));
  for (enum entry entry = MALLOC; entry < ENTRY_COUNT; ++entry) {
    void* function = find_entry(entry, prefix);
    bound_entries[entry] = entry == FREE || strcmp(library_of(function), owner) == 0 ? function : NULL;
  }
}

uintptr_t invoke(void* function, const struct call* call, void* block, void** out) {
  static const char nothrow;
  /* Every argument and result is one integer register, so one function type serves for all entries. */
  uintptr_t arguments[3] = {0};
  uintptr_t* next = arguments;
  for (const char* parameter = entry_points[call->entry].parameters; *parameter; ++parameter, ++next) {
    if (*parameter == 'o') *next = (uintptr_t)out;
    if (*parameter == 'b') *next = (uintptr_t)block;
    if (*parameter == 'c') *next = call->count;
    if (*parameter == 's') *next = call->size;
    if (*parameter == 'a') *next = call->alignment;
    if (*parameter == 'n') *next = (uintptr_t)&nothrow;
  }
  return ((uintptr_t(*)(uintptr_t, uintptr_t, uintptr_t))function)(arguments[0], arguments[1], arguments[2]);
}

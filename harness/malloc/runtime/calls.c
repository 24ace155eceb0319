/* Makes single calls, and judges their results by what C, C++, POSIX and the manuals promise. */
#include <errno.h>
#include <unistd.h>

#include "harness/malloc/runtime/checks.h"

void begin_activity(enum activity activity, const struct call* call) {
  self->call = *call;
  self->activity = activity;
  ++self->steps;
}

/* A crash's stack is cut at this function, so it keeps a frame of its own. */
__attribute__((noinline)) uintptr_t invoke(const struct call* call, void* block, void** out,
                                           struct step* step) {
  static const char nothrow;
  /* Every argument and result is one integer register, so one function type serves for all entries. */
  uintptr_t (*const function)(uintptr_t, uintptr_t, uintptr_t) = bound_entries[call->entry];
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
  begin_activity(CALLING, call);
  if (step) enter_watched_code(step);
  const uintptr_t result = function(arguments[0], arguments[1], arguments[2]);
  if (step) leave_watched_code();
  self->activity = IDLE;
  return result;
}

uintptr_t perform(const struct call* call, void* block) { return invoke(call, block, NULL, NULL); }

struct step* record_call(const struct call* call, const struct block* block) {
  return record(
      (struct step){.call = *call, .thread = self->thread, .block = block->id, .dense = block->dense});
}

static bool is_valid_for_posix(size_t alignment) {
  return alignment >= sizeof(void*) && (alignment & (alignment - 1)) == 0;
}

static void* request_from_posix_memalign(const struct call* call, struct step* step) {
  static char untouched;
  void* out = &untouched;
  const int status = (int)invoke(call, NULL, &out, step);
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

static const char* complaint_about_new(const struct call* call, const struct new_outcome* outcome) {
  if (outcome->thrown == OTHER_EXCEPTION) return "threw something other than std::bad_alloc";
  if (throws(call->entry) && outcome->thrown == NO_EXCEPTION) return "returned null, but must throw";
  if (!throws(call->entry) && outcome->thrown != NO_EXCEPTION) return "threw, but must return null";
  if (call->handler == NO_HANDLER) return NULL;
  if (outcome->handler_calls == 0) return "failed without calling the new-handler";
  if (call->handler == HANDLER_GIVES_UP && outcome->handler_calls != HANDLER_CALLS) {
    return "did not call the new-handler for just as long as one was installed";
  }
  if (call->handler == HANDLER_MAKES_ROOM && system_grants(call->size)) {
    return "did not try again after the new-handler had made room";
  }
  return NULL;
}

static void* request_from_new(const struct call* call, struct step* step) {
  const struct new_outcome outcome = call_new(call, step);
  const char* complaint = outcome.start ? NULL : complaint_about_new(call, &outcome);
  char text[CALL_TEXT_BYTES];
  if (complaint) report(WRONG_NEW_FAILURE, call, "%s %s", call_text(call, text), complaint);
  return outcome.start;
}

/* For any other size, a null from one of the two may just be a refusal. */
static void compare_with_malloc_of_nothing(const struct call* call, const void* start) {
  const struct call plain = call_of(MALLOC, 0, 0);
  void* other = (void*)perform(&plain, NULL);
  if (other) perform(&(struct call){.entry = FREE, .has_block = true}, other);
  if (!other == !start) return;
  report(NULL_REALLOC_DIFFERS, call,
         "realloc(NULL, 0) returned %s, but malloc(0), which is the same call, %s",
         start ? "a block" : "null", other ? "a block" : "null");
}

static void* request_from_c(const struct call* call, void* old, struct step* step) {
  errno = 0;
  void* start = (void*)invoke(call, old, NULL, step);
  if (!start && errno != ENOMEM && call->alignment == 0 && is_impossible(requested_bytes(call)) &&
      !state->pool.is_pool) {
    char text[CALL_TEXT_BYTES];
    report(ERRNO_UNSET, call, "%s failed without setting errno to ENOMEM", call_text(call, text));
  }
  if (call->entry == REALLOC && !old && call->size == 0 && !is_capped())
    compare_with_malloc_of_nothing(call, start);
  return start;
}

static void judge_refusal(const struct call* call) {
  if (!call->required || is_capped() || mapped_block_count() > 0) return;
  if (!system_grants(requested_bytes(call) + call->old_size + call->alignment)) {
    give_up("the system is too short of memory to tell a refusal of the library's from its own");
  }
  char text[CALL_TEXT_BYTES];
  report(FALSE_EXHAUSTION, call, "%s was refused, with nothing else live and memory to spare",
         call_text(call, text));
}

void* request(const struct call* call, const struct block* block) {
  struct step* step = record_call(call, block);
  void* start = call->entry == POSIX_MEMALIGN ? request_from_posix_memalign(call, step)
                : is_operator(call->entry)    ? request_from_new(call, step)
                                              : request_from_c(call, block->start, step);
  if (!start) judge_refusal(call);
  return start;
}

void give_back(const struct call* call, const struct block* block) {
  errno = EDOM; /* which no system call gives */
  invoke(call, block->start, NULL, record_call(call, block));
  const int error = errno;
  if (error == EDOM || is_operator(call->entry) || state->pool.is_pool) return;
  char text[CALL_TEXT_BYTES];
  report(ERRNO_CHANGED, call, "%s changed errno to %d, but must keep it", call_text(call, text), error);
}

void ask_usable_size(const struct block* block) {
  if (!offered(USABLE_SIZE)) return;
  const struct call call = {.entry = USABLE_SIZE, .old_size = block->size, .has_block = block->start != NULL};
  const size_t usable = invoke(&call, block->start, NULL, record_call(&call, block));
  if (!block->start && usable != 0) {
    report(WRONG_USABLE_SIZE, &call, "malloc_usable_size(NULL) returned %zu, not 0", usable);
  }
}

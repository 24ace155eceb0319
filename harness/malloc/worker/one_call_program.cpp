#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "harness/base/units.hpp"
#include "harness/malloc/worker/reproducer.hpp"

namespace heapstress::subject {
namespace {

constexpr uint64_t kProbeBudgetBytes = 128 * kMiB;

bool is_beyond_memory(const struct call& call) { return requested_bytes(&call) >= uint64_t{1} << 57; }

uint64_t footprint_of(const struct call& call) {
  return (is_beyond_memory(call) ? 0 : requested_bytes(&call)) + call.old_size;
}

std::string literal(size_t size) {
  char text[SIZE_TEXT_BYTES];
  return size_text(size, text);
}

std::string declaration(enum entry entry) {
  std::string parameters;
  for (const char parameter : std::string_view(entry_points[entry].parameters)) {
    parameters += parameters.empty() ? "" : ", ";
    parameters += parameter == 'o' ? "void**" : parameter == 'b' ? "void*" : "size_t";
  }
  const char* result = entry == POSIX_MEMALIGN ? "int"
                       : entry == FREE         ? "void"
                       : entry == USABLE_SIZE  ? "size_t"
                                               : "void*";
  return fmt::format("  {} (*call_{})({}) = find(\"{}\");\n", result, entry_points[entry].name, parameters,
                     entry_points[entry].name);
}

std::string declarations(const Symptom& symptom) {
  const struct call& call = *symptom.call;
  std::string text = declaration(call.entry);
  const bool dirties = call.entry == CALLOC && !is_beyond_memory(call);
  if (call.has_block || dirties) text += declaration(MALLOC);
  if (dirties) text += declaration(FREE);
  if (symptom.fault == WRONG_USABLE_SIZE) text += declaration(USABLE_SIZE);
  return text;
}

std::string preparation(const struct call& call) {
  if (call.has_block) {
    return fmt::format(R"(    void* p = call_malloc({0});
    for (size_t j = 0; p && j != {0}; j++) ((unsigned char*)p)[j] = j % 251 + 1;
)",
                       call.old_size);
  }
  if (call.entry == CALLOC && !is_beyond_memory(call)) {
    return fmt::format(R"(    void* p = call_malloc({0});
    if (p) memset(p, 0xA5, {0});
    call_free(p);
)",
                       requested_bytes(&call));
  }
  return call.entry == POSIX_MEMALIGN ? "    void* const untouched = &i;\n    void* p = untouched;\n"
                                      : "    void* p;\n";
}

std::string the_call(const Symptom& symptom) {
  char buffer[CALL_TEXT_BYTES];
  std::string text = call_text(&*symptom.call, buffer);
  text.erase(text.find(')') + 1);
  if (symptom.call->entry != POSIX_MEMALIGN) {
    return fmt::format("{}    p = call_{};\n", symptom.fault == ERRNO_UNSET ? "    errno = 0;\n" : "", text);
  }
  if (symptom.fault == FAILURE_REPORT) return fmt::format("    const int status = call_{};\n", text);
  return fmt::format("    if (call_{} != 0) continue;\n", text);
}

std::string failure_report_check(const struct call& call) {
  const std::string text =
      "    if (status != 0 && p && p != untouched) return fail(\"the output was changed\", p);\n";
  if (call.alignment < sizeof(void*) || !std::has_single_bit(call.alignment)) {
    return text + "    if (status != EINVAL) return fail(\"the result is not EINVAL\", p);\n";
  }
  return text +
         fmt::format(R"(    if (status != 0 && status != ENOMEM) return fail("the error is not ENOMEM", p);
    if (status == 0 && {}) return fail("success without a block", p);
)",
                     call.size == 0 ? "p == untouched" : "(!p || p == untouched)");
}

std::string check(const Symptom& symptom) {
  const struct call& call = *symptom.call;
  const size_t bytes = requested_bytes(&call);
  const size_t alignment = promised_alignment(&call);
  const auto fails_if = [](const std::string& condition, const char* text) {
    return fmt::format("    if ({}) return fail(\"{}\", p);\n", condition, text);
  };
  const auto for_each_byte = [](size_t count, const std::string& statement) {
    return fmt::format("    for (size_t j = 0; p && j < {}; j++) {{\n  {}    }}\n", count, statement);
  };
  switch (symptom.fault) {
    case MISALIGNED:
      return fails_if(fmt::format("(uintptr_t)p % {} != 0", literal(alignment)), "the block is misaligned");
    case SIZE_WRAP:
      return fails_if("p", "an impossible request succeeded");
    case ERRNO_UNSET:
      return fails_if("!p && errno != ENOMEM", "errno is not ENOMEM");
    case WRONG_USABLE_SIZE:
      return fails_if(
          fmt::format("p && (call_malloc_usable_size(p) < {} || call_malloc_usable_size(p) >> 57)",
                      call.entry == PVALLOC ? (bytes + alignment - 1) & -alignment : bytes),
          "the usable size is wrong");
    case NOT_ZEROED:
      return for_each_byte(bytes, fails_if("((unsigned char*)p)[j] != 0", "the block is not zeroed"));
    case CONTENTS_LOST:
      return for_each_byte(std::min(bytes, call.old_size),
                           fails_if("((unsigned char*)p)[j] != j % 251 + 1", "old contents were lost"));
    case FAILURE_REPORT:
      return failure_report_check(call);
    default:  // a crash or a hang
      return is_beyond_memory(call) ? fails_if("p", "an impossible request succeeded")
                                    : for_each_byte(bytes, "    ((volatile char*)p)[j] = 1;\n");
  }
}

std::string owner_check(const struct call& call) {
  return fmt::format(R"(  Dl_info of_malloc, of_other;
  dladdr(find("malloc"), &of_malloc);
  dladdr(find("{0}"), &of_other);
  printf("malloc is from %s\n{0} is from %s\n", of_malloc.dli_fname, of_other.dli_fname);
  if (of_malloc.dli_fbase != of_other.dli_fbase) return fail("they use different heaps", find("{0}"));
)",
                     entry_points[call.entry].name);
}

std::string finder(std::string_view prefix) {
  if (prefix.empty()) return "static void* find(const char* name) { return dlsym(RTLD_DEFAULT, name); }\n";
  return fmt::format(R"(static void* find(const char* name) {{
  char prefixed[128];
  snprintf(prefixed, sizeof prefixed, "{}%s", name);
  void* function = dlsym(RTLD_DEFAULT, prefixed);
  return function ? function : dlsym(RTLD_DEFAULT, name);
}}
)",
                     prefix);
}

}  // namespace

bool fits_one_call(const Symptom& symptom) {
  if (!symptom.call) return false;
  const struct call& call = *symptom.call;
  if (call.entry >= FREE || is_operator(call.entry) || footprint_of(call) > kProbeBudgetBytes / 2)
    return false;
  if (symptom.fault == CONTENTS_LOST) return call.has_block && !is_beyond_memory(call);
  return symptom.fault != OVERLAP && symptom.finding.kind != "leak" && symptom.fault != FALSE_EXHAUSTION;
}

size_t one_call_repeats(const struct call& call) {
  return std::min<size_t>(kProbeBudgetBytes / (footprint_of(call) + 1) + 1, MOST_PROBE_REPEATS);
}

std::string one_call_program(const Symptom& symptom, const Spec& spec) {
  const struct call& call = *symptom.call;
  // Twice the calls that were seen to be enough, since this heap begins in a slightly different state.
  const std::string body =
      symptom.fault == FOREIGN_SYMBOL
          ? owner_check(call)
          : fmt::format("{}{}  for (int i = 0; i < {}; i++) {{\n{}{}{}  }}\n", declarations(symptom),
                        symptom.finding.kind == "hang" ? "  alarm(5);\n" : "", 2 * one_call_repeats(call),
                        preparation(call), the_call(symptom), check(symptom));
  return fmt::format(R"(#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Calls go through pointers, so that the compiler assumes nothing about their results. */
{}
static inline int fail(const char* what, const void* p) {{
  fprintf(stderr, "FAILED: %s (%p)\n", what, p);
  return 1;
}}

int main(void) {{
{}  return 0;
}}
)",
                     finder(spec.settings.prefix), body);
}

}  // namespace heapstress::subject

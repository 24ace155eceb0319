// All that a .cpp test needs:
//
//   HEAPSTRESS_TEST(mutator, controller) {
//     mutator.allocate(r0, 1);
//     mutator.collect(Collection::kFull);
//     assert_equal(mutator.slot_count(r0), 1);
//   }
//
// The body runs on one thread, or on each of them if the action says -t, under every checker. It passes by
// returning, and fails by an assertion, an exception or a fault that a checker finds.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "checkers/logs/log_levels.hpp"
#include "harness/mutator/mutator.hpp"
#include "harness/run/controller.hpp"
#include "harness/run/stressor.hpp"
#include "harness/trace/recording.hpp"
#include "heapstress/release.hpp"

namespace heapstress {

[[noreturn]] inline void fail_test(const std::string& message,
                                   const SourcePlace& where = SourcePlace::of_caller()) {
  throw EventAssertionFailure(std::string(where.file) + ":" + std::to_string(where.line) + ": " + message);
}

inline void assert_that(bool holds, std::string_view message = "the assertion does not hold",
                        const SourcePlace& where = SourcePlace::of_caller()) {
  if (!holds) fail_test(std::string(message), where);
}

// Whole numbers compare by value, whatever their types.
void assert_equal(std::integral auto actual, std::integral auto expected,
                  const SourcePlace& where = SourcePlace::of_caller()) {
  if (std::cmp_equal(+actual, +expected)) return;
  fail_test("got " + std::to_string(actual) + ", but expected " + std::to_string(expected), where);
}

inline void assert_equal(std::string_view actual, std::string_view expected,
                         const SourcePlace& where = SourcePlace::of_caller()) {
  if (actual == expected) return;
  fail_test("got '" + std::string(actual) + "', but expected '" + std::string(expected) + "'", where);
}

// As events name the calling thread.
inline std::string thread_name(const Controller& controller) {
  return "mutator-" + std::to_string(controller.thread_index());
}

template <void (*Body)(Mutator&, Controller&)>
void run_test_body(Mutator& mutator, Controller& controller) {
  try {
    Body(mutator, controller);
  } catch (const EventAssertionFailure& failure) {
    controller.fail("assertion", failure.what());
  }
}

}  // namespace heapstress

// Defines the test's body, a function called test_main. Once in a file, outside any namespace.
#define HEAPSTRESS_TEST(mutator, controller)                                                   \
  static void test_main(::heapstress::Mutator&, ::heapstress::Controller&);                    \
  extern "C" const ::heapstress::Stressor* heapstress_test() {                                 \
    static const ::heapstress::Stressor test{                                                  \
        .name = __FILE__, .threads = 1, .run = ::heapstress::run_test_body<test_main>};        \
    return &test;                                                                              \
  }                                                                                            \
  static void test_main(                                                                       \
      [[maybe_unused]] ::heapstress::Mutator& mutator,       /* NOLINT(*-macro-parentheses) */ \
      [[maybe_unused]] ::heapstress::Controller& controller) /* NOLINT(*-macro-parentheses) */

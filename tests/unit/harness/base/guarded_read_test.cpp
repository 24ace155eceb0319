#include "harness/base/guarded_read.hpp"

#include <sys/mman.h>

#include "harness/base/mapped_memory.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("a guard outlasts a fault that an earlier handler mends") {
  const MappedMemory mended(1);
  const MappedMemory gone(1);
  for (const MappedMemory* page : {&mended, &gone}) mprotect(page->as<void>(), 1, PROT_NONE);
  struct sigaction mending = {};
  struct sigaction outer = {};
  mending.sa_sigaction = [](int, siginfo_t* info, void*) { mprotect(info->si_addr, 1, PROT_READ); };
  mending.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &mending, &outer);
  {
    const ReadGuard guard;
    const char first = *mended.as<volatile char>();
    CHECK(first == 0);
    CHECK(guard.attempt([&] { [[maybe_unused]] const char byte = *mended.as<volatile char>(); }));
    CHECK_FALSE(guard.attempt([&] { [[maybe_unused]] const char byte = *gone.as<volatile char>(); }));
  }
  sigaction(SIGSEGV, &outer, nullptr);
}

}  // namespace heapstress

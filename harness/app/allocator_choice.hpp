#pragma once

#include <string>

#include "harness/app/option_parser.hpp"

namespace heapstress {

enum class AllocatorKind { kPlugin, kMalloc };

struct AllocatorChoice {
  AllocatorKind kind = AllocatorKind::kPlugin;
  std::string name;  // for CaseSpec::allocator: a bundled name, "glibc" or an absolute path
  std::string path;  // of the library, with symbolic links left as they are; empty for "glibc"
  Arguments flags;   // for CaseSpec::flags: without those that only chose one of our collectors
};

void add_allocator_option(OptionParser& parser, std::string& allocator);  // -a, --allocator

// `allocator` is the value of -a, or empty to go by -XX:+UseG1GC and -XX:+UseParallelGC. No library is
// loaded. Throws a UsageError for an unknown name or contradictory flags, and a FileError for a file that is
// missing, is no shared library or is for another architecture.
AllocatorChoice choose_allocator(const std::string& allocator, const Arguments& flags);

// The installed plugins, sorted; "glibc" is not among them.
Arguments bundled_plugins();

}  // namespace heapstress

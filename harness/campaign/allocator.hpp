#pragma once

#include <map>
#include <string>

#include "harness/base/text.hpp"
#include "harness/model/case_result.hpp"
#include "harness/model/case_spec.hpp"
#include "harness/model/catalogue.hpp"

// The supervisor's knowledge of allocators and extensions. It loads neither: it reads their files, or asks a
// worker, once for each. Any thread may call.
namespace heapstress {

struct Allocator {
  bool is_malloc = false;
  std::string name;  // for CaseSpec::allocator: a bundled name, "glibc" or an absolute path
  std::string path;  // of the library, with symbolic links left as they are
  std::string build_id;
  std::string sanitizer_runtime;
  bool is_instrumented = false;               // that runtime is our own
  bool counts_coverage = false;               // it was built for gcov
  std::map<std::string, std::string> tuning;  // the variables of our environment that it reads
};

// Takes what -a does. Throws a UsageError for an unknown name, and a FileError for a file that is missing, is
// no shared library or is for another architecture.
const Allocator& find_allocator(const std::string& name_or_path);

// The case with its allocator's full name, and without the flags that only chose one of our collectors. If it
// names none, -XX:+UseG1GC and -XX:+UseParallelGC choose. Throws a UsageError if the flags contradict it.
CaseSpec with_allocator(CaseSpec spec, const std::string& name_or_path);

// What -a gave, with "all" spelt out and without repeats. No -a gives one empty name.
Arguments allocator_names(const Arguments& given);
// The same for a command that can use only one.
std::string sole_allocator(const Arguments& given);
// What case ids call one of `names`: its file's name, or its path where two share that.
std::string label_among(const Arguments& names, const std::string& name);
Arguments bundled_plugins();  // sorted

// What a plugin offers under the case's flags; of a malloc library, only the name.
const AllocatorInfo& describe_allocator(const CaseSpec& spec);
const Catalogue& catalogue_with(const Arguments& extensions);

// Starts a collector with the case's flags and variables, and throws what it says if it refuses them. A crash
// or a hang is left for real cases to report. Gives the builds of its parts.
std::map<std::string, std::string> try_allocator(const CaseSpec& spec, double longest_seconds = 30);

}  // namespace heapstress

#pragma once

#include <csignal>
#include <string_view>

// What a worker tells its supervisor. A worker is started as `WORKER SPEC-AS-JSON CASE-FOLDER`, and writes
// lines of the form "TAG BODY" to kChannelDescriptor. Lines that make no sense are ignored.
namespace heapstress::channel {

constexpr std::string_view kCounts = "counts";            // Counts, as JSON
constexpr std::string_view kProgress = "progress";        // nothing
constexpr std::string_view kFlags = "flags";              // a list, as JSON
constexpr std::string_view kIdentity = "identity";        // PART BUILD
constexpr std::string_view kUntested = "untested";        // the reason
constexpr std::string_view kFinding = "finding";          // Finding, as JSON
constexpr std::string_view kAllocator = "allocator";      // AllocatorInfo, as JSON
constexpr std::string_view kCatalogue = "catalogue";      // Catalogue, as JSON
constexpr std::string_view kFile = "file";                // ROLE NAME
constexpr std::string_view kSkip = "skip";                // the reason
constexpr std::string_view kUsageError = "usage-error";   // the message
constexpr std::string_view kFileError = "file-error";     // the message
constexpr std::string_view kInternalError = "exception";  // the message
constexpr std::string_view kCrash = "crash";  // SIGNAL THREAD ADDRESS STACK-POINTER; the worker then stops
constexpr std::string_view kDone = "done";    // the completion record

// With this variable, a worker leaves through exit() once its case has ended.
constexpr const char* kRunExitHandlers = "HEAPSTRESS_RUN_EXIT_HANDLERS";

// The supervisor's request for a core file. Neither we nor a JVM handle it.
constexpr int kCoreSignal = SIGXCPU;

// A crashed thread's stack begins with this function, and the kernel's signal frame.
constexpr std::string_view kCrashHandler = "report_fatal_signal";

}  // namespace heapstress::channel

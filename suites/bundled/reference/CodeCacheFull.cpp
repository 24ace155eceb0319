/*
 * @test id=segmented
 * @summary A blob that fits no code heap gives one event, which describes the heap that was asked for.
 * @key events
 * @requires allocator.code_cache
 * @run main/othervm -XX:+SegmentedCodeCache -XX:ReservedCodeCacheSize=64m CodeCacheFull 3
 */

/*
 * @test id=unsegmented
 * @key events
 * @requires allocator.code_cache
 * @run main/othervm -XX:-SegmentedCodeCache CodeCacheFull 1
 */
#include <algorithm>
#include <heapstress/test.hpp>

using namespace heapstress;

namespace {

// By HS_BLOB_ type.
constexpr const char* kHeapNames[] = {"CodeHeap 'non-profiled nmethods'", "CodeHeap 'profiled nmethods'",
                                      "CodeHeap 'non-nmethods'", "CodeCache"};
constexpr const char* kSizeFlags[] = {"NonProfiledCodeHeapSize", "ProfiledCodeHeapSize",
                                      "NonNMethodCodeHeapSize", "ReservedCodeCacheSize"};

// Any request may spill into the method heaps, and none into the heap for stubs.
uint64_t largest_usable_bytes(const std::vector<hs_code_heap>& heaps, uint32_t requested_type) {
  uint64_t largest = 0;
  for (const hs_code_heap& heap : heaps) {
    if (heap.blob_type == requested_type || heap.blob_type != HS_BLOB_NON_NMETHOD) {
      largest = std::max(largest, heap.capacity_bytes);
    }
  }
  return largest;
}

void check_event(const Event& event, const hs_code_heap& requested, uint64_t total_bytes) {
  assert_field(event, "codeBlobType").equals(kHeapNames[requested.blob_type]);
  assert_field(event, "fullCount").equals(1);
  assert_field(event, "codeCacheMaxCapacity").equals(total_bytes);
  for (const char* count : {"entryCount", "methodCount", "adaptorCount"})
    assert_field(event, count).at_least(0);
  assert_field(event, "unallocatedCapacity").at_least(0).at_most(requested.capacity_bytes);
  assert_field(event, "startAddress").differs_from(0);
  assert_field(event, "reservedTopAddress").equals(event.number("startAddress") + requested.capacity_bytes);
  assert_field(event, "commitedTopAddress").equals(event.number("reservedTopAddress"));
}

void check_warning(const std::string& log, uint32_t type) {
  for (const std::string& words : {std::string(kHeapNames[type]) + " is full. Compiler has been disabled.",
                                   std::string(" size using -XX:") + kSizeFlags[type] + "="}) {
    assert_that(log.find(words) != std::string::npos, "the log lacks '" + words + "'");
  }
}

// A method heap has room for one of these blobs, and the heap for stubs for none.
void check_spills(Mutator& mutator, Recording& recording, const std::vector<hs_code_heap>& heaps) {
  struct Spill {
    uint32_t requested, first, second;
  };
  constexpr Spill kSpills[] = {{HS_BLOB_NON_PROFILED, HS_BLOB_NON_PROFILED, HS_BLOB_PROFILED},
                               {HS_BLOB_PROFILED, HS_BLOB_PROFILED, HS_BLOB_NON_PROFILED},
                               {HS_BLOB_NON_NMETHOD, HS_BLOB_NON_PROFILED, HS_BLOB_PROFILED}};
  const uint32_t bytes = largest_usable_bytes(heaps, HS_BLOB_PROFILED) * 55 / 100;
  recording.start();
  for (const Spill& spill : kSpills) {
    const std::string request = std::string(" blob for ") + kHeapNames[spill.requested] + " is not in ";
    assert_that(mutator.allocate_blob(0, spill.requested, bytes) == spill.first,
                "the first" + request + kHeapNames[spill.first]);
    assert_that(mutator.allocate_blob(1, spill.requested, bytes) == spill.second,
                "the second" + request + kHeapNames[spill.second]);
    mutator.free_blob(0);
    mutator.free_blob(1);
  }
  assert_that(recording.stop().empty(), "a spill that succeeded gave an event");
}

}  // namespace

HEAPSTRESS_TEST(mutator, controller) {
  // Under -Xint a JVM never calls its code cache full.
  if (!controller.has(HS_TABLE_CODE_CACHE)) controller.skip("with these flags there is no 'code-cache'");
  const std::vector<hs_code_heap> heaps = mutator.code_heaps();
  // A JVM with only one compiler makes no profiled code, and has no heap for it.
  const bool may_lack_profiled = controller.has(HS_TABLE_JDK) && heaps.size() == 2 &&
                                 std::ranges::count(heaps, HS_BLOB_PROFILED, &hs_code_heap::blob_type) == 0;
  assert_equal(heaps.size() + (may_lack_profiled ? 1 : 0), std::stoi(controller.arguments().at(0)));
  uint64_t total_bytes = 0;
  for (const hs_code_heap& heap : heaps) total_bytes += heap.capacity_bytes;

  Recording recording(controller);
  recording.enable("jdk.CodeCacheFull");
  for (const hs_code_heap& heap : heaps) {
    recording.start();
    // With its header, the blob is just too large.
    assert_that(!mutator.allocate_blob(0, heap.blob_type, largest_usable_bytes(heaps, heap.blob_type)),
                "a blob larger than any heap was allocated");
    const std::vector<Event> events = recording.stop();
    assert_equal(events.size(), 1);
    assert_equal(events.front().thread, thread_name(controller));
    check_event(events.front(), heap, total_bytes);
    check_warning(controller.gc_log(), heap.blob_type);
  }
  if (heaps.size() == 3) check_spills(mutator, recording, heaps);
}

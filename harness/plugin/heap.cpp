#include "harness/plugin/heap.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/units.hpp"

namespace heapstress {
namespace {

// Bare headers, so all zero is their right state.
std::array<hs_object, 1024> outside_objects;

}  // namespace

hs_ref Heap::outside_object(uint32_t number) { return &outside_objects[number % outside_objects.size()]; }

bool Heap::is_outside(hs_ref ref) {
  return reinterpret_cast<uintptr_t>(ref) - reinterpret_cast<uintptr_t>(outside_objects.data()) <
         sizeof outside_objects;
}

HeapInfoProblems judge_heap_info(const hs_heap_info& info, uint64_t requested_bytes) {
  constexpr uint64_t kLargePageBytes = 2 * kMiB;
  constexpr uint32_t kMostCollectionsToReclaim = 16;
  const auto claim = [&](const char* field, uint64_t bytes, const char* problem) {
    return fmt::format("The plugin gives {} as its {} for -Xmx of {}, {}.", format_bytes(bytes), field,
                       format_bytes(requested_bytes), problem);
  };
  const uint64_t rounding_bytes = std::max({requested_bytes / 8, kLargePageBytes, info.region_bytes});
  const uint64_t least_live_bytes = requested_bytes / 16;

  HeapInfoProblems problems;
  if (info.max_heap_bytes > requested_bytes + rounding_bytes) {
    problems.broken_rule =
        claim("max_heap_bytes", info.max_heap_bytes, "which is more than rounding explains");
  } else if (info.max_live_bytes > info.max_heap_bytes) {
    problems.broken_rule = claim("max_live_bytes", info.max_live_bytes, "which is more than its whole heap");
  } else if (info.region_bytes > 2 * requested_bytes) {
    problems.broken_rule = claim("region_bytes", info.region_bytes, "so not even one region fits");
  } else if (info.collections_to_reclaim > kMostCollectionsToReclaim) {
    problems.broken_rule =
        fmt::format("The plugin gives {} as its collections_to_reclaim, and the most is {}.",
                    info.collections_to_reclaim, kMostCollectionsToReclaim);
  } else if (info.max_live_bytes < least_live_bytes) {
    problems.too_little_room =
        claim("max_live_bytes", info.max_live_bytes, "and workloads need a sixteenth of the heap to test it");
  }
  return problems;
}

// The ABI's callbacks carry no context, since a process has one heap at a time.
const hs_host& Heap::host_for(Heap& heap) {
  constexpr uint64_t kVirtualTickNs = 50'000;
  static Heap* self = nullptr;
  self = &heap;
  static const hs_host kHost = {
      .size = sizeof(hs_host),
      .world = &world_service(),
      .roots =
          [](uint32_t* count) {
            self->root_readings_.fetch_add(1, std::memory_order_relaxed);
            return self->roots_.read(count);
          },
      .now_ns = now_ns,
      .policy_clock_ns =
          [] { return self->request_.deterministic ? self->virtual_clock_ns_ += kVirtualTickNs : now_ns(); },
      .emit =
          [](const hs_event* event) {
            if (std::strcmp(event->type, "jdk.GarbageCollection") == 0) {
              self->announced_collections_.fetch_add(1, std::memory_order_relaxed);
            }
            self->observer_.emit(*event);
          },
      .wants_event = [](const char* type) { return self->observer_.wants_event(type) ? 1 : 0; },
      .write_log =
          [](const char* text, size_t length) {
            self->observer_.write_log({text, length});
          },
      .name_thread = [](const char* name) { self->observer_.name_thread(name); },
      .outside_start = reinterpret_cast<uintptr_t>(outside_objects.data()),
      .outside_end = reinterpret_cast<uintptr_t>(outside_objects.data()) + sizeof outside_objects};
  return kHost;
}

Heap::Heap(const PluginLibrary& library, HeapRequest request, HeapObserver& observer)
    : library_(library),
      request_(std::move(request)),
      parsed_flags_(library.core(), request_.flags),
      observer_(observer),
      tables_(library.tables()) {
  for (const std::string& flag : request_.flags) flag_pointers_.push_back(flag.c_str());
  flag_pointers_.push_back(nullptr);
  config_ = {.size = sizeof(hs_config),
             .mutator_threads = request_.mutator_threads,
             .max_heap_bytes = request_.max_heap_bytes,
             .values = parsed_flags_.values(),
             .flags = flag_pointers_.data(),
             .deterministic = request_.deterministic ? 1U : 0U,
             .case_folder = request_.case_folder.c_str()};
  info_ = {.size = sizeof(hs_heap_info),
           .capabilities = core().capabilities,
           .max_heap_bytes = request_.max_heap_bytes,
           .max_live_bytes = request_.max_heap_bytes / 3,
           .collections_to_reclaim = 1};

  char error[512] = {};
  const hs_status status =
      core().create_heap(&host_for(*this), &config_, &heap_, &info_, error, sizeof error - 1);
  if (status != HS_OK) {
    const std::string message =
        fmt::format("{}: {}", core().name, error[0] != 0 ? error : "cannot make a heap");
    if (status == HS_BAD_OPTION) throw HeapRefused(message);
    throw HeapFailed(message);
  }
  const std::string& wanted = parsed_flags_.requested_collector();
  if (!wanted.empty() && (info_.collector == nullptr || wanted != info_.collector)) {
    throw UsageError(fmt::format("-XX:+Use{}GC contradicts the allocator {}", wanted, core().name));
  }
  if (info_.max_heap_bytes == 0) info_.max_heap_bytes = request_.max_heap_bytes;
  if (info_.max_live_bytes == 0) info_.max_live_bytes = info_.max_heap_bytes / 3;
  if (info_.collections_to_reclaim == 0) info_.collections_to_reclaim = 1;
  if (core().abi_minor > 0) tables_ = library.find_tables(info_.capabilities);
  if ((tables_.handles == nullptr) != (library.tables().handles == nullptr)) {
    throw FileError(fmt::format("{}: whether it has handles must not depend on flags", core().name));
  }
  capabilities_ = capability_names(tables_, info_.capabilities);
}

// One collection may stop the world many times, or have each of its workers ask for the roots, but hardly
// both.
uint64_t Heap::collections_observed() const {
  const uint64_t stops = world_stops();
  const uint64_t readings = root_readings_;
  return std::max<uint64_t>(announced_collections_, stops == 0 ? readings : std::min(stops, readings));
}

void Heap::run_thread(const hs_thread_config& config, hs_thread_body body, void* data) {
  core().run_thread(heap_, &config, body, data);
}

void Heap::shut_down() {
  if (core().shut_down != nullptr) core().shut_down(heap_);
}

}  // namespace heapstress

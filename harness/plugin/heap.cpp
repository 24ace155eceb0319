#include "harness/plugin/heap.hpp"

#include <fmt/core.h>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/plugin/world.hpp"

namespace heapstress {

// The ABI's callbacks carry no context, since a process has one heap.
const hs_host& Heap::host_for(Heap& heap) {
  constexpr uint64_t kVirtualTickNs = 50'000;
  static Heap& self = heap;
  static const hs_host kHost = {
      .size = sizeof(hs_host),
      .world = &world_service(),
      .roots = [](uint32_t* count) { return self.roots_.read(count); },
      .now_ns = now_ns,
      .policy_clock_ns =
          [] { return self.request_.deterministic ? self.virtual_clock_ns_ += kVirtualTickNs : now_ns(); },
      .emit = [](const hs_event* event) { self.observer_.emit(*event); },
      .wants_event = [](const char* type) { return self.observer_.wants_event(type) ? 1 : 0; },
      .write_log =
          [](const char* text, size_t length) {
            self.observer_.write_log({text, length});
          },
      .name_thread = [](const char* name) { self.observer_.name_thread(name); }};
  return kHost;
}

Heap::Heap(const PluginLibrary& library, HeapRequest request, HeapObserver& observer)
    : library_(library),
      request_(std::move(request)),
      parsed_flags_(library.core(), request_.flags),
      observer_(observer) {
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
    if (status == HS_BAD_OPTION) throw UsageError(message);
    throw FileError(message);
  }
  const std::string& wanted = parsed_flags_.requested_collector();
  if (!wanted.empty() && (info_.collector == nullptr || wanted != info_.collector)) {
    throw UsageError(fmt::format("-XX:+Use{}GC contradicts the allocator {}", wanted, core().name));
  }
  capabilities_ = library.capability_names(info_.capabilities);
}

void Heap::run_thread(const hs_thread_config& config, hs_thread_body body, void* data) {
  core().run_thread(heap_, &config, body, data);
}

void Heap::shut_down() {
  if (core().shut_down != nullptr) core().shut_down(heap_);
}

}  // namespace heapstress

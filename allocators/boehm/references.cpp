#include <gc/gc.h>
#include <gc/gc_mark.h>

#include <unordered_set>
#include <vector>

#include "allocators/boehm/boehm.hpp"

namespace heapstress::boehm {
namespace {

constexpr uint64_t kLimitStepBytes = 256 << 10;
constexpr uint64_t kRecordBytes = 48;  // about what Boehm allocates for a link or a finalizer

// Boehm does not scan malloc's memory, so these keep objects alive only through push_held_objects.
std::unordered_multiset<hs_ref> pinned_objects;
std::vector<hs_ref> finalized_objects;
uint64_t heap_limit_bytes;

thread_local bool is_registering;

template <typename Body>
hs_ref under_allocation_lock(Body body) {
  const auto call = [](void* data) -> void* { return (*static_cast<Body*>(data))(); };
  return static_cast<hs_ref>(GC_call_with_alloc_lock(call, &body));
}

// Boehm keeps its records of links and finalizers in the heap. The ABI lets neither fail, so in a full heap
// they may pass the limit.
void* on_out_of_memory(size_t bytes) {
  if (!is_registering) return nullptr;
  under_allocation_lock([] {
    GC_set_max_heap_size(heap_limit_bytes += kLimitStepBytes);
    return nullptr;
  });
  return GC_malloc(bytes);
}

template <typename Body>
void register_with_boehm(Body body) {
  const CollectionCause cause(kRecordBytes);
  is_registering = true;
  body();
  is_registering = false;
}

hs_token create_weak(hs_thread* /*thread*/, hs_ref target) {
  auto* link = new void*(target);
  if (target != nullptr) register_with_boehm([&] { GC_general_register_disappearing_link(link, target); });
  GC_reachable_here(target);
  return reinterpret_cast<hs_token>(link);
}

// Links are cleared after the world has restarted, but still under the lock.
hs_ref get_weak(hs_thread* /*thread*/, hs_token weak) {
  return under_allocation_lock([weak] { return *reinterpret_cast<void**>(weak); });
}

void destroy_weak(hs_thread* /*thread*/, hs_token weak) {
  auto* link = reinterpret_cast<void**>(weak);
  GC_unregister_disappearing_link(link);
  delete link;
}

void queue_finalized(void* object, void* /*data*/) {
  under_allocation_lock([object] { return finalized_objects.emplace_back(static_cast<hs_ref>(object)); });
}

void register_finalizer(hs_thread* /*thread*/, hs_ref object) {
  register_with_boehm(
      [&] { GC_register_finalizer_no_order(object, queue_finalized, nullptr, nullptr, nullptr); });
  GC_reachable_here(object);
}

hs_ref take_finalized(hs_thread* /*thread*/) {
  GC_invoke_finalizers();
  return under_allocation_lock([]() -> hs_ref {
    if (finalized_objects.empty()) return nullptr;
    hs_ref object = finalized_objects.back();
    finalized_objects.pop_back();
    return object;
  });
}

int pin_object(hs_thread* /*thread*/, hs_ref object) {
  under_allocation_lock([object] { return *pinned_objects.insert(object); });
  return 1;
}

void unpin_object(hs_thread* /*thread*/, hs_ref object) {
  under_allocation_lock([object] {
    pinned_objects.extract(object);
    return nullptr;
  });
}

}  // namespace

const hs_weak_table kWeakTable = {sizeof(hs_weak_table), create_weak, get_weak, destroy_weak};
const hs_finalizer_table kFinalizerTable = {sizeof(hs_finalizer_table), register_finalizer, take_finalized};
const hs_pin_table kPinTable = {sizeof(hs_pin_table), pin_object, unpin_object};

void set_up_references(uint64_t max_heap_bytes) {
  heap_limit_bytes = max_heap_bytes;
  GC_set_oom_fn(on_out_of_memory);
  GC_set_finalize_on_demand(1);
  GC_set_java_finalization(1);  // keeps what a finalized object refers to
}

void push_held_objects() {
  for (hs_ref object : pinned_objects) GC_push_all_eager(&object, &object + 1);
  for (hs_ref object : finalized_objects) GC_push_all_eager(&object, &object + 1);
}

}  // namespace heapstress::boehm

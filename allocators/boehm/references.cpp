#include <gc/gc.h>
#include <gc/gc_mark.h>

#include <memory>
#include <unordered_set>
#include <vector>

#include "allocators/boehm/boehm.hpp"

namespace heapstress::boehm {
namespace {

constexpr uint64_t kRecordBytes = 48;  // about what Boehm allocates for a link or a finalizer

// Boehm does not scan malloc's memory, so these keep objects alive only through push_held_objects.
std::unordered_multiset<hs_ref> pinned_objects;
std::vector<hs_ref> finalized_objects;
// Boehm clears short links before it revives objects for finalization, and long links after.
bool uses_long_links;

template <typename Body>
hs_ref under_allocation_lock(Body body) {
  const auto call = [](void* data) -> void* { return (*static_cast<Body*>(data))(); };
  return static_cast<hs_ref>(GC_call_with_alloc_lock(call, &body));
}

hs_token create_weak(hs_thread* /*thread*/, const hs_ref* target) {
  auto link = std::make_unique<void*>(*target);
  const auto register_link = uses_long_links ? GC_register_long_link : GC_general_register_disappearing_link;
  const bool has_room =
      allocate_or_collect(kRecordBytes, [&] { return register_link(link.get(), *target) == GC_SUCCESS; });
  return has_room ? reinterpret_cast<hs_token>(link.release()) : 0;
}

// Links are cleared after the world has restarted, but still under the lock.
hs_ref get_weak(hs_thread* /*thread*/, hs_token weak) {
  return under_allocation_lock([weak] { return *reinterpret_cast<void**>(weak); });
}

void destroy_weak(hs_thread* /*thread*/, hs_token weak) {
  auto* link = reinterpret_cast<void**>(weak);
  (uses_long_links ? GC_unregister_long_link : GC_unregister_disappearing_link)(link);
  delete link;
}

void queue_finalized(void* object, void* /*data*/) {
  under_allocation_lock([object] { return finalized_objects.emplace_back(static_cast<hs_ref>(object)); });
}

// Boehm reports the object's earlier finalizer, which is none, unless it has no room for the new one.
int register_finalizer(hs_thread* /*thread*/, const hs_ref* object) {
  return allocate_or_collect(kRecordBytes, [&] {
    GC_finalization_proc earlier = queue_finalized;
    GC_register_finalizer_no_order(*object, queue_finalized, nullptr, &earlier, nullptr);
    return earlier == nullptr ? 1 : 0;
  });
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

const hs_weak_table kWeakTable = {sizeof(hs_weak_table), nullptr, get_weak, destroy_weak};
const hs_finalizer_table kFinalizerTable = {sizeof(hs_finalizer_table), nullptr, take_finalized};
// Boehm keeps its records of links and finalizers in the heap.
const hs_creation_table kCreationTable = {
    .size = sizeof(hs_creation_table), .create_weak = create_weak, .register_finalizer = register_finalizer};
const hs_pin_table kPinTable = {sizeof(hs_pin_table), pin_object, unpin_object};

void set_up_references(bool finalizes_first) {
  uses_long_links = finalizes_first;
  GC_set_finalize_on_demand(1);
  GC_set_java_finalization(1);  // keeps what a finalized object refers to
}

void push_held_objects() {
  for (hs_ref object : pinned_objects) GC_push_all_eager(&object, &object + 1);
  for (hs_ref object : finalized_objects) GC_push_all_eager(&object, &object + 1);
}

}  // namespace heapstress::boehm

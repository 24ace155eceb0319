// Weak references are java.lang.ref.WeakReference; JNI's own would outlast finalization. A finalizer is a
// FinalReference, as for a class with finalize(), on a queue that the harness empties.
#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/reserve.hpp"

namespace heapstress::hotspot {
namespace {

constexpr const char* kReference = "java/lang/ref/Reference";
constexpr const char* kQueue = "java/lang/ref/ReferenceQueue";
constexpr const char* kMap = "java/util/concurrent/ConcurrentHashMap";

Constructor new_weak_reference("java/lang/ref/WeakReference", "(Ljava/lang/Object;)V");
Method<Local> reference_get(kReference, "get", "()Ljava/lang/Object;");

Constructor new_final_reference("java/lang/ref/FinalReference",
                                "(Ljava/lang/Object;Ljava/lang/ref/ReferenceQueue;)V");
Method<Local> referent_of_queued(kReference, "getFromInactiveFinalReference", "()Ljava/lang/Object;");
Method<void> clear_queued(kReference, "clearInactiveFinalReference", "()V");
StaticMethod<bool> wait_for_queueing(kReference, "waitForReferenceProcessing", "()Z");
Constructor new_queue(kQueue, "()V");
Method<Local> queue_poll(kQueue, "poll", "()Ljava/lang/ref/Reference;");
Constructor new_map(kMap, "()V");
Method<Local> map_put(kMap, "put", "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;");
Method<Local> map_remove(kMap, "remove", "(Ljava/lang/Object;)Ljava/lang/Object;");

jobject finalizer_queue = nullptr;
jobject final_references = nullptr;  // a reference that is itself garbage is never queued

hs_token create_weak(hs_thread* /*thread*/, hs_ref target) noexcept {
  hs_ref reference = nullptr;
  reserve::ensure([&] { reference = new_handle(new_weak_reference(target)); });
  return reinterpret_cast<hs_token>(reference);
}

void register_finalizer(hs_thread* /*thread*/, hs_ref object) noexcept {
  hs_ref reference = nullptr;
  reserve::ensure([&] { reference = new_handle(new_final_reference(object, finalizer_queue)); });
  reserve::ensure([&] { map_put(final_references, reference, reference); });
  env().DeleteGlobalRef(object_of(reference));
}

// A collection only hands references to a thread that queues them later.
hs_ref take_finalized(hs_thread* /*thread*/) noexcept {
  const cycle_control::PossibleStall stall;
  while (wait_for_queueing()) {
  }
  const Local reference = queue_poll(finalizer_queue);
  if (reference == nullptr) return nullptr;
  map_remove(final_references, reference);
  hs_object* const object = new_handle(referent_of_queued(reference));
  clear_queued(reference);
  return object;
}

}  // namespace

void set_up_finalizers() {
  finalizer_queue = env().NewGlobalRef(new_queue());
  final_references = env().NewGlobalRef(new_map());
}

const hs_weak_table kWeakTable = {
    .size = sizeof(hs_weak_table),
    .create = create_weak,
    .get = [](hs_thread*,
              hs_token weak) noexcept { return new_handle(reference_get(reinterpret_cast<jobject>(weak))); },
    .destroy = [](hs_thread*,
                  hs_token weak) noexcept { env().DeleteGlobalRef(reinterpret_cast<jobject>(weak)); }};

const hs_finalizer_table kFinalizerTable = {
    .size = sizeof(hs_finalizer_table), .register_object = register_finalizer, .take = take_finalized};

}  // namespace heapstress::hotspot

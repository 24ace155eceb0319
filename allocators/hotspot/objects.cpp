// Objects and their accesses. Graph.java has the layout, and does all that needs no private field.
#include <random>

#include "allocators/hotspot/cycle_control.hpp"
#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/reserve.hpp"
#include "allocators/hotspot/whitebox.hpp"

namespace heapstress::hotspot {
namespace {

constexpr const char* kGraph = "heapstress/Graph";

StaticMethod<Local> graph_allocate(kGraph, "allocate", "(II)Ljava/lang/Object;");
StaticMethod<Local> graph_allocate_string(kGraph, "allocateString",
                                          "(ILjava/lang/String;)Ljava/lang/Object;");
StaticMethod<Local> graph_copy_of(kGraph, "copyOf", "(Ljava/lang/Object;)Ljava/lang/Object;");
StaticMethod<jlong> graph_shape_of(kGraph, "shapeOf", "(Ljava/lang/Object;)J");
StaticMethod<jint> graph_count_references(kGraph, "countReferences", "([Ljava/lang/Object;)I");
StaticMethod<jlong> graph_first_payload_word(kGraph, "firstPayloadWord", "(Ljava/lang/Object;J)J");
StaticMethod<Local> graph_load(kGraph, "load", "([Ljava/lang/Object;I)Ljava/lang/Object;");
StaticMethod<void> graph_store(kGraph, "store", "([Ljava/lang/Object;ILjava/lang/Object;)V");
StaticMethod<Local> graph_exchange(kGraph, "exchange",
                                   "([Ljava/lang/Object;ILjava/lang/Object;)Ljava/lang/Object;");
StaticMethod<Local> graph_compare_exchange(
    kGraph, "compareExchange",
    "([Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;");
StaticMethod<void> graph_copy_slots(kGraph, "copySlots", "([Ljava/lang/Object;I[Ljava/lang/Object;II)V");
StaticMethod<jint> identity_hash_code("java/lang/System", "identityHashCode", "(Ljava/lang/Object;)I");

JavaClass payload_class("[B");
JavaClass string_holder_class("[Ljava/io/Serializable;");
Field string_value("java/lang/String", "value", "[B");

WhiteBoxHook<jlong> address_of("getObjectAddress0", "(Ljava/lang/Object;)J");
WhiteBoxHook<bool> is_old("isObjectInOldGen0", "(Ljava/lang/Object;)Z");
WhiteBoxHook<bool> is_humongous("g1IsHumongous0", "(Ljava/lang/Object;)Z");

// JNI's own accesses have barriers of their own, and cost a tenth of a call into Java. The turns follow no
// pattern that a workload's loop could fall in with.
bool goes_through_java() {
  thread_local std::minstd_rand turns;
  return turns() % 4 == 0;
}

hs_ref allocate_or_null(const auto& make) {
  const cycle_control::PossibleStall stall;
  try {
    reserve::restore();
    return new_handle(make());
  } catch (const OutOfMemory&) {
    return nullptr;
  }
}

// No constructor runs, so the value is null until it is stored, and deduplication leaves the string alone.
Local new_string_holder(uint32_t payload_words) {
  return graph_allocate_string(payload_words, checked(env().AllocObject(string_value.type())));
}

void with_payload(hs_ref handle, const auto& use) {
  if (payload_class.has_instance(object_of(handle))) {
    use(static_cast<jbyteArray>(object_of(handle)));
  } else {
    const Local payload = element_of(object_of(handle), 0);
    use(static_cast<jbyteArray>(jobject(payload)));
  }
  throw_if_java_threw();
}

void read_payload(hs_thread* /*thread*/, hs_ref object, uint32_t first_word, uint32_t count,
                  uint64_t* words) noexcept {
  with_payload(object, [&](jbyteArray payload) {
    env().GetByteArrayRegion(payload, 8 * first_word, 8 * count, reinterpret_cast<jbyte*>(words));
  });
}

void write_payload(hs_thread* /*thread*/, hs_ref object, uint32_t first_word, uint32_t count,
                   const uint64_t* words) noexcept {
  with_payload(object, [&](jbyteArray payload) {
    env().SetByteArrayRegion(payload, 8 * first_word, 8 * count, reinterpret_cast<const jbyte*>(words));
  });
}

uint32_t space_of(hs_thread* /*thread*/, hs_ref object) noexcept {
  if (!jvm.is_generational) return HS_SPACE_UNKNOWN;
  bool is_large = false;
  if (jvm.collector == Collector::kG1) {
    with_payload(object, [&](jobject payload) { is_large = is_humongous(object) || is_humongous(payload); });
  }
  return is_large ? HS_SPACE_LARGE : is_old(object) ? HS_SPACE_OLD : HS_SPACE_YOUNG;
}

}  // namespace

hs_ref allocate(hs_thread* /*thread*/, hs_shape shape) noexcept {
  const uint32_t payload_words = hs_shape_payload_words(shape);
  return allocate_or_null([&] {
    return (shape & HS_SHAPE_STRING) != 0 ? new_string_holder(payload_words)
                                          : graph_allocate(hs_shape_slot_count(shape), payload_words);
  });
}

hs_ref load(hs_thread* /*thread*/, hs_ref holder, uint32_t slot) noexcept {
  const Local found =
      goes_through_java() ? graph_load(holder, slot) : element_of(object_of(holder), 1 + slot);
  if (!string_value.has_instance(found)) return new_handle(found);
  return new_handle(Local(env().GetObjectField(found, string_value.id())));
}

void store(hs_thread* /*thread*/, hs_ref holder, uint32_t slot, hs_ref value) noexcept {
  if (string_holder_class.has_instance(object_of(holder)))
    return env().SetObjectField(graph_load(holder, slot), string_value.id(), object_of(value));
  if (goes_through_java()) return graph_store(holder, slot, value);
  env().SetObjectArrayElement(static_cast<jobjectArray>(object_of(holder)), 1 + slot, object_of(value));
  throw_if_java_threw();
}

const hs_handles_table kHandlesTable = {
    .size = sizeof(hs_handles_table),
    .duplicate = [](hs_thread*, hs_ref handle) noexcept { return new_handle(object_of(handle)); },
    .release = [](hs_thread*, hs_ref handle) noexcept { env().DeleteGlobalRef(object_of(handle)); },
    .same_object = [](hs_thread*, hs_ref first, hs_ref second) noexcept -> int {
      return env().IsSameObject(object_of(first), object_of(second));
    },
    .shape = [](hs_thread*, hs_ref object) noexcept -> hs_shape { return graph_shape_of(object); },
    .read_payload = read_payload,
    .write_payload = write_payload};

const hs_shortcuts_table kShortcutsTable = {
    .size = sizeof(hs_shortcuts_table),
    .count_references = [](hs_thread*, hs_ref object) noexcept -> uint32_t {
      return graph_count_references(object);
    },
    .first_payload_word = [](hs_thread*, hs_ref object, hs_shape shape) noexcept -> uint64_t {
      return graph_first_payload_word(object, shape);
    }};

const hs_bulk_table kBulkTable = {.size = sizeof(hs_bulk_table),
                                  .copy_slots =
                                      [](hs_thread*, hs_ref from, uint32_t from_slot, hs_ref to,
                                         uint32_t to_slot, uint32_t count) noexcept {
                                        // An object without slots is no array of references.
                                        if (count > 0) graph_copy_slots(from, from_slot, to, to_slot, count);
                                      },
                                  .clone =
                                      [](hs_thread*, const hs_ref* original) noexcept {
                                        return allocate_or_null([&] { return graph_copy_of(*original); });
                                      }};

const hs_atomic_table kAtomicTable = {
    .size = sizeof(hs_atomic_table),
    .exchange = [](hs_thread*, hs_ref holder, uint32_t slot,
                   hs_ref value) noexcept { return new_handle(graph_exchange(holder, slot, value)); },
    .compare_exchange =
        [](hs_thread*, hs_ref holder, uint32_t slot, hs_ref expected, hs_ref value) noexcept {
          return new_handle(graph_compare_exchange(holder, slot, expected, value));
        }};

const hs_hash_table kHashTable = {.size = sizeof(hs_hash_table),
                                  .identity_hash = [](hs_thread*, hs_ref object) noexcept -> uint32_t {
                                    return identity_hash_code(object);
                                  }};

const hs_placement_table kPlacementTable = {
    .size = sizeof(hs_placement_table),
    .address = [](hs_thread*, hs_ref object) noexcept -> uint64_t { return address_of(object); },
    .space = space_of};

}  // namespace heapstress::hotspot

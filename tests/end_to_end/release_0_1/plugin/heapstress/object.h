/* The layout of objects in a direct plugin. The harness owns it, so tracing needs no callback.
 *
 *   word 0   gc_word   the plugin's own: forwarding, age, mark, hash. Zero in a new object.
 *   word 1   shape     never changes: slot count, payload length and flags.
 *   then     slots     references, one word each; null is zero.
 *   then     payload   words that the plugin only copies.
 *
 * Objects are aligned to 8 bytes, and a reference is the address of word 0. */
#ifndef HEAPSTRESS_OBJECT_H
#define HEAPSTRESS_OBJECT_H

#include <stddef.h>
#include <stdint.h>

/* Bits 0-27: slots. Bits 32-59: payload words. Bits 60-63: flags. */
typedef uint64_t hs_shape;

#define HS_SHAPE_MAX_COUNT UINT32_C(0x0fffffff)
/* Slot 0 is null or refers to an object without slots whose payload no longer changes. A collector may
 * point the slot at any other such value with the same shape and payload. */
#define HS_SHAPE_STRING (UINT64_C(1) << 60)

typedef struct hs_object {
  uint64_t gc_word;
  hs_shape shape;
} hs_object;

/* In a handle plugin (HS_TABLE_HANDLES) this is an opaque value that the harness never dereferences. */
typedef hs_object* hs_ref;

static inline hs_shape hs_make_shape(uint32_t slot_count, uint32_t payload_words) {
  return (uint64_t)payload_words << 32 | slot_count;
}
static inline uint32_t hs_shape_slot_count(hs_shape shape) { return (uint32_t)shape; }
static inline uint32_t hs_shape_payload_words(hs_shape shape) {
  return (uint32_t)(shape >> 32) & HS_SHAPE_MAX_COUNT;
}
static inline size_t hs_shape_bytes(hs_shape shape) {
  return sizeof(hs_object) + 8 * ((size_t)hs_shape_slot_count(shape) + hs_shape_payload_words(shape));
}

static inline size_t hs_object_bytes(const hs_object* object) { return hs_shape_bytes(object->shape); }
static inline uint32_t hs_slot_count(const hs_object* object) { return hs_shape_slot_count(object->shape); }
static inline hs_ref* hs_slots(hs_ref object) { return (hs_ref*)(object + 1); }
static inline uint64_t* hs_payload(hs_ref object) {
  return (uint64_t*)(hs_slots(object) + hs_slot_count(object));
}

/* Slots are read by racing threads. These two give the ordering that the ABI demands of every access. */
static inline hs_ref hs_slot_read(const hs_ref* slot) { return __atomic_load_n(slot, __ATOMIC_ACQUIRE); }
static inline void hs_slot_write(hs_ref* slot, hs_ref value) {
  __atomic_store_n(slot, value, __ATOMIC_RELEASE);
}

#endif

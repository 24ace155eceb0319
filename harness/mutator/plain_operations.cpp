// Short cuts for the four operations that make up most of a run.
//
// Each makes the same checks as the whole operation, but only knows the plain case: addresses, objects with
// ids, nothing for the controller to do, and no call that could collect. At anything else, a difference from
// the shadow included, it returns before it has changed anything. The whole operation then runs, and judges.
//
// Each reads what it needs before it writes anything: many virtual machines forbid a load to overtake a store
// whose address is not known yet.

#include <algorithm>

#include "harness/mutator/checked_mutator.hpp"

namespace heapstress {
namespace {

// Without the hint, a compiler takes the code after so many exits for cold.
[[gnu::always_inline]] inline bool rarely(bool condition) {
  return __builtin_expect_with_probability(static_cast<long>(condition), 1, 0.0) != 0;
}

}  // namespace

bool CheckedMutator::is_undisturbed() const {
  return attention_.load(std::memory_order_relaxed) == 0 && access_->is_direct() && !access_->must_poll();
}

bool CheckedMutator::is_plainly_own(const ShadowObject& record) const {
  return record.owner == model_.thread && !record.contended && !record.shared;
}

bool CheckedMutator::allocate_plainly(uint32_t to, uint32_t slots, uint32_t payload_words,
                                      uint64_t first_word, uint32_t operations) {
  constexpr uint32_t kMostSlots = 16;
  if (rarely(to >= kNullRegister || slots > kMostSlots || payload_words >= kWordsInPayloadPart ||
             !is_undisturbed()))
    return false;
  const hs_shape shape = hs_make_shape(slots, payload_words + 1);
  const uint64_t bytes = hs_shape_bytes(shape);
  hs_object* const ref = access_->next_to_bump(bytes);
  if (rarely(!inspector_.is_in_heap(ref, bytes) || bytes >= large_object_bytes_)) return false;
  auto* const words = reinterpret_cast<uint64_t*>(hs_slots(ref));
  uint64_t any_bits = 0;
  for (uint32_t word = 0; word <= slots + payload_words; ++word) any_bits |= words[word];
  if (rarely(any_bits != 0)) return false;

  hs_ref* const destination = registers_ + to;
  const uint64_t birth = uint64_t{shadow_.epoch()} << 32;
  const uint32_t owner = model_.thread;
  HeapAccess& access = *access_;
  const ShadowIndex object = shadow_.take_cell(shadow_cursors_, shape);
  if (rarely(object == 0)) return false;
  ShadowObject& record = inspector_.records()[object];
  work_.operations.add(operations);
  work_.allocations.add(1);
  work_.allocated_bytes.add(bytes);

  access.bump_past(ref, shape);
  record.start(shape, birth >> 32, owner);
  record.payload_digest = digest_term(first_word, 1);
  words[slots] = birth | object;
  for (uint32_t word = 1; word <= payload_words; ++word)
    words[slots + word] = payload_pattern(birth | object, word) ^ (word == 1 ? first_word : 0);
  *destination = ref;
  model_.registers[to] = object;
  return true;
}

bool CheckedMutator::load_plainly(uint32_t to, uint32_t holder_reg, uint32_t slot) {
  constexpr size_t kLikelyBytesBeforeId = 32;
  if (rarely(to >= kNullRegister || holder_reg >= kNullRegister || !is_undisturbed() ||
             !access_->has_plain_loads()))
    return false;
  hs_object* const holder = registers_[holder_reg];
  const ShadowObject& record = inspector_.records()[model_.registers[holder_reg]];
  if (rarely(!inspector_.shows_id_of(holder, model_.registers[holder_reg]) || slot >= record.edge_count() ||
             record.contended || record.shared))
    return false;
  const uint32_t version = record.read_version();
  hs_object* const found = hs_slot_read(hs_slots(holder) + slot);
  __builtin_prefetch(found);
  __builtin_prefetch(reinterpret_cast<const char*>(found) + kLikelyBytesBeforeId);
  const ShadowIndex expected = record.read_slot(slot);
  if (rarely(version % 2 != 0 || record.read_version() != version)) return false;
  if (rarely(expected == 0 ? found != nullptr : !inspector_.shows_id_of(found, expected))) return false;
  work_.operations.add(1);
  registers_[to] = found;
  model_.registers[to] = expected;
  return true;
}

bool CheckedMutator::store_plainly(uint32_t holder_reg, uint32_t slot, uint32_t value_reg) {
  if (rarely(holder_reg >= kNullRegister || value_reg > kNullRegister || !is_undisturbed())) return false;
  hs_object* const holder_ref = registers_[holder_reg];
  hs_object* const value_ref = registers_[value_reg];
  const ShadowIndex holder = model_.registers[holder_reg];
  const ShadowIndex value = model_.registers[value_reg];
  ShadowObject& record = inspector_.records()[holder];
  if (rarely(!inspector_.shows_id_of(holder_ref, holder) || slot >= record.edge_count() ||
             !is_plainly_own(record) || record.sighting.is_watched()))
    return false;
  if (rarely(value == 0 ? value_ref != nullptr : !inspector_.shows_id_of(value_ref, value))) return false;
  HeapAccess& access = *access_;
  const uint32_t version = record.version;
  work_.operations.add(1);
  record.write_version(version + 1);
  record.write_slot(slot, value);
  access.store(holder_ref, slot, value_ref);
  record.write_version(version + 2);
  return true;
}

// Most objects that are read have one word beside their id.
std::optional<uint64_t> CheckedMutator::read_plainly(uint32_t reg, uint32_t word) {
  if (rarely(reg >= kNullRegister || word != 0 || !is_undisturbed())) return std::nullopt;
  hs_object* const ref = registers_[reg];
  const ShadowIndex object = model_.registers[reg];
  const ShadowObject& record = inspector_.records()[object];
  if (rarely(hs_shape_payload_words(record.shape) != 2 || !inspector_.shows_id_of(ref, object) ||
             !is_plainly_own(record)))
    return std::nullopt;
  const uint64_t value = hs_payload(ref)[1] ^ payload_pattern(inspector_.records().id_of(object), 1);
  if (rarely(digest_term(value, 1) != record.payload_digest)) return std::nullopt;
  work_.operations.add(1);
  return value;
}

uint64_t Mutator::run_in_full(OpCode code, uint32_t a, uint32_t b, uint32_t c) {
  return checked_->execute({code, {a, b, c}});
}

[[gnu::flatten]] void Mutator::checked_allocate(uint32_t to, uint32_t slots, uint32_t payload_words) {
  if (!checked_->allocate_plainly(to, slots, payload_words, 0, 1))
    run_in_full(OpCode::kAllocate, to, slots, payload_words);
}

[[gnu::flatten]] void Mutator::checked_allocate_with_word(uint32_t to, uint32_t slots, uint64_t value) {
  // With a constant shape, the loops and most of the arithmetic go.
  const auto of = [&](uint32_t known_slots) {
    return checked_->allocate_plainly(to, known_slots, 1, value, 2);
  };
  if (rarely(!(slots == 2 ? of(2) : slots == 1 ? of(1) : of(slots))))
    allocate_then_write(Reg(to), slots, value);
}

[[gnu::flatten]] void Mutator::checked_load(uint32_t to, uint32_t holder, uint32_t slot) {
  if (!checked_->load_plainly(to, holder, slot)) run_in_full(OpCode::kLoad, to, holder, slot);
}

[[gnu::flatten]] void Mutator::checked_store(uint32_t holder, uint32_t slot, uint32_t value) {
  if (!checked_->store_plainly(holder, slot, value)) run_in_full(OpCode::kStore, holder, slot, value);
}

[[gnu::flatten]] uint64_t Mutator::checked_read(uint32_t object, uint32_t word) {
  const std::optional<uint64_t> value = checked_->read_plainly(object, word);
  return value ? *value : run_in_full(OpCode::kRead, object, word, 0);
}

}  // namespace heapstress

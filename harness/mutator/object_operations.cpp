// Allocation, and access to payloads.

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/units.hpp"
#include "harness/mutator/checked_mutator.hpp"

namespace heapstress {

// A virtual machine may have slots of half the size.
void CheckedMutator::check_fits_heap(hs_shape shape) const {
  const uint64_t bytes =
      hs_shape_bytes(shape) - (access_->is_direct() ? 0 : uint64_t{4} * hs_shape_slot_count(shape));
  if (bytes <= heap_.info().max_heap_bytes) return;
  throw HeapFault{"broken-promise",
                  fmt::format("An object of {} bytes was allocated in a heap of at most {} bytes.", bytes,
                              heap_.info().max_heap_bytes)};
}

// Null if the heap is exhausted.
hs_ref CheckedMutator::allocate_raw(hs_shape shape) {
  hs_ref ref = access_->bump(shape);
  if (ref == nullptr) [[unlikely]] {
    ref = access_->allocate_by_call(shape);
    // Where every allocation is a call, looking for a collection after each would dominate the run.
    const uint64_t bytes = work_.allocated_bytes.read() + hs_shape_bytes(shape);
    if (access_->has_bump_space() || ref == nullptr || bytes - bytes_at_last_slow_path_ >= 2 * kKiB) {
      took_slow_path_ = true;
      bytes_at_last_slow_path_ = bytes;
    }
    if (ref == nullptr) return nullptr;
    check_fits_heap(shape);
  }
  inspector_.check_is_new(ref, shape, true);
  count_allocation(shape);
  return ref;
}

void CheckedMutator::count_allocation(hs_shape shape) {
  const uint64_t bytes = hs_shape_bytes(shape);
  work_.allocations.add(1);
  work_.allocated_bytes.add(bytes);
  if (bytes >= large_object_bytes_) work_.large_bytes.add(bytes);
}

CheckedMutator::Value CheckedMutator::give_identity(hs_ref ref, hs_shape shape, std::span<uint64_t> words) {
  const ShadowIndex object = shadow_.allocate(shadow_cursors_, shape, model_.thread);
  if (hs_shape_payload_words(shape) == 0) [[unlikely]] {
    shadow_.note_anonymous_value();
    return {ref, object};
  }
  const uint64_t id = shadow_.id_of(object);
  words[0] = id;
  for (uint32_t word = 1; word < words.size(); ++word) words[word] ^= payload_pattern(id, word);
  access_->write_back(ref, 0, words);
  return {ref, object};
}

// The collector is at fault only if the request must have fitted. That is so if it fails again with the other
// threads parked, or if even the most that they can have held left room for it.
void CheckedMutator::reject_exhaustion(hs_shape shape) {
  const Exhaustion found = hooks_.stop_at_exhaustion();
  const uint64_t bytes = hs_shape_bytes(shape);
  const uint64_t promised_bytes = heap_.info().max_live_bytes;
  const bool fits_now = found.held_bytes + bytes <= promised_bytes;
  const bool should_fit = found.most_held_bytes + bytes <= promised_bytes ||
                          (fits_now && access_->allocate_by_call(shape) == nullptr);
  const std::string alive =
      fits_now && !should_fit
          ? fmt::format("up to {} alive, of which other threads then let go of all but {}",
                        format_bytes(std::min(found.most_held_bytes, heap_.info().max_heap_bytes)),
                        format_bytes(found.held_bytes))
          : format_bytes(found.held_bytes) + " alive";
  throw HeapFault{
      should_fit ? "false-exhaustion" : "out-of-memory",
      fmt::format(
          "An allocation of {} failed with {}. The collector promises room for {} in its heap of {}{}.",
          format_bytes(bytes), alive, format_bytes(promised_bytes), format_bytes(heap_.info().max_heap_bytes),
          should_fit ? "" : ", so this workload needs a larger -Xmx")};
}

hs_token CheckedMutator::accept_creation(hs_token result) {
  constexpr uint32_t kWordsInRecord = 6;  // about what a weak reference or a finalizer takes in a heap
  took_slow_path_ = true;
  if (result == 0) reject_exhaustion(hs_make_shape(0, kWordsInRecord));
  return result;
}

bool CheckedMutator::allocate(uint32_t to, uint32_t slots, uint32_t payload_words, OpCode how) {
  if (slots > HS_SHAPE_MAX_COUNT || payload_words >= HS_SHAPE_MAX_COUNT) [[unlikely]] {
    return allows(false, "an object has fewer than 2^28 slots, and as few payload words");
  }
  const hs_shape shape = hs_make_shape(slots, how == OpCode::kAllocateBare ? 0 : payload_words + 1);
  hs_object* const ref = allocate_raw(shape);
  if (ref == nullptr) [[unlikely]] {
    if (how != OpCode::kTryAllocate) reject_exhaustion(shape);
    set(to, {});
    return false;
  }
  const Value object = give_identity(ref, shape, access_->blank_payload(ref, shape));
  if (how == OpCode::kAllocateContended) shadow_[object.object].contended = true;
  if (how == OpCode::kAllocateShared) shadow_[object.object].shared = true;
  newborn_ = how == OpCode::kAllocateBare ? 0 : object.object;
  operations_at_birth_ = work_.operations.read();
  set(to, object);
  return true;
}

void CheckedMutator::allocate_of_kind(uint32_t to, uint32_t slots, uint32_t payload_words, uint32_t kind) {
  const hs_kinds_table& table = require(tables_.kinds, HS_TABLE_KINDS);
  if (!allows(slots <= HS_SHAPE_MAX_COUNT && payload_words < HS_SHAPE_MAX_COUNT,
              "an object has fewer than 2^28 slots, and as few payload words") ||
      !allows(kind <= HS_KIND_CONSERVATIVE && (table.kinds >> kind & 1) != 0,
              "a kind must be one of allocation_kinds()") ||
      !allows(kind != HS_KIND_POINTERLESS || slots == 0, "a pointerless object has no slots")) {
    return set(to, {});
  }
  const hs_shape shape = hs_make_shape(slots, payload_words + 1);
  took_slow_path_ = true;
  hs_object* const ref = table.allocate(access_->thread(), shape, kind);
  if (ref == nullptr) reject_exhaustion(shape);
  inspector_.check_is_new(ref, shape, true);
  count_allocation(shape);
  const Value object = give_identity(ref, shape, access_->blank_payload(ref, shape));
  // A word that looks like a reference shows a collector that takes it for one and rewrites it. In an object
  // that is scanned it may keep garbage, which only a conservative collector is allowed to do.
  if (payload_words > 0 && access_->is_direct() &&
      (kind == HS_KIND_POINTERLESS || heap_.has("conservative"))) {
    const uint64_t pattern = payload_pattern(shadow_.id_of(object.object), payload_words);
    write_word(object, payload_words - 1, reinterpret_cast<uintptr_t>(ref) ^ pattern);
  }
  set(to, object);
}

// One byte past an object's address, so that only the tag tells it from a reference. A conservative collector
// might keep that object, and whatever it leads to, so there it is a small number.
void CheckedMutator::make_immediate(uint32_t to, uint32_t model_reg) {
  if (!heap_.has("immediates")) skip_for_lack_of("immediates");
  const uintptr_t address = reinterpret_cast<uintptr_t>(get(model_reg).ref);
  auto* const word = reinterpret_cast<hs_ref>((heap_.has("conservative") ? address % 4096 : address) | 1);
  set(to, {word, shadow_.allocate_constant(shadow_cursors_, word)});
}

void CheckedMutator::make_outside(uint32_t to, uint32_t number) {
  if (!heap_.has("outside-objects")) skip_for_lack_of("outside-objects");
  hs_object* const word = Heap::outside_object(number);
  set(to, {word, shadow_.allocate_constant(shadow_cursors_, word)});
}

void CheckedMutator::allocate_string(uint32_t to, uint32_t contents) {
  const hs_shape value_shape = hs_make_shape(0, string_value_words(contents));
  hs_ref& value = registers_[kScratchRegister];
  value = allocate_raw(value_shape);
  if (value == nullptr) reject_exhaustion(value_shape);
  const auto words = access_->blank_payload(value, value_shape);
  for (uint32_t word = 0; word < words.size(); ++word) words[word] = string_value_word(contents, word);
  access_->write_back(value, 0, words);

  const hs_shape shape = hs_make_shape(1, 1) | HS_SHAPE_STRING;
  hs_object* const ref = allocate_raw(shape);
  if (ref == nullptr) reject_exhaustion(shape);
  const Value string = give_identity(ref, shape, access_->blank_payload(ref, shape));
  shadow_[string.object].slots()[0] = contents;
  access_->store(ref, 0, value);
  access_->release(std::exchange(value, nullptr));
  set(to, string);
}

void CheckedMutator::churn(uint32_t objects, uint32_t payload_words) {
  if (!allows(payload_words < HS_SHAPE_MAX_COUNT, "an object has fewer than 2^28 payload words")) return;
  const hs_shape shape = hs_make_shape(0, payload_words);
  for (uint32_t count = 0; count < objects; ++count) {
    hs_object* const ref = allocate_raw(shape);
    if (ref == nullptr) reject_exhaustion(shape);
    const auto words = access_->blank_payload(ref, shape);
    std::fill(words.begin(), words.end(), 0xDEADDEADDEADDEAD);
    access_->write_back(ref, 0, words);
    access_->release(ref);
    if (count > 0) work_.churned_bytes.add(hs_shape_bytes(shape));
  }
}

void CheckedMutator::clone(uint32_t to, uint32_t from, OpCode how) {
  const hs_bulk_table& bulk = require(tables_.bulk, HS_TABLE_BULK);
  const Value original = get(from);
  if (!owns(original) || !allows(!shadow_[original.object].is_string(), "a string cannot be cloned")) {
    return set(to, {});
  }
  const ShadowObject& source = shadow_[original.object];
  took_slow_path_ = true;
  hs_object* const ref = bulk.clone(access_->thread(), &registers_[from]);
  if (ref == nullptr && how == OpCode::kTryClone) return set(to, {});
  if (ref == nullptr) reject_exhaustion(source.shape);
  inspector_.check_is_new(ref, source.shape, false);
  if (access_->same(ref, registers_[from]))
    throw HeapFault{"overlap", "A clone is its original.", original.object};
  inspector_.check_payload(ref, original.object);
  count_allocation(source.shape);

  // The original's pattern comes off before the clone's own goes on.
  const auto words = access_->payload(ref, source.shape, 0, hs_shape_payload_words(source.shape));
  for (uint32_t word = 1; word < words.size(); ++word) {
    words[word] ^= payload_pattern(shadow_.id_of(original.object), word);
  }
  const Value copy = give_identity(ref, source.shape, words);
  shadow_[copy.object].payload_digest = source.payload_digest;
  std::copy_n(source.part_digests(), payload_part_count(source.shape), shadow_[copy.object].part_digests());
  if (source.contended || source.shared) {
    adopt_real_slots(copy, 0, source.edge_count());
  } else {
    std::copy_n(source.slots(), source.edge_count(), shadow_[copy.object].slots());
  }
  set(to, copy);
}

bool CheckedMutator::has_payload_word(Value object, uint32_t word) const {
  return owns(object) && allows(uint64_t{word} + 1 < hs_shape_payload_words(shadow_[object.object].shape),
                                "a payload word must lie within its object");
}

uint64_t CheckedMutator::read(uint32_t reg, uint32_t word) {
  const Value object = get(reg);
  return has_payload_word(object, word) ? inspector_.read_checked(object.ref, object.object, word + 1) : 0;
}

void CheckedMutator::write(uint32_t reg, uint32_t word, uint64_t value) {
  const Value object = get(reg);
  if (has_payload_word(object, word)) write_word(object, word, value);
}

// If the old value was already corrupt, the digest stays wrong, so overwriting hides nothing.
void CheckedMutator::write_word(Value object, uint32_t word, uint64_t value) {
  ShadowObject& record = shadow_[object.object];
  const uint64_t pattern = payload_pattern(shadow_.id_of(object.object), word + 1);
  const auto stored = access_->payload(object.ref, record.shape, word + 1, 1);
  const uint32_t change = digest_term(value, word + 1) - digest_term(stored[0] ^ pattern, word + 1);
  record.payload_digest += change;
  if (payload_part_count(record.shape) != 0)
    record.part_digests()[(word + 1) / kWordsInPayloadPart] += change;
  if (record.sighting.is_watched()) {
    const uint64_t offset_bytes = hs_shape_bytes(hs_make_shape(hs_shape_slot_count(record.shape), word + 1));
    model_.watched_changes.note_word(record.sighting.address() + offset_bytes, stored[0], value ^ pattern);
  }
  stored[0] = value ^ pattern;
  access_->write_back(object.ref, word + 1, stored);
}

uint32_t CheckedMutator::identity_hash(uint32_t reg) {
  const hs_hash_table& table = require(tables_.hash, HS_TABLE_HASH);
  const Value object = get_object(reg);
  uint32_t hash = 0;
  if (object.object != 0) inspector_.check_identity_hash(table, object.ref, object.object, &hash);
  return hash;
}

}  // namespace heapstress

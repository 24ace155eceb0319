// Weak references, ephemerons and finalizers.
//
// A result that is not null can be judged at once. Null is wrong only if the key was reachable, which the
// next checkpoint decides. An object that a collector has found unreachable can come back only through the
// finalizer queue, which is read at checkpoints. So that checkpoint has first noted, of each reference,
// finalizer and loader of the object, that the collector may have acted on it. Those made later get no
// excuse.
// Where finalizers come first, a weak read can bring an object back too; see excuse_unreachable_objects.

#include <fmt/format.h>

#include <algorithm>

#include "harness/mutator/checked_mutator.hpp"

namespace heapstress {

void CheckedMutator::accept_reference_result(uint32_t to, ThreadModel::Reference& reference, hs_ref found,
                                             ShadowIndex expected, const char* finding_kind,
                                             const char* noun) {
  if (found != nullptr) {
    const bool was_cleared = reference.seen_cleared || reference.key == 0;
    if (was_cleared || !inspector_.is(found, expected)) {
      inspector_.reject(
          finding_kind,
          fmt::format("{}{} of mutator-{}", noun, was_cleared ? ", once cleared," : "", model_.thread), found,
          was_cleared ? 0 : expected, reference.key);
    }
    model_.has_read_weakly = model_.has_read_weakly || std::ranges::count(model_.registers, expected) == 0;
    return set(to, {found, expected});
  }
  // Waiting for the checkpoint would miss a key that is dropped before it.
  if (reference.key != 0 && !reference.may_be_cleared &&
      std::count(model_.registers.begin(), model_.registers.end(), reference.key) > 0) {
    throw HeapFault{finding_kind,
                    fmt::format("{} of mutator-{} was cleared, though {} is reachable.", noun, model_.thread,
                                describe_object(shadow_, reference.key)),
                    reference.key};
  }
  reference.seen_cleared = true;
  set(to, {});
}

void CheckedMutator::set_weak(uint32_t number, uint32_t reg) {
  const hs_weak_table& table = require(tables_.weak, HS_TABLE_WEAK);
  const Value target = get_object(reg);
  ThreadModel::Reference* weak = entry_at(model_.weak_references, number, kReferenceCount);
  if (weak == nullptr) return;
  if (weak->token != 0) table.destroy(access_->thread(), weak->token);
  *weak = {};
  if (target.object == 0) return;
  const hs_token token = creation_.create_weak != nullptr
                             ? accept_creation(creation_.create_weak(access_->thread(), &registers_[reg]))
                             : table.create(access_->thread(), target.ref);
  *weak = {.token = token,
           .key = target.object,
           .key_may_be_queued =
               std::atomic_ref(shadow_[target.object].finalizer).load(std::memory_order_relaxed) ==
               FinalizerState::kMayBeQueued};
}

void CheckedMutator::get_weak(uint32_t to, uint32_t number) {
  const hs_weak_table& table = require(tables_.weak, HS_TABLE_WEAK);
  ThreadModel::Reference* weak = entry_at(model_.weak_references, number, kReferenceCount);
  if (weak == nullptr || weak->token == 0) return set(to, {});
  accept_reference_result(to, *weak, table.get(access_->thread(), weak->token), weak->key, "wrong-weak",
                          "A weak reference");
}

void CheckedMutator::set_ephemeron(uint32_t number, uint32_t key_reg, uint32_t value_reg) {
  const hs_ephemeron_table& table = require(tables_.ephemeron, HS_TABLE_EPHEMERON);
  const Value key = get_object(key_reg);
  const Value value = get_object(value_reg);
  ThreadModel::Reference* ephemeron = entry_at(model_.ephemerons, number, kReferenceCount);
  if (ephemeron == nullptr) return;
  if (ephemeron->token != 0) table.destroy(access_->thread(), ephemeron->token);
  *ephemeron = {};
  if (key.object == 0 || value.object == 0) return;
  const hs_token token = creation_.create_ephemeron != nullptr
                             ? accept_creation(creation_.create_ephemeron(
                                   access_->thread(), &registers_[key_reg], &registers_[value_reg]))
                             : table.create(access_->thread(), key.ref, value.ref);
  *ephemeron = {token, key.object, value.object};
}

void CheckedMutator::get_ephemeron(uint32_t to, uint32_t number) {
  const hs_ephemeron_table& table = require(tables_.ephemeron, HS_TABLE_EPHEMERON);
  ThreadModel::Reference* ephemeron = entry_at(model_.ephemerons, number, kReferenceCount);
  if (ephemeron == nullptr || ephemeron->token == 0) return set(to, {});
  accept_reference_result(to, *ephemeron, table.get_value(access_->thread(), ephemeron->token),
                          ephemeron->value, "wrong-ephemeron", "An ephemeron");
}

void CheckedMutator::add_finalizer(uint32_t reg) {
  const hs_finalizer_table& table = require(tables_.finalizer, HS_TABLE_FINALIZER);
  const Value object = get(reg);
  // What the queue yields is known only by its id.
  if (!owns(object) || !shadow_[object.object].has_id()) return;
  const std::atomic_ref state(shadow_[object.object].finalizer);
  if (state.load(std::memory_order_relaxed) != FinalizerState::kNone) return;
  if (creation_.register_finalizer != nullptr) {
    accept_creation(creation_.register_finalizer(access_->thread(), &registers_[reg]));
  } else {
    table.register_object(access_->thread(), object.ref);
  }
  state.store(FinalizerState::kRegistered, std::memory_order_relaxed);
  const std::lock_guard lock(model_.resizing);
  model_.finalizable.push_back(object.object);
}

uint64_t CheckedMutator::run_finalizers(uint32_t revived_reg, uint64_t most) {
  require(tables_.finalizer, HS_TABLE_FINALIZER);
  const CheckpointResult result = hooks_.checkpoint({.most_finalized = most});
  if (revived_reg == kNullRegister) {
    access_->release(result.revived);
  } else {
    set(revived_reg, {result.revived, result.revived_object});
  }
  return result.finalized;
}

// Only a checkpoint could tell whether it is reachable. The next one takes it off its thread's list.
bool CheckedMutator::drop_finalized() {
  hs_object* const taken = require(tables_.finalizer, HS_TABLE_FINALIZER).take(access_->thread());
  if (taken == nullptr) return false;
  inspector_.run_finalizer(taken, /*is_reachability_known=*/false);
  access_->release(taken);
  return true;
}

}  // namespace heapstress

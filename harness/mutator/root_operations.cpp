// Roots beside the registers: those of each kind, the published object, and pins.

#include "harness/mutator/checked_mutator.hpp"

namespace heapstress {

ThreadModel::RootBank* CheckedMutator::root_bank(uint32_t kind, uint32_t index) {
  constexpr uint32_t kMaxRootsOfKind = 1 << 26;
  static_assert(ThreadModel::RootBank::kSize <= RootRanges::kMaxSlotsInRange);
  if (!allows(kind < HS_ROOT_KIND_COUNT && index < kMaxRootsOfKind,
              "a root has an HS_ROOT_ kind, and an index below 2^26")) {
    return nullptr;
  }
  auto& banks = model_.root_banks[kind];
  const uint32_t number = index / ThreadModel::RootBank::kSize;
  if (number >= banks.size() || !banks[number]) {
    const std::lock_guard lock(model_.resizing);
    banks.resize(std::max<size_t>(banks.size(), number + 1));
    banks[number] = std::make_unique<ThreadModel::RootBank>();
    heap_.roots().add({banks[number]->slots.data(), ThreadModel::RootBank::kSize, static_cast<uint16_t>(kind),
                       static_cast<uint16_t>(model_.thread)});
  }
  return banks[number].get();
}

// Takes over `found`.
void CheckedMutator::set_from_root(uint32_t to, const Root& root, hs_ref found) {
  if (!inspector_.is(found, root.object)) inspector_.reject_root(root, found);
  set(to, {found, root.object});
}

void CheckedMutator::set_root(uint32_t kind, uint32_t index, uint32_t reg) {
  const Value value = get(reg);
  ThreadModel::RootBank* bank = root_bank(kind, index);
  if (bank == nullptr) return;
  const uint32_t place = index % ThreadModel::RootBank::kSize;
  access_->release(std::exchange(bank->slots[place], access_->duplicate(value.ref)));
  bank->objects[place] = value.object;
}

void CheckedMutator::get_root(uint32_t to, uint32_t kind, uint32_t index) {
  const ThreadModel::RootBank* bank = root_bank(kind, index);
  if (bank == nullptr) return;
  const uint32_t place = index % ThreadModel::RootBank::kSize;
  set_from_root(to, {Root::Place::kOfKind, model_.thread, index, kind, bank->objects[place], nullptr},
                access_->duplicate(bank->slots[place]));
}

// Once only, so that no thread can be reading a handle that another releases.
void CheckedMutator::publish(uint32_t reg) {
  const Value value = get(reg);
  if (value.object == 0 || !allows(model_.published == 0, "a thread publishes only one object")) return;
  model_.published_slot = access_->duplicate(value.ref);
  __atomic_store_n(&model_.published, value.object, __ATOMIC_RELEASE);
}

void CheckedMutator::acquire(uint32_t to, uint32_t thread) {
  const ThreadModels models = hooks_.thread_models();
  if (!allows(thread < models.size(), "acquire takes the index of a thread")) return set(to, {});
  const ShadowIndex object = __atomic_load_n(&models[thread]->published, __ATOMIC_ACQUIRE);
  if (object == 0) return set(to, {});
  set_from_root(to, {Root::Place::kPublished, thread, 0, 0, object, nullptr},
                access_->duplicate(models[thread]->published_slot));
}

// The plugin is not shown where a pin's address is kept, so only the pin holds the object.
bool CheckedMutator::pin(uint32_t number, uint32_t reg) {
  const hs_pin_table& table = require(tables_.pin, HS_TABLE_PIN);
  ThreadModel::Pin* entry = entry_at(model_.pins, number, kReferenceCount);
  if (entry == nullptr) return false;
  if (entry->object != 0) {
    if (!inspector_.is(entry->address, entry->object)) {
      inspector_.reject_root({Root::Place::kPin, model_.thread, number, 0, entry->object, nullptr},
                             entry->address);
    }
    table.unpin(access_->thread(), entry->address);
    *entry = {};
  }
  const Value value = get_object(reg);
  if (value.object == 0 || table.pin(access_->thread(), value.ref) == 0) return false;
  *entry = {value.ref, value.object};
  return true;
}

void CheckedMutator::get_pinned(uint32_t to, uint32_t number) {
  const ThreadModel::Pin* entry = entry_at(model_.pins, number, kReferenceCount);
  if (entry == nullptr) return;
  set_from_root(to, {Root::Place::kPin, model_.thread, number, 0, entry->object, nullptr}, entry->address);
}

}  // namespace heapstress

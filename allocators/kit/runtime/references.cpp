#include "allocators/kit/runtime/references.hpp"

#include <utility>

namespace heapstress::kit {

template <class Entry>
hs_token References::Pool<Entry>::add(Entry entry) {
  if (free.empty()) return reinterpret_cast<hs_token>(&entries.emplace_back(entry));
  Entry* reused = free.back();
  free.pop_back();
  *reused = entry;
  return reinterpret_cast<hs_token>(reused);
}

template <class Entry>
void References::Pool<Entry>::remove(hs_token token) {
  free.push_back(reinterpret_cast<Entry*>(token));
  *free.back() = {};
}

hs_token References::create_weak(hs_ref target) {
  const std::lock_guard lock(mutex_);
  return weak_.add(target);
}

hs_ref References::get_weak(hs_thread* thread, hs_token weak) {
  return hand_out(thread, *reinterpret_cast<hs_ref*>(weak));
}

void References::destroy_weak(hs_token weak) {
  const std::lock_guard lock(mutex_);
  weak_.remove(weak);
}

hs_token References::create_ephemeron(hs_ref key, hs_ref value) {
  const std::lock_guard lock(mutex_);
  return ephemerons_.add({key, key != nullptr ? value : nullptr});
}

hs_ref References::get_ephemeron_value(hs_thread* thread, hs_token ephemeron) {
  return hand_out(thread, reinterpret_cast<Ephemeron*>(ephemeron)->value);
}

void References::destroy_ephemeron(hs_token ephemeron) {
  const std::lock_guard lock(mutex_);
  ephemerons_.remove(ephemeron);
}

void References::register_finalizer(hs_ref object) {
  const std::lock_guard lock(mutex_);
  finalizable_.push_back(object);
}

hs_ref References::take_finalizable(hs_thread* thread) {
  std::unique_lock lock(mutex_);
  if (finalizer_queue_.empty()) return nullptr;
  hs_ref object = finalizer_queue_.back();
  finalizer_queue_.pop_back();
  lock.unlock();
  return hand_out(thread, object);
}

bool References::pin(hs_thread* thread, hs_ref object) {
  if (!hooks_.on_pin(thread, object)) return false;
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = pins_.try_emplace(object, Pin{pinned_.size(), 0});
  if (is_new) pinned_.push_back(object);
  ++entry->second.depth;
  return true;
}

void References::unpin(hs_thread* thread, hs_ref object) {
  hooks_.on_unpin(thread, object);
  const std::lock_guard lock(mutex_);
  Pin& pin = pins_.at(object);
  if (--pin.depth > 0) return;
  pinned_[pin.index] = pinned_.back();
  pins_.at(pinned_.back()).index = pin.index;
  pinned_.pop_back();
  pins_.erase(object);
}

hs_ref References::hand_out(hs_thread* thread, hs_ref object) {
  if (object != nullptr) hooks_.on_weak_read(thread, object);
  return object;
}

void References::add_roots(RootSet& roots) {
  roots.add(RootKind::kFinalizerQueue, finalizer_queue_);
  roots.add(RootKind::kJniHandles, pinned_);
}

ReferenceCounts References::process(Tracer& tracer) {
  assert(world_is_stopped() && revived_.empty());
  trace_ephemerons(ephemerons_.entries, tracer);
  const uint64_t cleared = clear_dead(tracer);
  revive_finalizable(tracer);
  return {cleared, revived_.size()};
}

uint64_t References::clear_dead(Tracer& tracer) {
  const auto clears_weak = [&](hs_ref& target) {
    if (target == nullptr) return false;
    target = tracer.survivor(target);
    return target == nullptr;
  };
  const auto clears_ephemeron = [&](Ephemeron& ephemeron) {
    if (ephemeron.key == nullptr) return false;
    ephemeron.key = tracer.survivor(ephemeron.key);
    if (ephemeron.key == nullptr) ephemeron.value = nullptr;
    return ephemeron.key == nullptr;
  };
  return tracer.select(weak_.entries, clears_weak).size() +
         tracer.select(ephemerons_.entries, clears_ephemeron).size();
}

// All are judged before any is revived, so that one which another refers to is queued as well.
void References::revive_finalizable(Tracer& tracer) {
  const auto is_dead = [&](hs_ref& object) {
    hs_ref survivor = tracer.survivor(object);
    if (survivor != nullptr) object = survivor;
    return survivor == nullptr;
  };
  for (hs_ref* dead : tracer.select(finalizable_, is_dead)) revived_.push_back(std::exchange(*dead, nullptr));
  if (revived_.empty()) return;
  std::erase(finalizable_, nullptr);
  for (hs_ref& object : revived_) tracer.keep_alive(&object);
  tracer.drain();
}

void References::enqueue_revived() {
  assert(world_is_stopped());
  finalizer_queue_.insert(finalizer_queue_.end(), revived_.begin(), revived_.end());
  revived_.clear();
}

void References::for_each_weak_slot(const SlotVisitor& visit) {
  assert(world_is_stopped());
  const auto visit_if_set = [&](hs_ref& slot) {
    if (slot != nullptr) visit(&slot);
  };
  for (hs_ref& target : weak_.entries) visit_if_set(target);
  for (Ephemeron& ephemeron : ephemerons_.entries) {
    visit_if_set(ephemeron.key);
    visit_if_set(ephemeron.value);
  }
  for (hs_ref& object : finalizable_) visit(&object);
}

}  // namespace heapstress::kit

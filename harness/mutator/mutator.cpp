#include "harness/mutator/mutator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <future>
#include <stdexcept>

#include "harness/base/units.hpp"
#include "harness/mutator/checked_mutator.hpp"

namespace heapstress {
namespace {

// Has the plugin call `body`, and carries an exception around the C frames in between.
template <typename Caller>
void call_through_plugin(const std::function<void()>& body, Caller&& caller) {
  struct Call {
    const std::function<void()>& body;
    std::exception_ptr thrown;
  } call{body, nullptr};
  caller(
      [](void* data) {
        auto& pending = *static_cast<Call*>(data);
        try {
          pending.body();
        } catch (...) {
          pending.thrown = std::current_exception();
        }
      },
      &call);
  if (call.thrown) std::rethrow_exception(call.thrown);
}

}  // namespace

Mutator::Mutator(Heap& heap, ShadowHeap* shadow, uint32_t thread_index, MutatorHooks& hooks)
    : access_(heap.core(), heap.tables(), awaited_), heap_(heap), hooks_(hooks) {
  heap.roots().add({registers_.data(), static_cast<uint32_t>(registers_.size()), HS_ROOT_THREAD,
                    static_cast<uint16_t>(thread_index)});
  if (shadow != nullptr) {
    checked_ =
        std::make_unique<CheckedMutator>(heap, *shadow, access_, registers_.data(), thread_index, hooks);
  }
}

Mutator::~Mutator() = default;

const CheckedMutator& Mutator::require_checked() const {
  if (!checked_) throw std::logic_error("this operation needs a checked run");
  return *checked_;
}

uint64_t Mutator::execute(const Operation& operation) {
  if (!checked_) require_checked();
  return checked_->execute(operation);
}

uint64_t Mutator::steps() const {
  if (!checked_) return unchecked_calls_.read();
  return checked_->work().operations.read() + checked_->work().allocations.read();
}

void Mutator::allocate_then_write(Reg to, uint32_t slots, uint64_t value) {
  allocate(to, slots, 1);
  write(to, 0, value);
}

hs_ref Mutator::allocate_unchecked_by_call(hs_shape shape) {
  constexpr uint32_t kCallsBetweenReports = 1024;
  unchecked_calls_.add(1);
  if (unchecked_calls_.read() % kCallsBetweenReports == 0) hooks_.after_slow_path({OpCode::kAllocate});
  access().poll();
  hs_object* const object = access().allocate_by_call(shape);
  if (object == nullptr) {
    hooks_.fail(
        {"out-of-memory", fmt::format("An allocation of {} failed.", format_bytes(hs_shape_bytes(shape)))});
  }
  return object;
}

uint32_t Mutator::slot_count(Reg object) const {
  if (is_null(object)) return 0;
  return checked_ ? checked_->record_of(object)->edge_count() : hs_slot_count(registers_[object.index]);
}

uint32_t Mutator::payload_words(Reg object) const {
  if (is_null(object)) return 0;
  return checked_ ? std::max(hs_shape_payload_words(checked_->record_of(object)->shape), 1U) - 1
                  : hs_shape_payload_words(registers_[object.index]->shape);
}

bool Mutator::collect(Collection kind) {
  if (checked_) return run(OpCode::kCollect, static_cast<uint32_t>(kind)) != 0;
  unchecked_calls_.add(1);
  const Awaiting call = access().await("a collection");
  return heap_.core().collect(access().thread(), static_cast<uint32_t>(kind)) == HS_OK;
}

hs_stats Mutator::stats() {
  hs_stats stats{.size = sizeof(hs_stats)};
  heap_.core().read_stats(access().thread(), &stats);
  return stats;
}

void Mutator::blocking(const std::function<void()>& body) {
  leave_heap_for([&] { hooks_.run_parked(body); });
}

void Mutator::leave_heap_for(const std::function<void()>& body) {
  const Awaiting call = access().await("the end of a pause");
  call_through_plugin(
      [&] {
        const Awaiting outside = access().await(nullptr);
        body();
      },
      [&](auto function, void* data) { heap_.core().run_blocking(access().thread(), function, data); });
}

void Mutator::on_new_thread(const std::function<void()>& body) {
  if (is_guest_) return body();
  run(OpCode::kAttach);
  run_as_guest([&] {
    body();
    run(OpCode::kDetach);
  });
}

void Mutator::run_as_guest(const std::function<void()>& body) {
  std::packaged_task<void()> keeps_exception(body);
  is_guest_ = true;
  hooks_.run_on_new_thread([&] { keeps_exception(); });
  is_guest_ = false;
  keeps_exception.get_future().get();
}

std::unique_ptr<HeapAccess> Mutator::make_access() {
  return std::make_unique<HeapAccess>(heap_.core(), heap_.tables(), awaited_);
}

void Mutator::use(HeapAccess& access) {
  access_in_use_ = &access;
  checked_->use(access);
}

void Mutator::in_frame(const char* name, const std::function<void()>& body) {
  const hs_recording_table* recording = heap_.tables().recording;
  if (recording == nullptr) return body();
  call_through_plugin(body, [&](auto function, void* data) {
    recording->run_in_frame(access().thread(), name, function, data);
  });
}

bool Mutator::owns(Reg object) const {
  const ShadowObject* record = require_checked().record_of(object);
  return record != nullptr && record->owner == checked_->model().thread;
}

bool Mutator::is_contended(Reg object) const {
  const ShadowObject* record = require_checked().record_of(object);
  return record != nullptr && record->contended;
}

bool Mutator::is_shared(Reg object) const {
  const ShadowObject* record = require_checked().record_of(object);
  return record != nullptr && record->shared;
}

bool Mutator::is_string(Reg object) const {
  const ShadowObject* record = require_checked().record_of(object);
  return record != nullptr && record->is_string();
}

bool Mutator::share_value(Reg string, Reg other_string) {
  if (!is_string(string) || !is_string(other_string)) return false;
  hs_object* const value = access().load(registers_[string.index], 0);
  hs_object* const other_value = access().load(registers_[other_string.index], 0);
  const bool shared = access().same(value, other_value);
  access().release(value);
  access().release(other_value);
  return shared;
}

std::optional<uint64_t> Mutator::address(Reg object) const {
  if (is_null(object)) return std::nullopt;
  if (access().is_direct()) return reinterpret_cast<uintptr_t>(registers_[object.index]);
  const hs_placement_table* placement = heap_.tables().placement;
  if (placement == nullptr) return std::nullopt;
  return placement->address(access().thread(), registers_[object.index]);
}

uint32_t Mutator::space(Reg object) const {
  const hs_placement_table* placement = heap_.tables().placement;
  if (placement == nullptr || is_null(object) || (checked_ && checked_->record_of(object)->constant))
    return HS_SPACE_UNKNOWN;
  return placement->space(access().thread(), registers_[object.index]);
}

std::vector<uint32_t> Mutator::allocation_kinds() const {
  std::vector<uint32_t> kinds;
  for (const uint32_t kind : {HS_KIND_POINTERLESS, HS_KIND_CONSERVATIVE}) {
    if (heap_.tables().kinds != nullptr && (heap_.tables().kinds->kinds >> kind & 1) != 0)
      kinds.push_back(kind);
  }
  return kinds;
}

hs_metaspace_stats Mutator::metaspace_stats() {
  hs_metaspace_stats stats{.size = sizeof(hs_metaspace_stats)};
  if (const hs_metaspace_table* table = heap_.tables().metaspace)
    table->read_stats(access().thread(), &stats);
  return stats;
}

std::vector<hs_code_heap> Mutator::code_heaps() {
  const hs_code_cache_table* table = heap_.tables().code_cache;
  std::vector<hs_code_heap> heaps(HS_BLOB_ALL + 1);
  heaps.resize(table == nullptr ? 0 : table->list_heaps(access().thread(), heaps.data(), heaps.size()));
  return heaps;
}

std::vector<const char*> Mutator::cycle_phases() const {
  std::vector<const char*> phases;
  if (const hs_breakpoints_table* table = heap_.tables().breakpoints;
      table != nullptr && heap_.has("concurrent")) {
    while (table->phases[phases.size()] != nullptr) phases.push_back(table->phases[phases.size()]);
  }
  return phases;
}

}  // namespace heapstress

#include "harness/mutator/checked_mutator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace heapstress {

CheckedMutator::CheckedMutator(Heap& heap, ShadowHeap& shadow, HeapAccess& access, hs_ref* registers,
                               uint32_t thread_index, MutatorHooks& hooks)
    : heap_(heap),
      tables_(heap.tables()),
      creation_(tables_.creation != nullptr ? *tables_.creation : hs_creation_table{}),
      shadow_(shadow),
      access_(&access),
      registers_(registers),
      hooks_(hooks),
      attention_(hooks.attention()),
      large_object_bytes_(heap.info().large_object_bytes != 0 ? heap.info().large_object_bytes : UINT64_MAX),
      inspector_(access, shadow) {
  inspector_.set_bounds(heap.info().start, heap.info().end);
  model_.thread = thread_index;
  model_.register_slots = registers;
  heap.roots().add({&model_.published_slot, 1, HS_ROOT_THREAD, static_cast<uint16_t>(thread_index)});
}

void CheckedMutator::use(HeapAccess& access) {
  access_ = &access;
  inspector_.use(access);
}

const ShadowObject* CheckedMutator::record_of(Reg reg) const {
  const ShadowIndex object = model_.registers.at(reg.index);
  return object == 0 ? nullptr : &shadow_[object];
}

uint64_t CheckedMutator::execute(const Operation& operation) {
  if (attention_.load(std::memory_order_relaxed) != 0) hooks_.attend(operation);
  work_.operations.add(1);
  uint64_t result = 0;
  try {
    access_->poll();
    const Awaiting call = access_->await("an operation");
    result = dispatch(operation);
  } catch (const HeapFault& fault) {
    hooks_.fail(fault);
  }
  if (took_slow_path_) {
    took_slow_path_ = false;
    hooks_.after_slow_path(operation);
  }
  return result;
}

inline uint64_t CheckedMutator::dispatch(const Operation& operation) {
  using enum OpCode;
  const auto& [a, b, c, d, e] = operation.arguments;
  // clang-format off
  switch (operation.code) {
    case kAllocate:
    case kTryAllocate:
    case kAllocateShared:
    case kAllocateBare:
    case kAllocateContended: return allocate(a, b, c, operation.code) ? 1 : 0;
    case kAllocateOfKind:    allocate_of_kind(a, b, c, d); break;
    case kMakeImmediate:     make_immediate(a, b); break;
    case kMakeOutside:       make_outside(a, b); break;
    case kAllocateString:    allocate_string(a, b); break;
    case kChurn:             churn(a, b); break;
    case kTryClone:
    case kClone:             clone(a, b, operation.code); break;
    case kMove:              { const Value from = get(b); set(a, {access_->duplicate(from.ref), from.object}); } break;
    case kDrop:              set(a, {}); break;
    case kLoad:              load(a, b, c); break;
    case kStore:             store(a, b, c); break;
    case kExchange:          exchange(a, b, nullptr, c); break;
    case kCompareExchange:   { const Value expected = get(c); return exchange(a, b, &expected, d) ? 1 : 0; }
    case kCopySlots:         copy_slots(a, b, c, d, e); break;
    case kRead:              return read(a, b);
    case kWrite:             write(a, b, uint64_t{d} << 32 | c); break;
    case kHash:              return identity_hash(a);
    case kSetRoot:           set_root(a, b, c); break;
    case kGetRoot:           get_root(a, b, c); break;
    case kPublish:           publish(a); break;
    case kAcquire:           acquire(a, b); break;
    case kSetWeak:           set_weak(a, b); break;
    case kGetWeak:           get_weak(a, b); break;
    case kSetEphemeron:      set_ephemeron(a, b, c); break;
    case kGetEphemeron:      get_ephemeron(a, b); break;
    case kPin:               return pin(a, b) ? 1 : 0;
    case kGetPinned:         get_pinned(a, b); break;
    case kAddFinalizer:      add_finalizer(a); break;
    case kRunFinalizers:     return run_finalizers(a, UINT64_MAX);
    case kRunSomeFinalizers: return run_finalizers(a, b);
    case kDropFinalized:     return drop_finalized() ? 1 : 0;
    case kDefineClass:       return define_class(a, b) ? 1 : 0;
    case kAllocateBlob:      return allocate_blob(a, b, c);
    case kFreeBlob:          free_blob(a); break;
    case kSetBlobRoot:       set_blob_root(a, b, c); break;
    case kGetBlobRoot:       get_blob_root(a, b, c); break;
    case kCheck:             hooks_.checkpoint({}); break;
    case kAttach:            // whoever issues these two changes the thread
    case kDetach:
    case kCollected:         break;
    default:                 return control(operation);
  }
  // clang-format on
  return 0;
}

// The operations that steer the collector.
uint64_t CheckedMutator::control(const Operation& operation) {
  const Awaiting call = access_->await("a collection");
  hs_thread* const thread = access_->thread();
  const uint32_t argument = operation.arguments[0];
  const auto force = [&](const char* what) {
    return tables_.force != nullptr && tables_.force->set(thread, what, argument) == HS_OK;
  };
  const auto may_hold_cycles = [&] {
    require(tables_.breakpoints, HS_TABLE_BREAKPOINTS);
    return allows(model_.thread == 0, "only thread 0 holds concurrent cycles");
  };
  took_slow_path_ = true;

  switch (operation.code) {
    case OpCode::kCollect:
      return collect(argument) ? 1 : 0;
    case OpCode::kRunTo: {
      if (!may_hold_cycles()) return 0;
      uint32_t phases = 0;
      while (tables_.breakpoints->phases[phases] != nullptr) ++phases;
      if (!allows(argument < phases, "run_to takes the number of one of cycle_phases()")) return 0;
      return tables_.breakpoints->run_to(thread, argument) == HS_OK ? 1 : 0;
    }
    case OpCode::kFinishCycle:
      if (may_hold_cycles()) tables_.breakpoints->finish_cycle(thread);
      return 0;
    case OpCode::kFailCopies:
      return force(HS_FORCE_COPY_FAILURE) ? 1 : 0;
    case OpCode::kLimitMarkStack:
      return force(HS_FORCE_MARK_STACK) ? 1 : 0;
    case OpCode::kStep:
      if (tables_.stepping != nullptr) tables_.stepping->step(thread);
      return 0;
    case OpCode::kCheckCleared:
      return check_cleared(argument);
    default:
      hooks_.checkpoint({.reclaim = Reclaim::kEverything});
      return 0;
  }
}

bool CheckedMutator::collect(uint32_t kind) {
  const auto finished_collections = [&] {
    hs_stats stats{.size = sizeof(hs_stats)};
    heap_.core().read_stats(access_->thread(), &stats);
    return stats.young + stats.mixed + stats.full + stats.marking_cycles;
  };
  const uint32_t promise = kind == HS_COLLECT_YOUNG ? HS_GENERATIONAL : HS_CONCURRENT;
  const bool is_promised = kind == HS_COLLECT_FULL || (heap_.info().capabilities & promise) != 0;
  const uint64_t before = finished_collections();
  const bool accepted = heap_.core().collect(access_->thread(), kind) == HS_OK;
  const bool did_nothing = accepted && kind != HS_COLLECT_CYCLE && finished_collections() == before;
  if ((is_promised && !accepted) || did_nothing) {
    throw HeapFault{"broken-promise",
                    fmt::format("The request '{}' was {}.", describe({OpCode::kCollect, {kind}}),
                                accepted ? "accepted, but no collection was counted"
                                         : "refused, though the plugin's capabilities promise it")};
  }
  if (kind == HS_COLLECT_FULL) allocations_at_full_collection_ = work_.allocations.read();
  return accepted;
}

// A marking cycle may take young objects as roots. So cycles promise nothing, unless a full collection has
// followed the last allocation.
uint64_t CheckedMutator::check_cleared(uint32_t kind) {
  if (kind == HS_COLLECT_FULL) {
    hooks_.checkpoint({.reclaim = Reclaim::kByFullCollections});
  } else if (kind == HS_COLLECT_CYCLE && tables_.breakpoints != nullptr && heap_.has("concurrent") &&
             hooks_.thread_models().size() == 1 &&
             allocations_at_full_collection_ == work_.allocations.read()) {
    hooks_.checkpoint({.reclaim = Reclaim::kByCycles});
  }
  return std::ranges::count_if(model_.weak_references, &ThreadModel::Reference::seen_cleared);
}

void CheckedMutator::note_misuse(const char* rule) const {
  if (!hooks_.tolerates_misuse())
    throw std::logic_error(fmt::format("the workload broke a rule of Mutator: {}", rule));
}

void CheckedMutator::reject_register(uint32_t reg) const {
  if (reg > kNullRegister) throw std::logic_error(fmt::format("there is no register r{}", reg));
  inspector_.reject_root({Root::Place::kRegister, model_.thread, reg, 0, model_.registers[reg], nullptr},
                         registers_[reg]);
}

void CheckedMutator::skip_for_lack_of(const char* capability) const {
  hooks_.skip(fmt::format("{} lacks the capability '{}'", heap_.core().name, capability));
}

}  // namespace heapstress

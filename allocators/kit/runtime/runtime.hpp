// All that a managed runtime keeps beside its heap. A collection uses it in this order:
//
//   young or mixed pause   gather_roots(kAll), trace, references.process, references.enqueue_revived,
//                          dedup.fix_queue, dedup.fix_table
//   concurrent cycle       gather_roots and mark from all but RootKind::kLoaderOwners;
//                          finish_marking in remark
//   full collection        gather_roots(kStrong), mark, finish_marking; then to move objects,
//                          gather_roots(kAll) and for_each_weak_slot, which together give every slot once
#pragma once

#include <span>

#include "allocators/kit/runtime/code_cache.hpp"
#include "allocators/kit/runtime/collector.hpp"
#include "allocators/kit/runtime/metaspace.hpp"
#include "allocators/kit/runtime/options.hpp"
#include "allocators/kit/runtime/references.hpp"
#include "allocators/kit/runtime/roots.hpp"
#include "allocators/kit/runtime/string_dedup.hpp"

namespace heapstress::kit {

enum class RootScope { kStrong, kAll /* with RootKind::kLoaderOwners */ };

class Runtime {
 public:
  // The flags of the metaspace, the code cache and deduplication.
  static std::span<const hs_option> options();
  // Calls no hook, so `hooks` may be an object that is still being constructed.
  Runtime(const hs_host& host, const Options& options, RuntimeHooks& hooks);

  // With the world stopped. The pieces are valid until the next call on `references` or `metaspace`.
  RootSet& gather_roots(RootScope scope);
  // Ends a trace of the whole heap: processes references, unloads, and fixes up deduplication.
  ReferenceCounts finish_marking(Tracer& tracer);
  // Every reference that gather_roots(RootScope::kAll) leaves out.
  void for_each_weak_slot(const SlotVisitor& visit);

  References references;
  Metaspace metaspace;
  CodeCache code_cache;
  StringDedup dedup;

 private:
  const hs_host& host_;
  RootSet roots_;
};

}  // namespace heapstress::kit

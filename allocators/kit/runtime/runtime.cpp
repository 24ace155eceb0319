#include "allocators/kit/runtime/runtime.hpp"

namespace heapstress::kit {

std::span<const hs_option> Runtime::options() {
  static const std::vector<hs_option> list =
      join_options({MetaspaceThreshold::options(), CodeCache::options(), StringDedup::options()});
  return std::span(list).first(list.size() - 1);
}

Runtime::Runtime(const hs_host& host, const Options& options, RuntimeHooks& hooks)
    : references(hooks),
      metaspace(host, options, hooks),
      code_cache(host, options),
      dedup(options),
      host_(host) {}

RootSet& Runtime::gather_roots(RootScope scope) {
  roots_.reset(host_);
  references.add_roots(roots_);
  code_cache.add_roots(roots_);
  if (scope == RootScope::kAll) metaspace.add_roots(roots_);
  return roots_;
}

ReferenceCounts Runtime::finish_marking(Tracer& tracer) {
  const ReferenceCounts counts = references.process(tracer);
  references.enqueue_revived();
  metaspace.unload(tracer);
  dedup.fix_queue(tracer);
  dedup.fix_table(tracer);
  return counts;
}

void Runtime::for_each_weak_slot(const SlotVisitor& visit) {
  references.for_each_weak_slot(visit);
  dedup.for_each_slot(visit);
}

}  // namespace heapstress::kit

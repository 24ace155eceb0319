#include "allocators/kit/tracing/parallel_marker.hpp"

namespace heapstress::kit {

void ParallelMarker::trace(const std::function<void(unsigned)>& mark_roots) {
  gang_.run([&](unsigned worker) {
    queues_.enter();
    mark_roots(worker);
    do {
      drain(worker);
    } while (!queues_.offer_termination());
  });
}

void ParallelMarker::drain(unsigned worker) {
  WorkQueue& queue = queues_.of(worker);
  const auto defer = [&](Task run) { queue.push(run); };
  for (Task task; queues_.next(worker, task);) {
    for (hs_ref target : task.is_run() ? task.run() : split_into_runs(slots_of(task.object()), defer)) {
      if (target == nullptr || !bitmap_.mark(target)) continue;
      __builtin_prefetch(target);
      queue.push(Task(target));
    }
  }
}

}  // namespace heapstress::kit

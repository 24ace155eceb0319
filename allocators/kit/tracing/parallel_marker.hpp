#pragma once

#include <functional>

#include "allocators/kit/tracing/gang.hpp"
#include "allocators/kit/tracing/mark_bitmap.hpp"
#include "allocators/kit/tracing/work_queues.hpp"

namespace heapstress::kit {

/// Marks all that is reachable, on a gang, while the world is stopped.
class ParallelMarker {
 public:
  ParallelMarker(Gang& gang, MarkBitmap& bitmap) : gang_(gang), bitmap_(bitmap), queues_(gang.size()) {}

  /// Marks an object, or ignores null. What it refers to is marked by the end of the next trace.
  /// Outside a trace, the caller is worker 0.
  void mark(hs_ref object, unsigned worker = 0) {
    if (object != nullptr && bitmap_.mark(object)) queues_.of(worker).push(Task(object));
  }

  /// Every worker calls `mark_roots`, and then they follow references until none is left.
  void trace(const std::function<void(unsigned worker)>& mark_roots) {
    gang_.run([&](unsigned worker) {
      queues_.enter();
      mark_roots(worker);
      do {
        drain(worker);
      } while (!queues_.offer_termination());
    });
  }
  /// The same for what the caller has marked.
  void trace() {
    trace([](unsigned) {});
  }

 private:
  void drain(unsigned worker) {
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

  Gang& gang_;
  MarkBitmap& bitmap_;
  WorkQueues queues_;
};

}  // namespace heapstress::kit

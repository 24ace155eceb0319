#include "harness/base/parallel.hpp"

#ifdef __SANITIZE_THREAD__
#include <atomic>
#include <future>
#else
#include <tbb/parallel_for.h>
#endif

namespace heapstress {

void parallel_for(size_t count, const std::function<void(size_t)>& body) {
#ifdef __SANITIZE_THREAD__
  // ThreadSanitizer cannot see the synchronisation inside the packaged TBB.
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) body(index);
  };
  auto helper = std::async(std::launch::async, work);
  work();
  helper.get();
#else
  tbb::parallel_for(size_t{0}, count, body);
#endif
}

}  // namespace heapstress

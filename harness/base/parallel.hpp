#pragma once

#include <cstddef>
#include <functional>

namespace heapstress {

// Calls body(0) to body(count - 1), perhaps at the same time. The calls must not wait for each other.
void parallel_for(size_t count, const std::function<void(size_t)>& body);

}  // namespace heapstress

#pragma once

#include <deque>

#include "allocators/kit/runtime/references.hpp"

namespace heapstress::kit {

// Keeps alive the value of every ephemeron whose key is alive, until that brings no more keys to life.
void trace_ephemerons(std::deque<Ephemeron>& ephemerons, Tracer& tracer);

}  // namespace heapstress::kit

#pragma once

// All that a library for --load needs. Each constant of the type Registration adds a stressor, and each of
// the type CheckerRegistration a checker. docs/extending.md has an example of both.

#include "harness/mutator/mutator.hpp"
#include "harness/run/checkpoint.hpp"
#include "harness/run/controller.hpp"
#include "harness/run/proof.hpp"
#include "harness/worker/registry.hpp"
#include "heapstress/release.hpp"

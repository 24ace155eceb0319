#pragma once

#include "harness/base/text.hpp"

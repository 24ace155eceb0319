#pragma once

#include "allocators/kit/report/log/unified_lines.hpp"
#include "allocators/kit/report/records.hpp"

namespace heapstress::kit {

// The gc,phases rows of an evacuation pause.
void add_unified_pause_tree(UnifiedLines& lines, const G1Pause& pause, const LogOutput& output);

}  // namespace heapstress::kit

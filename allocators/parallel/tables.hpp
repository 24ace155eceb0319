#pragma once

namespace heapstress::parallel {

// hs_plugin.find_table.
const void* find_table(const char* name);

}  // namespace heapstress::parallel

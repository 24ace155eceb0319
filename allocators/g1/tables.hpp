#pragma once

namespace heapstress::g1 {

/// hs_plugin.find_table.
const void* find_table(const char* name);

}  // namespace heapstress::g1

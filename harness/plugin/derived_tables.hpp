#pragma once

#include "harness/plugin/plugin_library.hpp"

namespace heapstress {

// Fills in those of the tables bulk, atomic and identity-hash that `tables` lacks and that follow from its
// barrier table. They serve one plugin at a time.
void derive_tables(const hs_plugin& plugin, uint32_t promises, PluginTables& tables);

}  // namespace heapstress

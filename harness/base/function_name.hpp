#pragma once

#include <string>

namespace heapstress {

// A symbol as a stack shows it: demangled and qualified, without return type, parameters or clone suffix.
std::string function_name(const char* symbol);

}  // namespace heapstress

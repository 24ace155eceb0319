#pragma once

#include <string>

#include "allocators/hotspot/java.hpp"

namespace heapstress::hotspot {

constexpr const char* kNativeMethodSignature = "(J)V";

// Defines a class whose only member is `static native void METHOD(long)`. A null loader is the boot loader.
Local define_class(jobject loader, const std::string& class_name, const std::string& method_name);

// Replaces the characters that the name of a method cannot have.
std::string legal_method_name(std::string name);

}  // namespace heapstress::hotspot

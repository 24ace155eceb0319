#pragma once

#include "allocators/hotspot/java.hpp"

namespace heapstress::hotspot {

constexpr const char* kWhiteBoxClass = "jdk/test/whitebox/WhiteBox";

inline StaticMethod<void> register_whitebox(kWhiteBoxClass, "registerNatives", "()V");
inline StaticField whitebox_instance(kWhiteBoxClass, "INSTANCE", "Ljdk/test/whitebox/WhiteBox;");

// One of HotSpot's test hooks, as declared in WhiteBox.java.
template <typename Result>
class WhiteBoxHook {
 public:
  WhiteBoxHook(const char* name, const char* signature) : method_(kWhiteBoxClass, name, signature) {}

  Result operator()(const auto&... arguments) const {
    const Local instance(env().GetStaticObjectField(whitebox_instance.type(), whitebox_instance.id()));
    return method_(instance, arguments...);
  }

 private:
  Method<Result> method_;
};

}  // namespace heapstress::hotspot

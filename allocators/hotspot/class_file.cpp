// The format is that of The Java Virtual Machine Specification, chapter 4.
#include "allocators/hotspot/class_file.hpp"

#include <algorithm>
#include <initializer_list>

namespace heapstress::hotspot {
namespace {

constexpr uint16_t kJava17Format = 61;
constexpr char kTextTag = 1, kClassTag = 7;
constexpr uint16_t kFinalClass = 0x0030, kStaticNative = 0x0108;

// Places in the constant pool.
enum : uint16_t { kClassName = 1, kSuperName, kMethodName, kSignature, kThisClass, kSuperClass, kPoolEnd };

void put(std::string& file, std::initializer_list<size_t> numbers) {
  for (const size_t number : numbers) file += {static_cast<char>(number >> 8), static_cast<char>(number)};
}

std::string class_file(const std::string& class_name, const std::string& method_name) {
  std::string file;
  put(file, {0xCAFE, 0xBABE, 0, kJava17Format, kPoolEnd});
  for (const std::string_view text :
       {class_name.c_str(), "java/lang/Object", method_name.c_str(), kNativeMethodSignature}) {
    put(file += kTextTag, {text.size()});
    file += text;
  }
  for (const uint16_t name : {kClassName, kSuperName}) put(file += kClassTag, {name});
  put(file, {kFinalClass, kThisClass, kSuperClass, /*interfaces=*/0, /*fields=*/0, /*methods=*/1});
  put(file, {kStaticNative, kMethodName, kSignature, /*attributes=*/0});
  put(file, {/*attributes=*/0});
  return file;
}

}  // namespace

Local define_class(jobject loader, const std::string& class_name, const std::string& method_name) {
  const std::string file = class_file(class_name, method_name);
  return checked(env().DefineClass(class_name.c_str(), loader, reinterpret_cast<const jbyte*>(file.data()),
                                   static_cast<jsize>(file.size())));
}

std::string legal_method_name(std::string name) {
  constexpr size_t kLongestName = 1000;
  const auto is_illegal = [](unsigned char letter) {
    return letter >= 0x80 || std::string_view(".;[/<>").find(letter) != std::string_view::npos;
  };
  std::ranges::replace_if(name, is_illegal, '_');
  return name.empty() ? "_" : name.substr(0, kLongestName);
}

}  // namespace heapstress::hotspot

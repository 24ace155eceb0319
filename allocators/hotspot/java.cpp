#include "allocators/hotspot/java.hpp"

#include <future>
#include <vector>

namespace heapstress::hotspot {
namespace {

thread_local JNIEnv* attached_env = nullptr;

std::vector<JavaClass*>& declared_members() {
  static std::vector<JavaClass*> members;
  return members;
}

JavaClass out_of_memory_error("java/lang/OutOfMemoryError");

std::string describe(jobject thrown) {
  const Local type(env().GetObjectClass(thrown));
  auto* const to_string =
      env().GetMethodID(static_cast<jclass>(jobject(type)), "toString", "()Ljava/lang/String;");
  const Local text(env().CallObjectMethod(thrown, to_string));
  env().ExceptionClear();
  return text == nullptr ? "an exception that cannot be printed" : text_of(text);
}

}  // namespace

JNIEnv& env() { return *attached_env; }

void run_attached(JavaVM& vm, const char* name, const std::function<void()>& body) {
  JavaVMAttachArgs arguments{JNI_VERSION_10, const_cast<char*>(name), nullptr};
  if (vm.AttachCurrentThread(reinterpret_cast<void**>(&attached_env), &arguments) != JNI_OK) {
    throw JavaError(std::string("the JVM cannot attach the thread ") + name);
  }
  const auto detach = [](JavaVM* attached_to) { attached_to->DetachCurrentThread(); };
  const std::unique_ptr<JavaVM, decltype(detach)> attachment(&vm);
  body();
}

void run_aside(JavaVM& vm, const std::function<void()>& body) {
  std::async(std::launch::async, [&] { run_attached(vm, "heapstress", body); }).get();
}

void link_java_members() {
  out_of_memory_error.link();
  for (JavaClass* member : declared_members()) member->link();
}

void throw_if_java_threw() {
  if (!env().ExceptionCheck()) [[likely]] {
    return;
  }
  const Local thrown(env().ExceptionOccurred());
  env().ExceptionClear();
  if (out_of_memory_error.has_instance(thrown)) throw OutOfMemory();
  throw JavaError(describe(thrown));
}

std::string text_of(jobject string) {
  auto* const text = static_cast<jstring>(string);
  std::string bytes(env().GetStringUTFLength(text), '\0');
  env().GetStringUTFRegion(text, 0, env().GetStringLength(text), bytes.data());
  return bytes;
}

JavaClass::JavaClass(const char* name) : name_(name) { declared_members().push_back(this); }

void JavaClass::link() {
  if (type_ == nullptr) type_ = static_cast<jclass>(env().NewGlobalRef(checked(env().FindClass(name_))));
}

}  // namespace heapstress::hotspot

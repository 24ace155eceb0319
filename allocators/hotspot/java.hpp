// Calls into Java. Each class, method and field that the plugin uses is declared once, at namespace scope,
// and all are looked up when the JVM has started: later the heap may be too full to load a class.
//
// An OutOfMemoryError becomes the C++ exception OutOfMemory, and any other Java exception becomes JavaError.
#pragma once

#include <heapstress/object.h>
#include <jni.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

namespace heapstress::hotspot {

struct JavaError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct OutOfMemory : JavaError {
  OutOfMemory() : JavaError("java.lang.OutOfMemoryError") {}
};

// The calling thread's, while it is attached.
JNIEnv& env();

// Runs `body` on the calling thread, as a Java thread of this name.
void run_attached(JavaVM& vm, const char* name, const std::function<void()>& body);
// Runs `body` on a new Java thread, so that what it allocates is not taken for a mutator's doing.
void run_aside(JavaVM& vm, const std::function<void()>& body);

void link_java_members();
void throw_if_java_threw();

// A handle is a JNI global reference.
inline jobject object_of(hs_ref handle) { return reinterpret_cast<jobject>(handle); }
inline hs_ref new_handle(jobject object) {
  return object == nullptr ? nullptr : reinterpret_cast<hs_ref>(env().NewGlobalRef(object));
}

// A local reference is a root, and a mutator never returns to Java to have its own deleted.
class Local {
 public:
  explicit Local(jobject object) : object_(object) {}
  Local(Local&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  ~Local() {
    if (object_ != nullptr) env().DeleteLocalRef(object_);
  }

  operator jobject() const { return object_; }

 private:
  jobject object_;
};

// For the result of a JNI function that may have thrown.
inline Local checked(jobject result) {
  Local local(result);
  throw_if_java_threw();
  return local;
}

inline Local java_string(const char* ascii) { return checked(env().NewStringUTF(ascii)); }
std::string text_of(jobject string);

inline Local element_of(jobject array, jsize index) {
  return checked(env().GetObjectArrayElement(static_cast<jobjectArray>(array), index));
}

class JavaClass {
 public:
  explicit JavaClass(const char* name);
  JavaClass(const JavaClass&) = delete;
  virtual ~JavaClass() = default;

  virtual void link();
  jclass type() const { return type_; }
  bool has_instance(jobject object) const { return object != nullptr && env().IsInstanceOf(object, type_); }

 private:
  const char* name_;
  jclass type_ = nullptr;
};

// A member that is found by one of JNI's Get...ID functions, whatever its access.
template <typename Id, Id (JNIEnv::*kFind)(jclass, const char*, const char*)>
class JavaMember : public JavaClass {
 public:
  JavaMember(const char* class_name, const char* name, const char* signature)
      : JavaClass(class_name), name_(name), signature_(signature) {}

  void link() override {
    JavaClass::link();
    id_ = (env().*kFind)(type(), name_, signature_);
    throw_if_java_threw();
  }

  Id id() const { return id_; }

 private:
  const char* name_;
  const char* signature_;
  Id id_ = nullptr;
};

using Field = JavaMember<jfieldID, &JNIEnv::GetFieldID>;
using StaticField = JavaMember<jfieldID, &JNIEnv::GetStaticFieldID>;

inline jobject as_argument(hs_ref handle) { return object_of(handle); }
inline jobject as_argument(jobject object) { return object; }
inline auto as_argument(std::integral auto number) { return number; }

// `Result` is void, bool, jint, jlong or Local.
template <typename Result>
class StaticMethod : public JavaMember<jmethodID, &JNIEnv::GetStaticMethodID> {
 public:
  using JavaMember::JavaMember;

  Result operator()(const auto&... arguments) const {
    if constexpr (std::is_void_v<Result>) {
      env().CallStaticVoidMethod(type(), id(), as_argument(arguments)...);
      throw_if_java_threw();
    } else {
      Result result((env().*caller())(type(), id(), as_argument(arguments)...));
      throw_if_java_threw();
      return result;
    }
  }

 private:
  static constexpr auto caller() {
    if constexpr (std::is_same_v<Result, bool>) return &JNIEnv::CallStaticBooleanMethod;
    if constexpr (std::is_same_v<Result, jint>) return &JNIEnv::CallStaticIntMethod;
    if constexpr (std::is_same_v<Result, jlong>) return &JNIEnv::CallStaticLongMethod;
    if constexpr (std::is_same_v<Result, Local>) return &JNIEnv::CallStaticObjectMethod;
  }
};

template <typename Result>
class Method : public JavaMember<jmethodID, &JNIEnv::GetMethodID> {
 public:
  using JavaMember::JavaMember;

  Result operator()(jobject receiver, const auto&... arguments) const {
    if constexpr (std::is_void_v<Result>) {
      env().CallVoidMethod(receiver, id(), as_argument(arguments)...);
      throw_if_java_threw();
    } else {
      Result result((env().*caller())(receiver, id(), as_argument(arguments)...));
      throw_if_java_threw();
      return result;
    }
  }

 private:
  static constexpr auto caller() {
    if constexpr (std::is_same_v<Result, bool>) return &JNIEnv::CallBooleanMethod;
    if constexpr (std::is_same_v<Result, jint>) return &JNIEnv::CallIntMethod;
    if constexpr (std::is_same_v<Result, jlong>) return &JNIEnv::CallLongMethod;
    if constexpr (std::is_same_v<Result, Local>) return &JNIEnv::CallObjectMethod;
  }
};

class Constructor : public JavaMember<jmethodID, &JNIEnv::GetMethodID> {
 public:
  Constructor(const char* class_name, const char* signature) : JavaMember(class_name, "<init>", signature) {}

  Local operator()(const auto&... arguments) const {
    return checked(env().NewObject(type(), id(), as_argument(arguments)...));
  }
};

}  // namespace heapstress::hotspot

// Events come from the JVM's Flight Recorder. Its stacks hold only Java frames, so a named scope of the
// workload runs inside a native method of that name, in a class made for it.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>

#include "allocators/hotspot/class_file.hpp"
#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/reserve.hpp"

namespace heapstress::hotspot {
namespace {

StaticMethod<void> recorder_start("heapstress/Recorder", "start", "(Ljava/lang/String;)V");
StaticMethod<bool> recorder_enable("heapstress/Recorder", "enable", "(Ljava/lang/String;)Z");
StaticMethod<void> recorder_dump("heapstress/Recorder", "dump", "([B)V");
StaticMethod<void> recorder_close("heapstress/Recorder", "close", "()V");

constexpr const char* kRecordedTypes[] = {"jdk.AllocationRequiringGC",
                                          "jdk.CodeCacheFull",
                                          "jdk.DataLoss",
                                          "jdk.EvacuationFailed",
                                          "jdk.EvacuationInformation",
                                          "jdk.G1GarbageCollection",
                                          "jdk.G1HeapRegionTypeChange",
                                          "jdk.G1HeapSummary",
                                          "jdk.G1MMU",
                                          "jdk.GCConfiguration",
                                          "jdk.GCHeapConfiguration",
                                          "jdk.GCHeapSummary",
                                          "jdk.GCPhaseConcurrent",
                                          "jdk.GCPhaseParallel",
                                          "jdk.GCPhasePause",
                                          "jdk.GCPhasePauseLevel1",
                                          "jdk.GCReferenceStatistics",
                                          "jdk.GarbageCollection",
                                          "jdk.MetaspaceAllocationFailure",
                                          "jdk.MetaspaceGCThreshold",
                                          "jdk.MetaspaceOOM",
                                          "jdk.MetaspaceSummary",
                                          "jdk.ObjectAllocationOutsideTLAB",
                                          "jdk.OldGarbageCollection",
                                          "jdk.PSHeapSummary",
                                          "jdk.PromotionFailed",
                                          "jdk.TenuringDistribution",
                                          "jdk.YoungGarbageCollection"};

hs_status status_of(const std::function<void()>& work) {
  try {
    work();
    return HS_OK;
  } catch (const JavaError& error) {
    std::fprintf(stderr, "Flight Recorder: %s\n", error.what());
    return HS_FAILED;
  }
}

hs_status start_recording(hs_thread* /*thread*/) noexcept {
  std::string types;
  for (const char* type : kRecordedTypes) {
    if (jvm.host->wants_event(type) != 0) types.append(type).append(" ");
  }
  return status_of([&] {
    run_aside(*jvm.vm, [&] {
      recorder_start(java_string(types.c_str()));
      reserve::set_aside_metaspace();
    });
    count_collections_from_now();
  });
}

int enable_event(hs_thread* /*thread*/, const char* type) noexcept {
  if (std::ranges::count(kRecordedTypes, std::string_view(type)) > 0) return 1;
  bool is_known = false;
  reserve::lend_to([&] {
    run_aside(*jvm.vm, [&] {
      is_known = recorder_enable(java_string(type));
      reserve::take_back_early();
    });
  });
  return is_known ? 1 : 0;
}

void write_dump(const char* path) {
  const auto length = static_cast<jsize>(std::strlen(path));
  const Local bytes = checked(env().NewByteArray(length));
  env().SetByteArrayRegion(static_cast<jbyteArray>(jobject(bytes)), 0, length,
                           reinterpret_cast<const jbyte*>(path));
  recorder_dump(bytes);
}

// A dump that ran out of memory halfway could not be tried again, so it always gets the reserve.
hs_status dump_recording(hs_thread* /*thread*/, const char* path) noexcept {
  release_loaders_of_dead_owners();  // it may need their metaspace
  return status_of([&] {
    reserve::lend_to([&] {
      run_aside(*jvm.vm, [&] {
        write_dump(path);
        reserve::take_back_early();
      });
    });
  });
}

struct FrameMethod {
  jclass type = nullptr;
  jmethodID id = nullptr;
};

struct FrameCall {
  void (*body)(void* data);
  void* data;
};

void JNICALL enter_frame(JNIEnv* /*env*/, jclass /*type*/, jlong call_address) {
  const auto* call = reinterpret_cast<const FrameCall*>(call_address);
  call->body(call->data);
}

FrameMethod define_frame(std::string name) {
  static uint32_t classes = 0;
  FrameMethod method;
  method.type = static_cast<jclass>(
      env().NewGlobalRef(define_class(nullptr, "heapstress/Scope" + std::to_string(++classes), name)));
  std::string signature = kNativeMethodSignature;
  const JNINativeMethod binding{name.data(), signature.data(), reinterpret_cast<void*>(enter_frame)};
  env().RegisterNatives(method.type, &binding, 1);
  throw_if_java_threw();
  method.id = env().GetStaticMethodID(method.type, name.c_str(), kNativeMethodSignature);
  throw_if_java_threw();
  return method;
}

FrameMethod frame_called(const char* name) {
  static std::mutex mutex;
  static std::map<std::string, FrameMethod> frames;
  const std::lock_guard lock(mutex);
  FrameMethod& method = frames[name];
  if (method.id == nullptr) reserve::ensure([&] { method = define_frame(legal_method_name(name)); });
  return method;
}

void run_in_frame(hs_thread* /*thread*/, const char* name, void (*body)(void* data), void* data) noexcept {
  const FrameMethod method = frame_called(name);
  const FrameCall call{body, data};
  env().CallStaticVoidMethod(method.type, method.id, reinterpret_cast<jlong>(&call));
  throw_if_java_threw();
}

}  // namespace

void close_recording() {
  status_of([] { run_aside(*jvm.vm, [] { reserve::lend_to([] { recorder_close(); }); }); });
}

const hs_event_types_table kEventTypesTable = {.size = sizeof(hs_event_types_table), .enable = enable_event};

const hs_recording_table kRecordingTable = {.size = sizeof(hs_recording_table),
                                            .start = start_recording,
                                            .dump = dump_recording,
                                            .run_in_frame = run_in_frame};

}  // namespace heapstress::hotspot

package jdk.test.whitebox;

/** HotSpot binds its test hooks to a boot class of this name. Only those that the plugin calls are declared. */
final class WhiteBox {
  static final WhiteBox INSTANCE = new WhiteBox();

  static native void registerNatives();

  native Boolean getBooleanVMFlag(String name);
  native String getStringVMFlag(String name);
  native Long getSizeTVMFlag(String name);
  native void setSizeTVMFlag(String name, long value);

  native long getObjectAddress0(Object object);
  native long getObjectSize0(Object object);
  native boolean isObjectInOldGen0(Object object);
  native boolean g1IsHumongous0(Object object);
  native int g1RegionSize();

  native void youngGC();
  native void fullGC();
  native boolean g1InConcurrentMark();
  native void concurrentGCAcquireControl0();
  native void concurrentGCReleaseControl0();
  native void concurrentGCRunToIdle0();
  native boolean concurrentGCRunTo0(String breakpoint);

  native long allocateMetaspace(ClassLoader loader, long bytes);
  native long maxMetaspaceAllocationSize();
  native long metaspaceCapacityUntilGC();

  native long allocateCodeBlob(int bytes, int type);
  native void freeCodeBlob(long address);
  native Object[] getCodeBlob(long address);
}

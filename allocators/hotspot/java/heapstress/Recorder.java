package heapstress;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import jdk.jfr.EventType;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Recording;

/** The case's one flight recording. */
final class Recorder implements Thread.UncaughtExceptionHandler {
  private static Recording recording;

  static void start(String typesWithSpacesBetween) throws IOException {
    Thread.setDefaultUncaughtExceptionHandler(new Recorder());
    recording = new Recording();
    for (String type : typesWithSpacesBetween.split(" ")) {
      recording.enable(type).withStackTrace().withoutThreshold();
    }
    recording.start();
    // Dumps load classes, and no reserve helps once a workload has filled the class space. The first loads most.
    recording.dump(Path.of(System.getProperty("java.io.tmpdir"), "first.jfr"));
    // Before JDK 21 the second chunk of any one second is named by a format, which loads the locale.
    if (Runtime.version().feature() < 21) String.format("%s_%02d", "", 1);
  }

  /** False if the JVM has no such type. */
  static boolean enable(String name) {
    for (EventType type : FlightRecorder.getFlightRecorder().getEventTypes()) {
      if (!type.getName().equals(name)) continue;
      recording.enable(name).withStackTrace().withoutThreshold();
      return true;
    }
    return false;
  }

  /** The path is in bytes because JNI's strings are not quite UTF-8. */
  static void dump(byte[] path) throws IOException {
    recording.dump(Path.of(new String(path, StandardCharsets.UTF_8)));
  }

  static void close() {
    if (recording != null) recording.close();
  }

  /** A workload that fills the heap may end the recorder's thread for periodic events, which no checker needs. */
  @Override
  public void uncaughtException(Thread thread, Throwable thrown) {
    if (!(thrown instanceof OutOfMemoryError)) thrown.printStackTrace();
  }
}

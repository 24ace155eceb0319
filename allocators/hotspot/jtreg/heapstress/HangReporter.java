package heapstress;

import com.sun.javatest.regtest.TimeoutHandler;
import java.io.File;
import java.io.FileWriter;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.util.concurrent.TimeUnit;

/** Runs in jtreg when an action times out, and keeps the test alive until heapstress has its native stacks. */
public final class HangReporter extends TimeoutHandler {
  private final File jdk;

  public HangReporter(PrintWriter log, File outputFolder, File jdk) {
    super(log, outputFolder, jdk);
    this.jdk = jdk;
  }

  @Override
  protected void runActions(Process process, long processId) throws InterruptedException {
    try {
      // A JVM that is stuck in a pause never answers.
      new ProcessBuilder(new File(jdk, "bin/jstack").getPath(), Long.toString(process.pid()))
          .redirectErrorStream(true).redirectOutput(new File("java-stacks.txt")).start().waitFor(20, TimeUnit.SECONDS);
    } catch (IOException noJstack) {
      // The native stacks must do.
    }
    try (Writer channel = new FileWriter("/proc/self/fd/3")) {
      channel.write(ProcessHandle.current().pid() + "\n");
    } catch (IOException noChannel) {
      return;
    }
    Thread.sleep(Long.MAX_VALUE); // heapstress ends this process
  }
}

package com.sun.javatest.regtest;

import java.io.File;
import java.io.PrintWriter;

/** What HangReporter needs of jtreg's class of this name, so that it builds without jtreg. It is never loaded. */
public abstract class TimeoutHandler {
  protected TimeoutHandler(PrintWriter log, File outputFolder, File jdk) {}

  protected abstract void runActions(Process process, long processId) throws InterruptedException;
}

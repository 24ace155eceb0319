package heapstress;

/** Holds the metadata that is charged to one of the harness's objects. */
final class Loader extends ClassLoader {
  Loader() {
    super(null);
  }
}

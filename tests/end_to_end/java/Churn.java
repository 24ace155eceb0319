import java.util.ArrayList;
import java.util.List;

/** Forces young collections, promotions, marking cycles and a full collection in a heap of 32 MB. */
public class Churn {
    static Object latest;

    static void allocate(List<byte[]> kept) {
        for (int i = 0; i < 10_000; i++) {
            latest = new byte[10_000];
            if (i % 4 == 0) kept.add(new byte[10_000]);
            if (kept.size() > 1200) kept.subList(0, 600).clear();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        List<byte[]> kept = new ArrayList<>();
        allocate(kept);
        System.gc();
        // However fast the machine is, the recording must outlast the 201 ms over which G1 sums its pauses.
        Thread.sleep(210);
        allocate(kept);
    }
}

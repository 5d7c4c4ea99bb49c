import java.nio.file.Files;
import java.nio.file.Path;

/** Loads, runs and unloads two classes, each on a thread that has its name. */
public class Churn {
    public static class Even implements Runnable {
        static long spin(long x) { for (int i = 0; i < 200; i++) x = x * 31 + i; return x; }
        public void run() { long x = 0; for (int i = 0; i < 60_000; i++) x = spin(x); sink = x; }
    }
    public static class Oddd implements Runnable {
        static long spin(long x) { for (int i = 0; i < 200; i++) x = x * 37 + i; return x; }
        public void run() { long x = 0; for (int i = 0; i < 60_000; i++) x = spin(x); sink = x; }
    }
    public static long sink;

    static class Loader extends ClassLoader {
        Runnable load(Path folder, String name) throws Exception {
            byte[] bytes = Files.readAllBytes(folder.resolve("Churn$" + name + ".class"));
            return (Runnable)defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void round(Path folder, String name) throws Exception {
        Thread thread = new Thread(new Loader().load(folder, name), name);
        thread.start();
        thread.join();
    }

    public static void main(String[] arguments) throws Exception {
        // In a regular order, each class would always get the memory of its own last copy.
        var order = new java.util.Random(1);
        while (System.in.read() == '\n') {
            for (int i = 0; i < 7; i++) {
                round(Path.of(arguments[0]), order.nextBoolean() ? "Even" : "Oddd");
                System.gc();
            }
            System.out.println("done");
        }
    }
}

/** Runs ping under left, and pong under right, for so many milliseconds of CPU time. */
public class Busy {
    static volatile boolean isDone;
    static long sink;

    static long ping(long x) {
        for (int i = 0; i < 300; i++)
            x = x * 31 + (x >>> 7);
        return x;
    }
    static long pong(long x) {
        return x * 17 + 1;
    }
    static long left(long x) {
        return ping(x) + 1;
    }
    static long right(long x) {
        for (int i = 0; i < 100; i++)
            x ^= pong(x);
        return x;
    }
    static void work() {
        while (!isDone)
            sink += left(sink) + right(sink);
    }

    public static void main(String[] arguments) throws Exception {
        Thread worker = new Thread(Busy::work, "worker");
        worker.start();
        var times = java.lang.management.ManagementFactory.getThreadMXBean();
        while (times.getThreadCpuTime(worker.getId()) < Long.parseLong(arguments[0]) * 1_000_000)
            Thread.sleep(20);
        isDone = true;
        System.out.println("ready");
        if (arguments.length > 1)
            linger();
        else
            Thread.sleep(1000);
    }

    /** Stays in view of a sampler until there is input. */
    static void linger() throws Exception {
        while (System.in.available() == 0)
            for (int i = 0; i < 100_000; i++)
                sink += i;
    }
}

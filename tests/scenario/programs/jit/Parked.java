import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Leaves threads waiting under interpreted, compiled, inlined and deoptimized frames. */
public class Parked {
    interface Step { int run(int n); }
    static class First implements Step { public int run(int n) { return pause(n) + 1; } }
    static class Second implements Step { public int run(int n) { return n; } }

    static final CountDownLatch never = new CountDownLatch(1);
    static final Object monitor = new Object();
    static volatile int sink;

    static int pause(int n) {
        if (n < 0)
            LockSupport.park();
        else if (n % 64 == 0)
            LockSupport.parkNanos(0);
        return n;
    }
    static int inner(Step step, int n) { return step.run(n) * 3; }
    static int outer(Step step, int n) { return inner(step, n) + 2; }

    static int wait(int n, long nanos) {
        if (n % 2 != 0)
            LockSupport.parkNanos(nanos);
        return n;
    }
    static int middle(int n, long nanos) { return wait(n, nanos) * 3; }
    static int hot(int n, long nanos) { return middle(n, nanos) + 2; }

    static int descend(int depth) throws InterruptedException {
        if (depth == 0)
            never.await();
        return descend(depth - 1) + 1;
    }

    interface Body { void run() throws Exception; }

    static Thread start(String name, Body body) {
        Thread thread = new Thread(() -> {
            try {
                body.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE)
            LockSupport.parkNanos(1_000_000);
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        Step first = new First();
        for (int i = 0; i < 30_000; i++)
            sink += hot(i, i % 64 == 1 ? 1 : 0) + outer(first, i);
        start("t-compiled", () -> hot(1, Long.MAX_VALUE / 2));
        start("t-trapped", () -> outer(first, -1));
        start("t-deep", () -> descend(200));
        start("t-sleeping", () -> Thread.sleep(1_000_000));
        start("t-reflected", () -> Parked.class.getDeclaredMethod("descend", int.class).invoke(null, 1));
        for (int i = 0; i < 30_000; i++)
            sink += Victim.call(new Victim(), i, i % 64 == 1 ? 1 : 0);
        start("t-deoptimized", () -> Victim.call(new Victim(), 1, Long.MAX_VALUE / 2));
        sink += new Heir().act(0, 0);
        synchronized (monitor) {
            start("t-blocked", () -> { synchronized (monitor) { sink++; } });
            System.out.println("ready");
            System.in.read();
        }
    }

    /** Loading Heir takes away the assumption under which call was compiled. */
    static class Victim {
        int act(int n, long nanos) { return Parked.wait(n, nanos); }
        static int call(Victim victim, int n, long nanos) { return victim.act(n, nanos) + 1; }
    }
    static class Heir extends Victim { int act(int n, long nanos) { return 0; } }
}

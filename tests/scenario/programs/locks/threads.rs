//! One thread waits for a mutex, and others are idle in each of Rust's ways.
use std::sync::{mpsc, Barrier, Condvar, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

static TOTAL: Mutex<u64> = Mutex::new(0);
static MEETING: Barrier = Barrier::new(2);
static READY: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());

fn is_anybody_asleep_on(start: usize, size: usize) -> bool {
    fs::read_dir("/proc/self/task").unwrap().flatten().any(|task| {
        let call = fs::read_to_string(task.path().join("syscall")).unwrap_or_default();
        let futex = call.split(' ').nth(1).and_then(|word| usize::from_str_radix(&word[2..], 16).ok());
        futex.map_or(false, |futex| futex.wrapping_sub(start) < size)
    })
}

fn main() {
    let (sender, receiver) = mpsc::channel();
    let receiving = thread::spawn(move || receiver.recv().unwrap());
    let idle = thread::spawn(|| drop(READY.1.wait_while(READY.0.lock().unwrap(), |ready| !*ready)));
    let early = thread::spawn(|| MEETING.wait());
    let held = TOTAL.lock().unwrap();
    let adding = thread::spawn(|| {
        let start = Instant::now();
        *TOTAL.lock().unwrap() += 1;
        start.elapsed()
    });
    while !is_anybody_asleep_on(&TOTAL as *const _ as usize, std::mem::size_of_val(&TOTAL)) {
        thread::sleep(Duration::from_millis(1));
    }
    let start = Instant::now();
    thread::sleep(Duration::from_millis(20));
    let least = start.elapsed();
    drop(held);
    let most = adding.join().unwrap();
    *READY.0.lock().unwrap() = true;
    READY.1.notify_all();
    sender.send(()).unwrap();
    MEETING.wait();
    early.join().unwrap();
    receiving.join().unwrap();
    idle.join().unwrap();
    println!("{{\"least_ns\": {}, \"most_ns\": {}}}", least.as_nanos(), most.as_nanos());
}

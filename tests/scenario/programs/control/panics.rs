//! Every other round panics through a destructor and is caught.
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

static CLEANED: AtomicU32 = AtomicU32::new(0);

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        cleanup();
    }
}

#[inline(never)]
fn cleanup() {
    CLEANED.fetch_add(1, SeqCst);
}

#[inline(never)]
fn thrower(round: u32) -> u32 {
    if round % 2 == 1 {
        panic!("odd");
    }
    round + CLEANED.load(SeqCst)
}

#[inline(never)]
fn guarded(round: u32) -> u32 {
    let _guard = Guard;
    thrower(round) + 1
}

#[inline(never)]
fn catcher(round: u32) -> Option<u32> {
    std::panic::catch_unwind(|| guarded(round)).ok()
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for round in 0..6 {
        assert_eq!(catcher(round), (round % 2 == 0).then(|| 2 * round + 1));
    }
    assert_eq!(CLEANED.load(SeqCst), 6);
}

// Allocates through a hash table, and through an allocator of its own.
use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::HashMap;
use std::hint::black_box;

struct Wrapper;

unsafe impl GlobalAlloc for Wrapper {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        black_box(System.alloc(layout))
    }
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        System.dealloc(block, layout)
    }
}

#[global_allocator]
static ALLOCATOR: Wrapper = Wrapper;

struct Index(HashMap<u64, u64>);

impl Index {
    #[inline(never)]
    fn fill(&mut self) {
        for key in 0..1000 {
            self.0.insert(key, key);
        }
    }
}

#[inline(never)]
fn drip<T: Default + Clone>(count: usize) {
    std::mem::forget(black_box(vec![T::default(); count]));
}

fn main() {
    let mut index = Index(HashMap::new());
    index.fill();
    std::mem::forget(black_box(index));
    drip::<u8>(7777);
    drip::<u16>(7777);
}

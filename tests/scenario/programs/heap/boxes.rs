#[inline(never)]
fn fill(size: usize) -> Vec<u8> {
    vec![1u8; size]
}

fn main() {
    let size = 123_456 * std::env::args().count();
    let bytes = fill(size);
    println!("{:p}", bytes.as_ptr());
    std::mem::forget(bytes);
}

// Enums whose tag has 128 bits.
use std::num::NonZeroU128;

#[inline(never)]
fn take(some: Option<u128>, failed: Result<u128, u128>, niche: Option<NonZeroU128>, last: i32) {
    println!("{:?} {:?} {:?} {}", some, failed, niche, last); /* take */
}

fn main() {
    take(Some(42), Err(9), NonZeroU128::new(1 << 64), 7);
}

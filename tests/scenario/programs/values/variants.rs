// Enums with a tag of their own, and with one that hides in a member.
use std::hint::black_box;

pub enum Shape {
    Circle(u32),
    Rectangle { width: u32, height: u32 },
}

#[inline(never)]
#[no_mangle]
pub fn lookup(shape: &Shape, name: Option<&u64>) -> Result<u64, String> {
    match shape {
        Shape::Circle(radius) => Ok(u64::from(*radius) + name.copied().unwrap_or(0)),
        Shape::Rectangle { width, height } => Err(format!("{}x{}", width, height)),
    }
}

fn main() {
    let rectangle = Shape::Rectangle { width: 3, height: 4 };
    let _ = black_box(lookup(black_box(&Shape::Circle(5)), black_box(Some(&10))));
    let _ = black_box(lookup(black_box(&rectangle), black_box(None)));
}

// Rust's strings, slices and enums.

#[derive(Debug)]
struct Order {
    id: u32,
    note: Option<i32>,
    tags: Vec<u16>,
}

#[inline(never)]
fn describe(name: &str, owned: &String, order: &Order, part: &[i64], missing: Option<u8>) -> usize {
    println!("{} {} {:?} {:?} {:?}", name, owned, order, part, missing);
    order.id as usize + order.tags.len() + order.note.unwrap_or(0) as usize
}

fn main() {
    let owned = String::from("héllo");
    let order = Order { id: 7, note: Some(-1 + std::env::args().count() as i32 * 3), tags: vec![4, 5] };
    println!("{}", describe("borrowed", &owned, &order, &[1, -2], None));
}

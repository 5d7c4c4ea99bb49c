// A function with strings, vectors and enums, which prints its values as a script shows them.

#[derive(Clone, Copy, Debug)]
enum Kind {
    Food,
    Tool,
}

struct Item {
    name: String,
    sizes: Vec<i32>,
    kind: Kind,
    weight: Option<u32>,
}

#[inline(never)]
#[no_mangle]
fn weigh(item: &Item, note: &str) {
    let weight = item.weight.map_or("None".into(), |w| format!("{{ .Some = {{ .__0 = {w} }} }}"));
    println!("{} {} {:?} {} {}", item.name, item.sizes[1], item.kind, note, weight);
}

fn main() {
    for (kind, weight) in [(Kind::Food, Some(3)), (Kind::Tool, None)] {
        weigh(&Item { name: "tea".into(), sizes: vec![4, 5, 6], kind, weight }, "to go");
    }
}

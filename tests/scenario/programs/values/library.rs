// Prints lines of an expression, a tab and its value, as they are when inspect() is called.
#![allow(dead_code)]
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

struct User {
    id: u32,
    name: String,
}

enum Command {
    Get(String),
    Put { key: String, size: u32 },
    Quit,
}

#[derive(PartialEq)]
enum Colour {
    Red,
    Green,
}

struct Store {
    boxed: Box<User>,
    counted: Rc<User>,
    shared: Arc<Mutex<User>>,
    text: Rc<str>,
    slice: Arc<[u16]>,
    cell: Cell<i32>,
    borrowed: Rc<RefCell<Vec<i32>>>,
    sizes: HashMap<String, Vec<u8>>,
    squares: HashMap<u8, i64>,
    sparse: HashMap<u32, u32>,
    empty: HashMap<String, u32>,
    tags: HashSet<&'static str>,
    ring: VecDeque<i16>,
    some: Option<Box<User>>,
    none: Option<HashMap<u32, u32>>,
    failed: Result<u32, String>,
    colour: Colour,
}

#[inline(never)]
#[no_mangle]
fn inspect(s: &Store) {
    unsafe { std::ptr::read_volatile(&s) };
}

#[inline(never)]
#[no_mangle]
fn apply(command: &Command, number: u32) {
    unsafe { std::ptr::read_volatile(&(command, number)) };
}

// For these types, what Debug writes is JSON too.
fn show(expression: &str, value: impl Debug) {
    println!("{}\t{:?}", expression, value);
}

macro_rules! show {
    ($($value:expr),*) => { $(show(&stringify!($value).replace(char::is_whitespace, ""), &$value);)* };
}

fn user(id: u32, name: &str) -> User {
    User { id, name: name.to_string() }
}

fn main() {
    let mut s = Store {
        boxed: Box::new(user(1, "ann")),
        counted: Rc::new(user(2, "bo")),
        shared: Arc::new(Mutex::new(user(3, "cy"))),
        text: "counted text".into(),
        slice: vec![7, 8].into(),
        cell: Cell::new(-4),
        borrowed: Rc::new(RefCell::new(vec![5, 6])),
        sizes: (0..20).map(|i| (format!("k{}", i), vec![i; i as usize % 3])).collect(),
        squares: (0..9).map(|i| (i, -(i as i64 * i as i64))).collect(),
        sparse: HashMap::with_capacity(5000),
        empty: HashMap::new(),
        tags: ["red", "green"].into_iter().collect(),
        ring: VecDeque::with_capacity(7),
        some: Some(Box::new(user(4, "di"))),
        none: None,
        failed: Err("broken".to_string()),
        colour: Colour::Green,
    };
    s.sparse.insert(1, 2);
    for i in 0..3 {
        s.ring.push_back(i);
        s.ring.push_front(-i);
    }
    let again = s.counted.clone();
    show!(s.boxed.name, s.counted.id, s.counted.name, s.text, s.slice, s.slice[1], s.cell.get());
    show!(s.sizes, s.sizes["k5"], s.sizes["k5"][1], s.sizes.len(), s.empty, s.empty.is_empty());
    show!(s.sizes.contains_key("k19"), s.sizes.contains_key("k"), s.tags.contains("red"));
    show!(s.ring, s.ring[4], s.ring.len(), s.some.is_some(), s.none.is_none(), s.failed.is_ok());
    show!(s.colour == Colour::Green, s.colour == Colour::Red, s.counted.name == "bo");
    show("s.counted.strong_count()", Rc::strong_count(&again));
    show("s.shared.name", &s.shared.lock().unwrap().name);
    show("*s.borrowed", &*s.borrowed.borrow());
    show("s.borrowed[1]", s.borrowed.borrow()[1]);
    show("s.squares", s.squares.iter().map(|(&k, &v)| [k as i64, v]).collect::<Vec<_>>());
    show("s.sparse", s.sparse.iter().map(|(&k, &v)| [k, v]).collect::<Vec<_>>());
    show("s.squares[7]", s.squares[&7]);
    show("s.tags", s.tags.iter().collect::<Vec<_>>());
    show("s.some.unwrap().name", &s.some.as_ref().unwrap().name);
    show("s.failed.unwrap_err()", s.failed.as_ref().unwrap_err());
    inspect(&s);
    apply(&Command::Get("a".to_string()), 1);
    apply(&Command::Put { key: "b".to_string(), size: 5 }, 2);
    apply(&Command::Quit, 3);
}

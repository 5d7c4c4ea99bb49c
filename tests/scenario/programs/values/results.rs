// Prints lines of a function's name, a tab and what it returned, for each way of returning.
#![allow(dead_code)]
use std::num::NonZeroU32;

#[derive(Debug)]
struct Metres(f64);

#[derive(Debug)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(Debug)]
struct Three {
    a: u32,
    b: u32,
    c: u32,
}

#[derive(Debug)]
enum Fault {
    Small,
    Large,
}

#[derive(Debug)]
enum Token {
    Number(u16),
    Letter(u16),
    End,
}

macro_rules! functions {
    ($n:ident; $($name:ident: $type:ty = $odd:expr, $even:expr;)*) => {
        $(#[inline(never)]
        fn $name($n: u32) -> $type {
            // No two functions have the same code, so none are merged.
            unsafe { std::ptr::read_volatile(&stringify!($name)) };
            if $n % 2 == 1 { $odd } else { $even }
        })*

        fn main() {
            for number in [41, 42] {
                let number = unsafe { std::ptr::read_volatile(&number) };
                $(println!("{}\t{:?}", stringify!($name), $name(number));)*
            }
        }
    };
}

functions! { n;
    option_u8: Option<u8> = Some(n as u8), None;
    option_u32: Option<u32> = Some(n), None;
    option_i64: Option<i64> = Some(-(n as i64)), None;
    option_f64: Option<f64> = Some(n as f64 + 0.5), None;
    option_bool: Option<bool> = Some(n > 3), None;
    option_niche: Option<NonZeroU32> = NonZeroU32::new(n), None;
    option_text: Option<&'static str> = Some(&"some text"[n as usize % 6..]), None;
    option_option: Option<Option<u32>> = Some(Some(n)), Some(None);
    option_pair: Option<(u32, u32)> = Some((n, n + 1)), None;
    option_flagged: Option<(u32, bool)> = Some((n, true)), None;
    result_alike: Result<u32, u32> = Ok(n), Err(n + 1);
    result_signs: Result<u32, i32> = Ok(n), Err(-(n as i32));
    result_sizes: Result<u32, u8> = Ok(n), Err(n as u8);
    result_long: Result<u64, u8> = Ok(n as u64), Err(n as u8);
    result_unit: Result<(), u32> = Ok(()), Err(n);
    result_enum: Result<u8, Fault> = Ok(n as u8), Err(Fault::Large);
    result_real: Result<f64, u64> = Ok(n as f64 + 0.5), Err(n as u64);
    result_string: Result<u32, String> = Ok(n), Err(n.to_string());
    token: Token = Token::Letter(n as u16), Token::End;
    metres: Metres = Metres(n as f64 + 0.5), Metres(0.25);
    point: Point = Point { x: n as f32 + 0.5, y: 1.5 }, Point { x: 2.5, y: n as f32 + 0.25 };
    mixed: (u8, f64) = (n as u8, 0.5), (1, n as f64 + 0.5);
    flags: (bool, bool) = (n > 3, n > 50), (n > 50, n > 3);
    reordered: (u8, u64) = (n as u8, 7), (7, n as u64);
    bytes: (u8, u8, u16) = (1, n as u8, 3), (n as u8, 2, 4);
    three: Three = Three { a: n, b: 2, c: 3 }, Three { a: 1, b: n, c: n };
    array: [u16; 3] = [1, n as u16, 3], [n as u16, 2, 4];
    words: [u64; 2] = [1, n as u64], [n as u64, 2];
}

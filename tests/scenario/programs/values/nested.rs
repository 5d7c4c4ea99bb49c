fn main() {
    let mut total = 0;
    for outer in 0..20 {
        for _ in 0..3 {
            total += 1; /* inner */
        }
        println!("{} {}", outer, total);
    }
}

// Generics, traits, closures and a name that is not ASCII.
use std::collections::BTreeMap;
use std::fmt;

struct Cart<T> {
    items: Vec<T>,
}

impl<T: Copy + Into<i64>> Cart<T> {
    #[inline(never)]
    fn größe(&self) -> i64 {
        self.items.iter().map(|&item| item.into()).sum()
    }
}

impl<T> fmt::Display for Cart<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} items", self.items.len())
    }
}

fn main() {
    let mut carts: BTreeMap<String, Cart<i32>> = BTreeMap::new();
    for word in std::env::args() {
        let items = word.bytes().map(i32::from).collect();
        carts.insert(word, Cart { items });
    }
    for (name, cart) in &carts {
        println!("{name}: {cart}, {}", cart.größe());
    }
}

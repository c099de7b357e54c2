//! What a run of a benchmark was asked to do: `cargo bench --bench NAME [-- --quick] [CASE…]`.

use std::env;

use anyhow::{Result, ensure};

/// `cargo test --benches` runs a benchmark too, unoptimised and without this flag.
pub fn is_wanted() -> bool {
    env::args().any(|word| word == "--bench")
}

/// A quick run only shows that the benchmark works.
pub fn is_quick() -> bool {
    env::args().any(|word| word == "--quick")
}

pub fn full_or_quick<T>(full: T, quick: T) -> T {
    if is_quick() { quick } else { full }
}

/// The cases that are named, or all if none is.
pub fn chosen<T: Copy>(cases: &[(&'static str, T)]) -> Result<Vec<(&'static str, T)>> {
    let asked: Vec<_> =
        env::args().skip(1).filter(|word| word != "--bench" && word != "--quick").collect();
    let names: Vec<_> = cases.iter().map(|(name, _)| *name).collect();
    ensure!(asked.iter().all(|word| names.contains(&&**word)), "the cases are {names:?}");
    let is_chosen = |name: &str| asked.is_empty() || asked.iter().any(|word| word == name);
    Ok(cases.iter().copied().filter(|(name, _)| is_chosen(name)).collect())
}

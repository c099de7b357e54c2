//! Made-up order flow in the LOBSTER message format.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// In 1/10,000 dollar.
const MID_PRICE: i64 = 1_000_000;
const TICK: i64 = 100;

/// Rows of time, type, order id, size, price and side: new orders, and deletions of open ones.
pub fn generate(count: usize) -> Vec<String> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut open: Vec<String> = Vec::new();
    let mut microseconds: u64 = 34_200_000_000;
    let row = |id| {
        microseconds += random.random_range(1..2_000);
        let time = format!("{}.{:06}", microseconds / 1_000_000, microseconds % 1_000_000);
        if !open.is_empty() && random.random_ratio(2, 5) {
            let order = open.swap_remove(random.random_range(0..open.len()));
            return format!("{time},3,{order}");
        }
        let side = if random.random() { 1 } else { -1 };
        let price = MID_PRICE - side * TICK * random.random_range(-2..20);
        let order = format!("{id},{},{price},{side}", 100 * random.random_range(1..=10));
        format!("{time},1,{}", open.push_mut(order))
    };
    (1..=count).map(row).collect()
}

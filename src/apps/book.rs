//! Resting orders, by price and then by time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::row::{Order, OrderId, Price, Side};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Book {
    /// The bids and the asks, each with the next to trade first.
    queues: [BTreeMap<Place, Resting>; 2],
    places: BTreeMap<OrderId, (Side, Place)>,
    arrivals: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Place {
    rank: u64,
    arrival: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Resting {
    pub(super) id: OrderId,
    pub(super) size: u64,
    pub(super) price: Price,
}

/// Lower is better: the highest bid, and the lowest ask.
fn rank(side: Side, price: Price) -> u64 {
    match side {
        Side::Buy => u64::MAX - price,
        Side::Sell => price,
    }
}

impl Book {
    /// Trades `order` as far as its price allows, and gives the size that is left. `on_fill` is also
    /// told whether the resting order is used up.
    pub(super) fn trade(&mut self, order: Order, mut on_fill: impl FnMut(Resting, bool)) -> u64 {
        let (resting_side, mut left) = (order.side.opposite(), order.size);
        while left > 0
            && let Some((place, &best)) = self.queues[resting_side as usize].first_key_value()
            && place.rank <= rank(resting_side, order.price)
        {
            let size = left.min(best.size);
            on_fill(Resting { size, ..best }, size == best.size);
            self.reduce(best.id, size);
            left -= size;
        }
        left
    }

    /// The best price on that side, and the size that rests there.
    pub(super) fn best(&self, side: Side) -> Option<(Price, u64)> {
        let queue = self.queues[side as usize].values();
        let price = queue.clone().next()?.price;
        let level = queue.take_while(|order| order.price == price);
        Some((price, level.fold(0, |size, order| order.size.saturating_add(size))))
    }

    /// No resting order may have its id.
    pub(super) fn rest(&mut self, Order { id, size, price, side }: Order) {
        self.arrivals += 1;
        let place = Place { rank: rank(side, price), arrival: self.arrivals };
        self.queues[side as usize].insert(place, Resting { id, size, price });
        self.places.insert(id, (side, place));
    }

    /// What is left of the order keeps its place.
    pub(super) fn reduce(&mut self, id: OrderId, size: u64) {
        let Some(&(side, place)) = self.places.get(&id) else { return };
        let queue = &mut self.queues[side as usize];
        match queue.get_mut(&place) {
            Some(resting) if resting.size > size => resting.size -= size,
            _ => {
                queue.remove(&place);
                self.places.remove(&id);
            }
        }
    }

    pub(super) fn left_of(&self, id: OrderId) -> Option<u64> {
        let &(side, place) = self.places.get(&id)?;
        self.queues[side as usize].get(&place).map(|resting| resting.size)
    }
}

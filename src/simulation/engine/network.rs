//! How long a message takes between two places, if it arrives at all.

use std::time::Duration;

use crate::simulation::{Dice, Traffic, TrafficSet, Withholding};

/// The network when no fault strikes it. Its loss, duplicates and stragglers end at the calm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weather {
    /// The least delay within a site.
    pub near: Duration,
    /// The least delay between two sites.
    pub far: Duration,
    /// How much longer a message may take, in percent. That alone reorders messages.
    pub jitter: u32,
    /// These three are percentages of messages.
    pub loss: u32,
    pub duplicates: u32,
    pub stragglers: u32,
    /// How late a straggler or a duplicate may be.
    pub lateness: Duration,
    pub withholding: Withholding,
    /// With one, nodes talk through the real link layer, and the path from each to each carries
    /// this many bytes a second. All that is said above of messages is then true of datagrams.
    pub bandwidth: Option<u64>,
}

impl Weather {
    /// Nothing is lost, repeated or late.
    pub fn fair(near: Duration, far: Duration) -> Self {
        Self {
            near,
            far,
            jitter: 50,
            loss: 0,
            duplicates: 0,
            stragglers: 0,
            lateness: Duration::ZERO,
            withholding: Withholding::default(),
            bandwidth: None,
        }
    }

    /// The delay of a message that is not late.
    pub fn delay(&self, is_near: bool, dice: &mut Dice) -> Duration {
        let least = if is_near { self.near } else { self.far };
        least
            + Duration::from_micros(
                dice.below(least.as_micros() as u64 * u64::from(self.jitter) / 100),
            )
    }
}

/// Where a machine or an actor is on the network.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// One bit, which no other place has.
    pub bit: Places,
    pub site: usize,
    /// How much further its site is from the others.
    distance: Duration,
}

impl Place {
    pub fn is_far(self) -> bool {
        !self.distance.is_zero()
    }
}

pub type Places = u128;

/// A fault on the paths from some places to others.
pub struct Obstacle {
    pub from: Places,
    pub to: Places,
    /// In percent.
    pub loss: u32,
    pub delay: Duration,
    pub until: Duration,
}

/// Holds back what peers send to some places.
pub struct Stall {
    pub to: Places,
    pub kinds: TrafficSet,
    pub until: Duration,
}

pub struct Network {
    pub weather: Weather,
    pub obstacles: Vec<Obstacle>,
    pub stalls: Vec<Stall>,
    far_sites: Vec<(String, Duration)>,
    sites: Vec<String>,
    places: u32,
}

impl Network {
    pub fn new(weather: Weather, far_sites: Vec<(String, Duration)>) -> Self {
        Self {
            weather,
            obstacles: Vec::new(),
            stalls: Vec::new(),
            far_sites,
            sites: Vec::new(),
            places: 0,
        }
    }

    pub fn add_place(&mut self, site: &str) -> Place {
        assert!(self.places < Places::BITS, "a run has at most 128 nodes and actors");
        let distance = self.far_sites.iter().filter(|it| it.0 == site).map(|it| it.1).sum();
        let site = self.site(site).unwrap_or_else(|| {
            self.sites.push(site.into());
            self.sites.len() - 1
        });
        self.places += 1;
        Place { bit: 1 << (self.places - 1), site, distance }
    }

    pub fn site(&self, name: &str) -> Option<usize> {
        self.sites.iter().position(|site| site == name)
    }

    pub fn site_name(&self, place: Place) -> String {
        self.sites[place.site].clone()
    }

    pub fn calm(&mut self) {
        let withholding = Withholding::default();
        self.weather =
            Weather { loss: 0, duplicates: 0, stragglers: 0, withholding, ..self.weather };
        self.stalls.clear();
        self.obstacles.clear();
    }

    fn between(&self, from: Place, to: Place, now: Duration) -> impl Iterator<Item = &Obstacle> {
        let applies =
            move |it: &&Obstacle| it.from & from.bit != 0 && it.to & to.bit != 0 && now < it.until;
        self.obstacles.iter().filter(applies)
    }

    /// A link needs both directions.
    pub fn can_link(&self, a: Place, b: Place, now: Duration) -> bool {
        self.between(a, b, now).chain(self.between(b, a, now)).all(|it| it.loss < 100)
    }

    /// How long a stall holds a message of this kind, or a datagram. What it has gathered comes in
    /// order, in the last eighth of its time.
    pub fn stall(&self, to: Place, kind: Option<Traffic>, now: Duration) -> Duration {
        let holds = |it: &&Stall| {
            it.to & to.bit != 0 && now < it.until && kind.is_none_or(|kind| it.kinds.contains(kind))
        };
        let wait = |it: &Stall| Duration::from_micros((it.until - now).as_micros() as u64 * 7 / 8);
        self.stalls.iter().filter(holds).map(wait).max().unwrap_or_default()
    }

    /// None if the message is lost.
    pub fn delay(
        &self,
        from: Place,
        to: Place,
        now: Duration,
        dice: &mut Dice,
    ) -> Option<Duration> {
        let mut delay = self.weather.delay(from.site == to.site, dice);
        if from.site != to.site {
            delay += from.distance + to.distance;
        }
        for obstacle in self.between(from, to, now) {
            if dice.percent(obstacle.loss) {
                return None;
            }
            delay += dice.up_to(obstacle.delay);
        }
        if dice.percent(self.weather.stragglers) {
            delay += dice.up_to(self.weather.lateness);
        }
        (!dice.percent(self.weather.loss)).then_some(delay)
    }
}

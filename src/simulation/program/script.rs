//! What one seed sends a program, and what it does to the second copy.

use std::time::Duration;

use crate::protocol::Time;
use crate::simulation::Dice;

const MESSAGES: usize = 200;

/// One seed in this many takes lines in the file's order, in which a later one may need an earlier.
const IN_ORDER: u64 = 4;

/// One seed in this many has a pause, which takes real time.
const PAUSED: u64 = 16;

/// The log's time at the start of every run: a day in 2027.
const START: Time = Time(1_800_000_000_000_000);

/// What happens to the second copy before a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disturbance {
    /// It waits, so that a program that measures how long something took gets another answer.
    Pause,
    /// It is given the same settings again, as after every restore.
    Configure,
    Snapshot,
    /// A new process goes on from its snapshot.
    Restart,
    /// A process that has fallen behind goes on from its snapshot.
    CatchUp,
}

/// Each with the place of the message before which it comes, in that order.
pub type Disturbances = [(usize, Disturbance)];

#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Its place among the program's messages.
    pub message: usize,
    pub time: Time,
}

#[derive(Clone, Debug)]
pub struct Script {
    seed: u64,
    steps: Vec<Step>,
    disturbances: Vec<(usize, Disturbance)>,
}

impl Script {
    /// `lines` is how many messages there are to choose from.
    pub fn draw(seed: u64, lines: usize) -> Self {
        let (dice, lines) = (&mut Dice::new(seed, 0), lines as u64);
        let first = (seed / IN_ORDER % lines.div_ceil(MESSAGES as u64)) * MESSAGES as u64;
        let longest_gap = Duration::from_millis(dice.pick(&[1, 1000, 600_000]));
        let mut time = START;
        let mut step = |place| {
            let is_in_order = seed.is_multiple_of(IN_ORDER);
            let message = if is_in_order { (first + place) % lines } else { dice.below(lines) };
            time = Time(time.0 + dice.up_to(longest_gap).as_micros() as u64);
            Step { message: message as usize, time }
        };
        let steps = (0..MESSAGES as u64).map(&mut step).collect();

        let chance = dice.pick(&[2, 10, 50]);
        let mut disturbances = Vec::new();
        for place in 0..MESSAGES {
            if dice.percent(chance) {
                disturbances
                    .push((place, dice.pick(&[Disturbance::Snapshot, Disturbance::CatchUp])));
            }
        }
        let mut anywhere = |what| disturbances.push((dice.below(MESSAGES as u64) as usize, what));
        anywhere(Disturbance::Restart);
        if seed.is_multiple_of(PAUSED) {
            anywhere(Disturbance::Pause);
        }
        disturbances.sort_by_key(|&(place, _)| place);
        Self { seed, steps, disturbances }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn disturbances(&self) -> &Disturbances {
        &self.disturbances
    }

    /// The same, up to and with the message at `place`.
    pub fn through(&self, place: usize) -> Self {
        let mut script = self.clone();
        script.steps.truncate(place + 1);
        script.disturbances.retain(|&(before, _)| before <= place);
        script
    }
}

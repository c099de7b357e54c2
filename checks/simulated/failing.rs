//! Each of the simulator's checks is shown to fail, by a flaw outside the code that ships.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use bytes::Bytes;
use diarchy::models::{Playback, Property};
use diarchy::service::{Application, Failure, Image, Outputs};
use diarchy::simulation::{Harm, Plan, Workload, sweep};

use crate::drawn;

/// Counts its messages, and tells the count as its flaw allows.
struct Counter {
    count: u64,
    /// Which copy of the application this is.
    copy: u8,
    flaw: Flaw,
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    RepliesDiffer,
    OutputsDiffer,
    Panics,
    Fails,
}

impl Application for Counter {
    fn apply(&mut self, _: &[u8], outputs: &mut Outputs) -> Result<Bytes, Failure> {
        self.count += 1;
        assert!(self.flaw != Flaw::Panics || self.count < 3, "three is too many");
        if self.flaw == Flaw::Fails && self.copy == 2 {
            return Err("this copy is broken".into());
        }
        outputs.push([u8::from(self.flaw == Flaw::OutputsDiffer && self.copy == 2)]);
        // A restored copy is like no other, so the nodes agree with each other and yet are wrong.
        let is_odd = self.flaw == Flaw::RepliesDiffer && self.copy == u8::MAX;
        Ok((self.count + u64::from(is_odd)).to_string().into())
    }

    fn snapshot(&mut self) -> Result<Image, Failure> {
        Ok(self.count.to_le_bytes().to_vec().into())
    }

    fn restore(&mut self, image: &[u8]) -> Result<(), Failure> {
        (self.count, self.copy) = (u64::from_le_bytes(image.try_into()?), u8::MAX);
        Ok(())
    }
}

/// With no fault, and no snapshot.
fn peaceful(seed: u64, flaw: Flaw) -> Plan {
    let copies = Arc::new(AtomicU8::new(0));
    let make = move || Counter { count: 0, copy: copies.fetch_add(1, Ordering::Relaxed), flaw };
    let mut plan = Plan::draw(seed, &Workload::new(make));
    plan.faults.clear();
    plan.clusters[0].setup.snapshot_every = u64::MAX;
    plan
}

fn broken(plan: &Plan) -> Option<&'static str> {
    plan.run().failure.map(|failure| failure.property)
}

#[test]
fn a_flawed_application_is_caught() {
    // A seed may draw so little traffic that a flaw never shows.
    let first_broken = |flaw| (0..5).find_map(|seed| broken(&peaceful(seed, flaw)));
    assert_eq!(first_broken(Flaw::None), None);
    assert_eq!(first_broken(Flaw::RepliesDiffer), Some("linearizable"));
    assert_eq!(first_broken(Flaw::OutputsDiffer), Some("outputs"));
    assert_eq!(first_broken(Flaw::Panics), Some("keeps-running"));
    assert_eq!(first_broken(Flaw::Fails), Some("keeps-running"));
}

#[test]
fn a_network_that_is_slower_than_every_timeout_does_not_recover() {
    let mut plan = peaceful(0, Flaw::None);
    (plan.weather.near, plan.weather.far) = (Duration::from_secs(600), Duration::from_secs(600));
    assert_eq!(broken(&plan), Some("recovers"));
}

#[test]
fn lying_disks_break_safety_and_the_failure_shrinks_to_them() {
    let lying = |seed| drawn(seed).with_lying_disks();
    let failed = sweep(0..20, 2, lying).failed;
    let is_safety = |name| Property::named(name).is_some_and(|it| it != Property::Recovers);
    let unsafe_seeds = failed.iter().filter(|(_, failure)| is_safety(failure.property));
    // Which seed needs few faults shifts with any change in what the nodes log.
    let mut shrinkings = unsafe_seeds.map(|(&seed, failure)| (seed, failure, lying(seed).shrink()));
    let short = shrinkings.find(|(.., shrunk)| {
        let harms: Vec<_> = shrunk.faults.iter().map(|fault| &fault.harm).collect();
        assert!(harms.contains(&&Harm::LyingDisk), "{harms:?}");
        harms.len() <= 4
    });
    let (seed, failure, shrunk) = short.expect("some seed is caught, and shrinks to four faults");

    let whole = lying(seed);
    let (outcome, recordings) = shrunk.record();
    assert_eq!(outcome.failure.unwrap().property, failure.property);
    assert!(recordings[0].moments.len() < whole.record().1[0].moments.len());

    let mut playback = Playback::new(&recordings[0]);
    while playback.advance().unwrap().is_some() {}
    assert_eq!(playback.invariants().violations()[0].property.name(), failure.property);
}

//! Draws faults that follow one another closely: one opens an episode, and the next few strike in
//! states that the run has not met.

use std::time::Duration;

use super::draw::KINDS_OF_HARM;
use crate::simulation::{Dice, Fault, Harm, Plan, Target, Traffic, TrafficSet, Withholding};

/// What an episode is about. Most runs keep to one, so that they meet its rare turns.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Theme {
    /// The sequencer restarts, and its successor changes the voters.
    Succession,
    /// The sequencer is cut off, and appends what will never commit.
    Isolation,
    SiteLoss,
    /// A replica's entries stall, while the others compact them.
    Stall,
    Any,
}

impl Theme {
    fn draw(dice: &mut Dice) -> Self {
        match dice.below(100) {
            0..40 => Self::Succession,
            40..53 => Self::Isolation,
            53..66 => Self::SiteLoss,
            66..88 => Self::Stall,
            _ => Self::Any,
        }
    }
}

impl Plan {
    /// Adds episodes for the first cluster up to the calm, and weather that withholds.
    pub fn add_episodes(&mut self, dice: &mut Dice) {
        let theme = Theme::draw(dice);
        self.weather.withholding = Withholding::draw(dice);
        let setup = &mut self.clusters[0].setup;
        match theme {
            Theme::Succession => self.weather.withholding.split = Withholding::ELECTIONS,
            // So that all which the replica misses is appended, sent to it and compacted.
            Theme::Stall => {
                let limits = &mut setup.settings.limits;
                (limits.window, limits.backlog, setup.snapshot_every) = (1 << 20, 1 << 20, 400);
                limits.batch = limits.batch.max(1024);
                let Withholding { split, kept, .. } = &mut self.weather.withholding;
                (*split, *kept) = (TrafficSet::NONE, TrafficSet::draw(dice, 100));
            }
            _ => {}
        }
        let mut members = setup.founding.members.len();
        let timeout = self.clusters[0].timeout();
        let mut at = timeout * 7 / 4;
        while at + timeout < self.calm {
            let theme = if theme == Theme::Any { Theme::draw(dice) } else { theme };
            let lasts = self.open_episode(dice, at, theme);
            match theme {
                Theme::Succession => members = self.change_voters(dice, at, members),
                Theme::Isolation if dice.percent(40) => {
                    members = self.change_voters(dice, at, members);
                }
                Theme::SiteLoss if dice.percent(60) => {
                    (0..2).for_each(|_| self.follow(at, lasts, (Target::Nodes, Harm::Waive)));
                }
                _ => {
                    for _ in 0..dice.below(if theme == Theme::Any { 4 } else { 2 }) {
                        self.follow(at, dice.up_to(timeout * 3), self.any_fault(dice));
                    }
                }
            }
            at += lasts.max(timeout * 2) + dice.up_to(timeout * 2);
        }
    }

    /// Says how long its first fault lasts.
    fn open_episode(&mut self, dice: &mut Dice, at: Duration, theme: Theme) -> Duration {
        let timeout = self.clusters[0].timeout();
        let mut lasts = timeout + dice.up_to(timeout * 2);
        let (target, harm) = match theme {
            Theme::Succession => {
                lasts = dice.up_to(timeout / 2);
                (Target::Sequencer, dice.pick(&[Harm::Kill, Harm::PowerCut]))
            }
            Theme::Isolation => {
                self.add_floods(at + dice.up_to(timeout / 2), dice.below(5), dice);
                (Target::Sequencer, Harm::Cut(Target::Nodes))
            }
            Theme::SiteLoss => {
                // The loss of a small one leaves a majority, and so something to waive.
                let members = &self.clusters[0].setup.founding.members;
                let size = |site: &String| members.iter().filter(|it| it.site == *site).count();
                let [one, other] = [(); 2].map(|()| self.any_site(dice, 0));
                let harm = dice.pick(&[Harm::Cut(Target::Everyone), Harm::PowerCut]);
                (Target::Site(std::cmp::min_by_key(one, other, size)), harm)
            }
            Theme::Stall => {
                // By then it has been dropped, and commits go on without it.
                let floods = at + timeout * 3 / 2 + dice.up_to(timeout / 2);
                self.add_floods(floods, 6 + dice.below(6), dice);
                lasts = timeout * 3 + dice.up_to(timeout);
                let kinds = [TrafficSet::of(&[Traffic::Entries]), TrafficSet::draw(dice, 40)];
                (Target::AnyMember, Harm::Stall(kinds[usize::from(dice.percent(20))]))
            }
            Theme::Any => self.any_fault(dice),
        };
        self.faults.push(Fault { at, lasts, cluster: 0, target, harm });
        lasts
    }

    /// Each is on its way while the one before commits.
    fn add_floods(&mut self, mut at: Duration, count: u64, dice: &mut Dice) {
        for _ in 0..count {
            let (target, harm) = (Target::Sequencer, Harm::Flood(1 + dice.below(20) as usize));
            self.faults.push(Fault { at, lasts: Duration::ZERO, cluster: 0, target, harm });
            at += dice.up_to(self.weather.far + self.clusters[0].disk_time);
        }
    }

    /// Says how many members there will be, if every order is taken.
    fn change_voters(&mut self, dice: &mut Dice, at: Duration, members: usize) -> usize {
        let count = dice.pick(&[1, 2, 2, 2, 2, 3]);
        let grows = members <= 3 || (members == 4 && dice.percent(50));
        let harm = if grows { Harm::Add } else { Harm::Remove };
        // Without those who elected it, a sequencer's quorums have least in common with its first.
        let target = if dice.percent(80) { Target::Elector } else { Target::AnyMember };
        let lasts = self.clusters[0].timeout() * 4;
        (0..count).for_each(|_| self.follow(at, lasts, (target.clone(), harm.clone())));
        if grows { members + count } else { members.saturating_sub(count).max(3) }
    }

    fn follow(&mut self, at: Duration, lasts: Duration, (target, harm): (Target, Harm)) {
        let target = Target::AtNewState(Box::new(target));
        self.faults.push(Fault { at, lasts, cluster: 0, target, harm });
    }

    fn any_fault(&self, dice: &mut Dice) -> (Target, Harm) {
        let targets = [Target::Sequencer, Target::Processor, Target::AnyMember, Target::AnyMember];
        let kind = dice.below(KINDS_OF_HARM);
        (dice.pick(&targets), self.any_harm(dice, 0, kind))
    }
}

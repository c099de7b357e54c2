//! Finds where two copies of a program part, and which disturbance alone makes them.

use bytes::Bytes;

use super::Program;
use super::replica::{Host, Part, Results, play};
use super::script::{Disturbance, Disturbances, Script};

/// How many single restarts are tried, from the latest back.
const MOST_RESTARTS_TRIED: usize = 8;

/// The toss of a coin passes for a snapshot's fault this many times over once in 65,000.
const REPEATS: usize = 8;

/// How much of a reply or an output is shown, on each side of its first byte that differs.
const SHOWN: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Crash,
    ClockOrChance,
    ConfigureChanges,
    SnapshotChanges,
    LeftOut,
    RestoreKeeps,
}

/// The first message of a run whose result differs between two copies, or on which one fails.
#[derive(Debug)]
pub struct Finding {
    pub seed: u64,
    /// The lines of the messages that were sent. The last is this message's.
    pub lines: Vec<u64>,
    pub message: Bytes,
    /// What each copy gave, or how the program failed.
    pub difference: String,
    cause: Cause,
    /// Those under which it showed.
    disturbances: Vec<(usize, Disturbance)>,
}

impl Finding {
    pub fn property(&self) -> &'static str {
        match self.cause {
            Cause::Crash => "keeps-running",
            Cause::ClockOrChance => "deterministic",
            _ => "snapshots",
        }
    }

    /// It completes "the message …".
    pub fn cause(&self) -> &'static str {
        match self.cause {
            Cause::Crash => "is where the program fails",
            Cause::ClockOrChance => "differs between two runs of the same messages",
            Cause::ConfigureChanges => "differs once the same settings have been given again",
            Cause::SnapshotChanges => "differs once a snapshot has been taken",
            Cause::LeftOut => "differs after a restart from a snapshot",
            Cause::RestoreKeeps => "differs after a running program has restored a snapshot",
        }
    }

    pub fn remedy(&self) -> &'static str {
        match self.cause {
            Cause::Crash => "mend the program; a message that is merely bad should get a reply",
            Cause::ClockOrChance => {
                "use no clock, random number, file or process id, and no order of a hash map or set"
            }
            Cause::ConfigureChanges => {
                "make `configure`, which follows every `restore`, change only the settings"
            }
            Cause::SnapshotChanges => "make `snapshot` change nothing",
            Cause::LeftOut => {
                "put the whole state in `snapshot`, and take all of it back in `restore`"
            }
            Cause::RestoreKeeps => {
                "make `restore` replace the whole state, and keep none of the old"
            }
        }
    }

    /// Runs a crash again with standard error shown, where a program says what went wrong.
    pub(super) fn show_crash(&self, program: &Program) {
        if self.cause == Cause::Crash {
            let script = Script::draw(self.seed, program.messages.len());
            play(program, &script.through(self.lines.len() - 1), Host::Watched, &self.disturbances);
        }
    }
}

/// Runs the second copy. `expected` is what the first gave.
pub fn compare(program: &Program, script: &Script, expected: &Results) -> Option<Finding> {
    let finding = |cause, (place, difference): (usize, String), disturbances| {
        let mut sent = script.steps()[..=place].iter().map(|step| &program.messages[step.message]);
        let (lines, message) = (sent.clone().map(|it| it.0).collect(), sent.next_back()?.1.clone());
        Some(Finding { seed: script.seed(), lines, message, difference, cause, disturbances })
    };
    if let Some(failure) = &expected.failure {
        return finding(Cause::Crash, (expected.given.len(), failure.clone()), Vec::new());
    }
    let found = play(program, script, Host::Second, script.disturbances());
    let Some(first) = first_difference(expected, &found) else {
        let crash = (found.given.len(), found.failure?);
        return finding(Cause::Crash, crash, script.disturbances().into());
    };
    let script = script.through(first.0);
    let parting = |disturbances: &Disturbances| {
        first_difference(expected, &play(program, &script, Host::Second, disturbances))
    };
    for (cause, disturbances) in suspects(&script) {
        let Some(difference) = parting(&disturbances) else { continue };
        // What a snapshot does, it does every time, and nothing else does it.
        let is_repeated =
            |_| parting(&[]).is_none() && parting(&disturbances).as_ref() == Some(&difference);
        let is_certain = cause == Cause::ClockOrChance || (0..REPEATS).all(is_repeated);
        return finding(
            if is_certain { cause } else { Cause::ClockOrChance },
            difference,
            disturbances,
        );
    }
    finding(Cause::ClockOrChance, first, Vec::new())
}

/// The disturbances that would show each cause alone, the mildest first.
fn suspects(script: &Script) -> Vec<(Cause, Vec<(usize, Disturbance)>)> {
    let (pauses, rest): (Vec<_>, Vec<_>) =
        script.disturbances().iter().copied().partition(|&(_, what)| what == Disturbance::Pause);
    let only = |what| rest.iter().map(|&(place, _)| (place, what)).collect();
    let restores = rest.iter().rev().filter(|&&(_, what)| what != Disturbance::Snapshot);
    let restarts =
        restores.map(|&(place, _)| (Cause::LeftOut, vec![(place, Disturbance::Restart)]));
    let mut suspects = vec![
        (Cause::ClockOrChance, pauses),
        (Cause::ConfigureChanges, only(Disturbance::Configure)),
        (Cause::SnapshotChanges, only(Disturbance::Snapshot)),
    ];
    suspects.extend(restarts.take(MOST_RESTARTS_TRIED));
    suspects.push((Cause::RestoreKeeps, rest));
    suspects
}

/// The place of the message, and what each copy gave.
fn first_difference(expected: &Results, found: &Results) -> Option<(usize, String)> {
    let mut pairs = expected.given.iter().zip(&found.given).enumerate();
    let (place, (expected, found)) = pairs.find(|(_, (expected, found))| expected != found)?;
    let part = common_length(expected, found);
    // Where the two have parts of different names, one has a part that the other lacks.
    let has = |parts: &'_ [Part], name: &str| parts.iter().skip(part).any(|it| it.0 == name);
    let own = expected
        .get(part)
        .filter(|it| found.get(part).is_none_or(|other| other.0 == it.0 || !has(found, &it.0)));
    let name = &own.or(found.get(part))?.0;
    let [expected, found] =
        [expected, found].map(|it| it.get(part).filter(|it| it.0 == *name).map(|it| &it.1));
    let at = expected.zip(found).map_or(0, |(expected, found)| common_length(expected, found));
    let [expected, found] =
        [expected, found].map(|it| it.map_or("missing".into(), |it| excerpt(it, at)));
    Some((place, format!("{name} was {expected}, and is then {found}")))
}

fn common_length<T: PartialEq>(one: &[T], other: &[T]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

fn excerpt(bytes: &[u8], at: usize) -> String {
    let (start, end) = (at.saturating_sub(SHOWN), bytes.len().min(at + SHOWN));
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let text = String::from_utf8_lossy(&bytes[start..end]);
    let text = if text.contains('\u{fffd}') {
        format!("\"{}\"", bytes[start..end].escape_ascii())
    } else {
        format!("{text:?}")
    };
    format!("{}{text}{}", dots(start > 0), dots(end < bytes.len()))
}

//! Judges what the clients of a log saw.

use std::collections::HashMap;
use std::time::Duration;

use diarchy::protocol::Index;
use porcupine_rs::{CheckResult, Model, Operation, check_operations_timeout};

/// The checker's memory grows with the square of a history's length.
const STRETCH: usize = 2000;

/// A message that was answered. Times are on one clock.
#[derive(Clone, Debug)]
pub struct Append {
    pub message: Vec<u8>,
    pub called: i64,
    pub returned: i64,
    pub index: Index,
}

/// The state is the log's length, and an append names the place that it took.
#[derive(Clone)]
struct Log;

impl Model for Log {
    type State = usize;
    type Op = usize;
    type Metadata = ();

    fn init() -> usize {
        0
    }

    fn step(&length: &usize, &place: &usize) -> (bool, usize) {
        (place == length, length + 1)
    }
}

/// The log must be exactly the appends, each at its index, in an order that real time allows.
pub fn judge(appends: &[Append], log: &[(Index, Vec<u8>)]) -> Result<(), String> {
    let mut unseen: HashMap<_, _> = appends.iter().map(|it| (&it.message, it)).collect();
    let mut find = |(index, message): &(Index, Vec<u8>)| {
        let append = unseen.remove(message).filter(|append| append.index == *index);
        append.ok_or(format!("the output at {index} is repeated, moved or nobody's"))
    };
    let ordered: Vec<_> = log.iter().map(&mut find).collect::<Result<_, _>>()?;
    if let Some(lost) = unseen.values().next() {
        return Err(format!("the message answered with index {} is lost", lost.index));
    }
    // Of all that came before a stretch, only the one called last can contradict it.
    let mut carried: Option<&Append> = None;
    for stretch in ordered.chunks(STRETCH) {
        let all = || carried.iter().chain(stretch).copied();
        let operations: Vec<_> = all().enumerate().map(operation).collect();
        if check_operations_timeout(&operations, Duration::from_secs(60)) != CheckResult::Ok {
            return Err(format!(
                "the appends from index {} are not linearizable",
                stretch[0].index
            ));
        }
        carried = all().max_by_key(|append| append.called);
    }
    Ok(())
}

fn operation((place, append): (usize, &Append)) -> Operation<Log> {
    let (call_time, return_time) = (append.called, append.returned);
    Operation { client_id: None, call_time, return_time, op: place, metadata: None }
}

#[test]
fn the_judge_finds_a_loss_a_repeat_and_a_reordering() {
    let append = |number: i64| Append {
        message: number.to_string().into(),
        called: 10 * number,
        returned: 10 * number + 5,
        index: Index(number as u64),
    };
    let appends: Vec<_> = (0..STRETCH as i64 + 2).map(append).collect();
    let log: Vec<_> = appends.iter().map(|it| (it.index, it.message.clone())).collect();
    assert_eq!(judge(&appends, &log), Ok(()));
    assert!(judge(&appends, &log[1..]).unwrap_err().contains("lost"));
    assert!(judge(&appends, &[&log[..], &log[..1]].concat()).unwrap_err().contains("repeated"));
    for early in [7, STRETCH] {
        let mut appends = appends.clone();
        (appends[early].called, appends[early].returned) = (1, 2);
        assert!(judge(&appends, &log).unwrap_err().contains("not linearizable"));
    }
}

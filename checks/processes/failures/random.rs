//! Five nodes in three sites, under concurrent clients and a random run of faults.
//!
//! `DIARCHY_FAULT_SECONDS` sets its length, and `DIARCHY_FAULT_SEED` which faults come.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{env, thread};

use diarchy::client::{Client, Reading};
use diarchy::protocol::Index;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::process::Signal;

use super::history::{Append, judge};
use super::network::Sites;
use crate::harness::{Cluster, eventually};
use crate::needs;
use crate::operations::FIVE_SHRINKING;

const SITES: usize = 3;
const WRITERS: usize = 6;
const PAUSE: Duration = Duration::from_millis(30);
const LAST: &[u8] = b"the end";

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    KillAll,
    Stop,
    Freeze,
    Isolate,
    Deafen,
    Mute,
    CutLink,
    CutSite,
    Loss,
    Switchover,
}

use Fault::*;

const FAULTS: [Fault; 11] =
    [Kill, KillAll, Stop, Freeze, Isolate, Deafen, Mute, CutLink, CutSite, Loss, Switchover];

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect("it is a whole number"))
}

/// Host 0 of each site is for its clients.
fn place(name: &str) -> (usize, usize) {
    let &[site, host] = name.as_bytes() else { panic!("{name} is not a letter and a digit") };
    (usize::from(site - b'a'), usize::from(host - b'0'))
}

struct Nemesis<'a> {
    cluster: Cluster,
    sites: &'a Sites,
    down: Vec<&'static str>,
    rules: Vec<String>,
}

impl Nemesis<'_> {
    fn inflict(&mut self, fault: Fault, victim: &'static str, other: &str) {
        let [at, peer] = [victim, other].map(|name| self.cluster.address(name).ip());
        let site = format!("{}/24", Sites::address(place(victim).0, 0));
        let drop = |from: &dyn ToString, to: &dyn ToString| {
            format!("ip saddr {} ip daddr {} drop", from.to_string(), to.to_string())
        };
        let (anywhere, elsewhere) = ("0.0.0.0/0", format!("!= {site}"));
        match fault {
            Kill | Stop | Freeze if self.down.contains(&victim) => {}
            Kill => {
                assert_eq!(self.cluster.stop(victim, Signal::KILL).code, None, "it had crashed");
                self.down.push(victim);
            }
            KillAll => self.cluster.names().iter().for_each(|name| self.inflict(Kill, name, other)),
            Stop => {
                self.cluster.thaw(victim);
                self.cluster.stop(victim, Signal::TERM).exits(0);
                self.down.push(victim);
            }
            Freeze => self.cluster.freeze(victim),
            Isolate => self.rules.extend([drop(&at, &anywhere), drop(&anywhere, &at)]),
            Deafen => self.rules.push(drop(&anywhere, &at)),
            Mute => self.rules.push(drop(&at, &anywhere)),
            CutLink => self.rules.extend([drop(&at, &peer), drop(&peer, &at)]),
            CutSite => self.rules.extend([drop(&site, &elsewhere), drop(&elsewhere, &site)]),
            Loss => self.rules.push("numgen random mod 100 < 20 drop".into()),
            // Amid other faults it may well be refused.
            Switchover => {
                let said =
                    self.cluster.operate(&format!("switchover init --to {other} --timeout 1s"));
                assert!(matches!(said.code, Some(0 | 1)), "{said:?}");
            }
        }
        self.filter();
    }

    fn heal(&mut self) {
        self.rules.clear();
        self.filter();
        for name in std::mem::take(&mut self.down) {
            self.sites.site(place(name).0).within(|| self.cluster.start(name)).unwrap();
        }
        self.cluster.names().iter().for_each(|name| self.cluster.thaw(name));
    }

    fn filter(&self) {
        (0..SITES).for_each(|site| self.sites.site(site).filter(&self.rules).unwrap());
    }

    /// One or two faults at a time, each kind in turn. Gives how many there were.
    fn run(&mut self, length: Duration, seed: u64, answers: &AtomicU64) -> usize {
        let (mut random, since) = (ChaCha8Rng::seed_from_u64(seed), Instant::now());
        let (mut deck, mut count) = (Vec::new(), 0);
        let names = self.cluster.names();
        while since.elapsed() < length {
            let status = self.cluster.await_status("it can commit", |it| it["can_commit"] == true);
            for _ in 0..random.random_range(1..=2) {
                if deck.is_empty() {
                    deck.extend(FAULTS);
                    deck.shuffle(&mut random);
                }
                let role = *["sequencer", "processor", "anyone"].choose(&mut random).unwrap();
                let [anyone, other] = [(); 2].map(|()| *names.choose(&mut random).unwrap());
                let victim = names.iter().find(|&&name| status[role] == name).unwrap_or(&anyone);
                let fault = deck.pop().unwrap();
                eprintln!("{:.1?}: {fault:?}, on {victim} and {other}", since.elapsed());
                self.inflict(fault, victim, other);
                count += 1;
            }
            thread::sleep(Duration::from_millis(random.random_range(100..1500)));
            self.heal();
            let before = answers.load(SeqCst);
            eventually("commits resume", || (answers.load(SeqCst) > before).then_some(()));
        }
        count
    }
}

struct Clients {
    origin: Instant,
    answers: AtomicU64,
    is_over: AtomicBool,
}

impl Clients {
    fn write(&self, client: &Client, messages: impl Iterator<Item = Vec<u8>>) -> Vec<Append> {
        let (session, now) =
            (client.session().unwrap(), || self.origin.elapsed().as_nanos() as i64);
        let append = |message: Vec<u8>| {
            thread::sleep(PAUSE);
            let called = now();
            let index = session.submit(&message).unwrap().wait().unwrap().index;
            self.answers.fetch_add(1, SeqCst);
            Append { message, called, returned: now(), index }
        };
        messages.map(append).collect()
    }
}

/// Follows the log up to its last message.
fn read(client: &Client) -> Vec<(Index, Vec<u8>)> {
    let mut log: Vec<(Index, Vec<u8>)> = Vec::new();
    let mut tail = client.tail(Reading { follow: true, ..Reading::default() }).unwrap();
    while log.last().is_none_or(|(_, message)| message != LAST) {
        let output = tail.next().unwrap().unwrap();
        log.push((output.position.index, output.bytes.to_vec()));
    }
    log
}

#[test]
fn nothing_acknowledged_is_lost_repeated_or_reordered() {
    let Some(sites) = needs::or_skip(Sites::new(SITES, 3, Duration::from_millis(2))) else {
        return;
    };
    let length = Duration::from_secs(setting("DIARCHY_FAULT_SECONDS", 20));
    sites.site(SITES - 1).join().unwrap();
    let cluster = FIVE_SHRINKING.create_at(|name| {
        let (site, host) = place(name);
        (Sites::address(site, host), 7000).into()
    });
    let mut nemesis = Nemesis { down: cluster.names(), cluster, sites: &sites, rules: Vec::new() };
    nemesis.heal();

    let (answers, is_over) = Default::default();
    let clients = Arc::new(Clients { origin: Instant::now(), answers, is_over });
    let start =
        |number: usize| (clients.clone(), nemesis.cluster.client(), sites.site(number % SITES));
    let writers = (0..WRITERS).map(|number| {
        let (clients, client, site) = start(number);
        let write = move || {
            let counts = (0..).take_while(|_| !clients.is_over.load(SeqCst));
            clients.write(&client, counts.map(|count: u64| format!("{number} {count}").into()))
        };
        site.within(|| thread::spawn(write)).unwrap()
    });
    let readers = (0..SITES).map(|number| {
        let (_, client, site) = start(number);
        site.within(|| thread::spawn(move || read(&client))).unwrap()
    });
    let (writers, readers): (Vec<_>, Vec<_>) = (writers.collect(), readers.collect());

    let faults = nemesis.run(length, setting("DIARCHY_FAULT_SEED", 1), &clients.answers);
    clients.is_over.store(true, SeqCst);
    let cluster = &nemesis.cluster;
    let mut appends: Vec<_> = writers.into_iter().flat_map(|it| it.join().unwrap()).collect();
    appends.extend(clients.write(&cluster.client(), [LAST.to_vec()].into_iter()));
    eventually("the readers end", || readers.iter().all(|it| it.is_finished()).then_some(()));
    let logs: Vec<_> = readers.into_iter().map(|reader| reader.join().unwrap()).collect();
    logs.iter().for_each(|log| judge(&appends, log).unwrap());
    cluster.assert_outputs(
        logs[0].iter().flat_map(|(_, it)| [it, &b"\n"[..]].concat()).collect::<Vec<_>>(),
    );
    let term = &cluster.await_nodes("voters", &cluster.names())["term"];
    println!("{faults} faults, {term} terms and {} messages, all linearizable", appends.len());
}

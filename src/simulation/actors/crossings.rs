//! Counts how often a message crosses between sites on its way through a pipeline.
//!
//! Here only a crossing takes any time to speak of, so the time from submit to output gives the
//! number on the longest chain of messages that the output waited for.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::apps::Log;
use crate::client::{Conversation, Event, Handle, Reading, SessionState, TailState, TailStep};
use crate::protocol::Settings;
use crate::service::Which;
use crate::simulation::{Actor, Birth, Cast, ClusterPlan, Failure, Plan, Scene, Weather, Workload};

const CROSSING: Duration = Duration::from_millis(5);
const LOCAL: Duration = Duration::from_micros(10);

/// By then every stage has elected, and has moved to its upstream's processor.
const SETTLED: Duration = Duration::from_secs(20);

type Moment = Arc<OnceLock<Duration>>;

/// Runs stages of two nodes in each of two sites, with a client in the first and a reader beside
/// the last processor. Every stage starts in the first site, and must find its own place.
pub fn count_crossings(stages: usize, classic_layout: bool) -> Result<u32, Failure> {
    let recovery_time = Duration::from_secs(1);
    let settings = Settings { min_sites: 2, classic_layout, recovery_time, ..Settings::default() };
    let stage = ClusterPlan {
        disk_time: LOCAL,
        ..ClusterPlan::new(&[2, 2], 0, settings, &Workload::new(|| Log))
    };
    let mut plan = Plan::quiet(0, stage.clone(), SETTLED + Duration::from_secs(1));
    plan.weather = Weather { jitter: 0, ..Weather::fair(LOCAL, CROSSING) };
    (1..stages).for_each(|_| plan.add_stage(stage.clone()));

    let (sent, arrived) = (Moment::default(), Moment::default());
    let last_site = if classic_layout || stages.is_multiple_of(2) { "a" } else { "b" };
    plan.actors.push(cast("the client", 0, "a", &sent, |birth, sent| {
        let mut state = SessionState::new(birth.client, birth.routes, birth.timeout);
        state.open(Which::New, 2 * SETTLED).expect("a new client has room");
        Box::new(Sender { state, session: None, sent })
    }));
    plan.actors.push(cast("the reader", stages - 1, last_site, &arrived, |birth, arrived| {
        let reading = Reading { follow: true, ..Reading::default() };
        Box::new(Receiver { state: TailState::new(birth.routes, birth.timeout, reading), arrived })
    }));
    plan.run().failure.map_or(Ok(()), Err)?;
    let [sent, arrived] = [sent, arrived].map(|it| *it.get().expect("both actors are content"));
    Ok((arrived - sent).div_duration_f64(CROSSING).round() as u32)
}

fn cast(
    name: &str,
    cluster: usize,
    site: &str,
    moment: &Moment,
    make: fn(Birth, Moment) -> Box<dyn Actor>,
) -> Cast {
    let moment = moment.clone();
    let make = Arc::new(move |birth| make(birth, moment.clone()));
    Cast { name: name.into(), cluster, site: site.into(), drift: 0, make }
}

struct Sender {
    state: SessionState,
    session: Option<Handle>,
    sent: Moment,
}

impl Actor for Sender {
    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.state
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        while let Some(event) = self.state.next_event() {
            if let Event::Opened(handle, _) = event {
                self.session = Some(handle);
            }
        }
        if let Some(session) = self.session.take_if(|_| scene.now >= SETTLED) {
            self.state.submit(session, b"order").expect("the session is open");
            self.sent.get_or_init(|| scene.true_time);
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Duration> {
        self.session.map(|_| SETTLED)
    }

    fn is_content(&self, _: &Scene) -> bool {
        self.sent.get().is_some()
    }
}

struct Receiver {
    state: TailState,
    arrived: Moment,
}

impl Actor for Receiver {
    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.state
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        if let TailStep::Page(_) = self.state.step() {
            self.arrived.get_or_init(|| scene.true_time);
        }
        Ok(())
    }

    fn is_content(&self, _: &Scene) -> bool {
        self.arrived.get().is_some()
    }
}

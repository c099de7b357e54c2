//! An actor that submits messages, several at a time.

use std::sync::Arc;
use std::time::Duration;

use crate::client::{Conversation, Event, Handle, SessionState};
use crate::service::{ClientId, SessionId, SessionRefusal, Which};
use crate::simulation::{Actor, Birth, Cast, Dice, Failure, Reach, Scene, Workload};

const MOST_UNANSWERED: u64 = 8;
const LONG_EXPIRY: Duration = Duration::from_secs(86_400);

#[derive(Clone)]
struct Habits {
    /// If it has one, each process resumes the session of the one before.
    session_name: Option<String>,
    expiry: Duration,
    longest_pause: Duration,
    largest_burst: u64,
    workload: Workload,
}

struct Writer {
    habits: Habits,
    client: ClientId,
    state: SessionState,
    handle: Option<Handle>,
    session: Option<SessionId>,
    unanswered: u64,
    next_burst: Duration,
    /// It has sent a message since the calm.
    is_done: bool,
}

pub fn writer(
    number: u32,
    site: String,
    workload: &Workload,
    timeout: Duration,
    dice: &mut Dice,
) -> Cast {
    let name = format!("writer {number}");
    let habits = Habits {
        session_name: dice.percent(40).then(|| name.clone()),
        expiry: if dice.percent(15) { timeout * 4 } else { LONG_EXPIRY },
        longest_pause: timeout / 2 * dice.pick(&[1, 2, 4, 8]),
        largest_burst: dice.pick(&[1, 3, 6]),
        workload: workload.clone(),
    };
    let make = move |birth: Birth| -> Box<dyn Actor> {
        Box::new(Writer {
            habits: habits.clone(),
            client: birth.client,
            state: SessionState::new(birth.client, birth.routes, birth.timeout),
            handle: None,
            session: None,
            unanswered: 0,
            next_burst: Duration::ZERO,
            is_done: false,
        })
    };
    Cast { name, cluster: 0, site, drift: 20, make: Arc::new(make) }
}

impl Writer {
    fn on_event(&mut self, event: Event, scene: &mut Scene) -> Result<(), Failure> {
        let oracle = &mut *scene.oracle;
        match event {
            Event::Opened(_, opened) => {
                oracle.tally(Reach::SessionResumed, (opened.committed > 0).into());
                self.session = Some(opened.id);
            }
            Event::Committed { number, reply, .. } => {
                let session = self.session.expect("only an open session takes messages");
                oracle.tally(Reach::Reply, reply.is_some().into());
                oracle.answered((self.client, session, number), reply)?;
                self.unanswered -= 1;
            }
            Event::Ended(_, ended) => {
                match ended.why {
                    SessionRefusal::Expired if self.habits.expiry < LONG_EXPIRY => {
                        oracle.note(Reach::SessionExpired);
                        self.habits.session_name = None;
                    }
                    // By a late `Open` from the process before.
                    SessionRefusal::TakenOver if self.habits.session_name.is_some() => {}
                    _ => return Err(Failure::new("sessions", format!("a session ends: {ended}"))),
                }
                (self.handle, self.session, self.unanswered) = (None, None, 0);
                self.is_done = false;
            }
        }
        Ok(())
    }

    fn may_send(&self) -> bool {
        self.session.is_some() && self.unanswered < MOST_UNANSWERED && !self.is_done
    }
}

impl Actor for Writer {
    fn conversation(&mut self) -> &mut dyn Conversation {
        &mut self.state
    }

    fn turn(&mut self, scene: &mut Scene) -> Result<(), Failure> {
        while let Some(event) = self.state.next_event() {
            self.on_event(event, scene)?;
        }
        if self.handle.is_none() {
            let which = self.habits.session_name.as_deref().map_or(Which::New, Which::Named);
            self.handle = self.state.open(which, self.habits.expiry).ok();
        }
        if let (Some(handle), Some(session)) = (self.handle, self.session)
            && self.may_send()
            && (scene.is_calm || self.next_burst <= scene.now)
        {
            for _ in 0..=scene.dice.below(self.habits.largest_burst) {
                let message = self.habits.workload.message(scene.dice);
                let Ok(number) = self.state.submit(handle, &message) else { break };
                scene.oracle.sent((self.client, session, number), message.into());
                self.unanswered += 1;
            }
            self.is_done = scene.is_calm;
            self.next_burst = scene.now + scene.dice.up_to(self.habits.longest_pause);
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Duration> {
        self.may_send().then_some(self.next_burst)
    }

    fn is_content(&self, _: &Scene) -> bool {
        self.is_done && self.unanswered == 0
    }
}

//! Decides when a contender renews, and for how long it may act.

use std::time::Duration;

use crate::protocol::Index;
use crate::service::leases::{Intent, LeaseAnswer, LeaseRequest, Standing, Terms, Token};

/// How much slower a holder's clock may run than that of any node. It gives up that much early.
///
/// chrony slews a clock by 8.33% at the most, and a node times leases on one that is not slewed.
pub const DRIFT_PERCENT: u32 = 10;

/// The more often it renews, the more of the ttl is left to ride out a failover.
const RENEWALS_PER_TTL: u32 = 10;
/// A contender that missed the news of a vacancy still takes over within this.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// The pause while a request is unanswered, or the lease is vacant.
const RETRY: Duration = Duration::from_millis(50);

/// The right to act until a time on the holder's own clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grant {
    pub token: Token,
    pub until: Duration,
}

/// The pure logic of one contender. Its clock must count time suspended, and never go back.
///
/// A request's number is the microsecond in which it was made, so an answer tells from when to count.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Holder {
    terms: Terms,
    instance: u64,
    progress: u64,
    grant: Option<Grant>,
    /// The index and the standing of the newest answer.
    seen: Index,
    standing: Option<Standing>,
    /// The numbers of the latest request that was made, answered, and given up.
    sent: u64,
    answered: Option<u64>,
    resigned: u64,
    is_urgent: bool,
    leaving: Option<Leaving>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Leaving {
    Asking { failed: bool },
    Done,
}

impl Holder {
    /// `instance` must be fresh and random.
    pub fn new(terms: Terms, instance: u64) -> Self {
        Self {
            terms,
            instance,
            progress: 0,
            grant: None,
            seen: Index::ZERO,
            standing: None,
            sent: 0,
            answered: None,
            resigned: 0,
            is_urgent: true,
            leaving: None,
        }
    }

    pub fn grant(&self, now: Duration) -> Option<Grant> {
        self.grant.filter(|grant| now < grant.until)
    }

    /// What the cluster said last, unless that was longer ago than a lease lasts.
    pub fn standing(&self, now: Duration) -> Option<Standing> {
        self.standing.filter(|_| self.answered.is_some_and(|number| now < self.end_of(number)))
    }

    pub fn set_progress(&mut self, progress: u64) {
        self.progress = progress;
    }

    /// Gives up the lease as a fault, and waits for it again. Stop acting first.
    pub fn resign(&mut self) {
        if self.grant.take().is_some() {
            (self.resigned, self.is_urgent) = (self.sent, true);
        }
    }

    /// Gives up the lease, and contends no more. Stop acting first.
    pub fn leave(&mut self, failed: bool) {
        if self.leaving.is_none() {
            (self.grant, self.resigned, self.is_urgent) = (None, self.sent, true);
            self.leaving = Some(Leaving::Asking { failed });
        }
    }

    pub fn has_left(&self) -> bool {
        self.leaving == Some(Leaving::Done)
    }

    /// Makes the next request due now, because the latest may have been lost.
    pub fn hurry(&mut self) {
        self.is_urgent = true;
    }

    /// The request that is due, if one is. Its lease counts from `now`, however late it is sent.
    pub fn next_request(&mut self, now: Duration) -> Option<LeaseRequest> {
        self.advance_to(now);
        self.next_request_at().filter(|&due| due <= now)?;
        (self.sent, self.is_urgent) = (now.as_micros() as u64, false);
        let intent = if let Some(Leaving::Asking { failed }) = self.leaving {
            Intent::Leave { failed }
        } else {
            // One that is heard but cannot hear would keep a lease that it knows nothing of.
            if self.standing(now).is_none() {
                self.resigned = self.sent;
            }
            Intent::Renew { progress: self.progress, seen: self.seen, resigned: self.resigned }
        };
        let (terms, instance) = (self.terms.clone(), self.instance);
        Some(LeaseRequest { terms, instance, number: self.sent, intent })
    }

    pub fn receive(&mut self, now: Duration, answer: LeaseAnswer) {
        self.advance_to(now);
        let LeaseAnswer { instance, number, index, standing } = answer;
        if instance != self.instance || index <= self.seen {
            return;
        }
        let is_news = self.standing(now) != Some(standing);
        (self.seen, self.standing) = (index, Some(standing));
        self.answered = self.answered.max(Some(number));
        match standing {
            Standing::Absent if self.leaving.is_some() && number > self.resigned => {
                self.leaving = Some(Leaving::Done);
            }
            _ if self.leaving.is_some() => {}
            Standing::Holding(token) if number > self.resigned => {
                let until = self.end_of(number).max(self.grant.map_or(now, |grant| grant.until));
                self.grant = (now < until).then_some(Grant { token, until });
            }
            Standing::Holding(_) => {}
            _ => {
                self.resign();
                self.is_urgent |=
                    is_news && matches!(standing, Standing::Vacant | Standing::Absent);
            }
        }
    }

    /// None once it has left.
    pub fn next_request_at(&self) -> Option<Duration> {
        let usual = (self.terms.ttl / RENEWALS_PER_TTL).min(LONGEST_PAUSE);
        let is_settled = self.leaving.is_none()
            && !matches!(self.standing, Some(Standing::Vacant | Standing::Absent));
        // Not only the latest request's answer, which on a slow link never comes before the retry.
        let answered = self.answered.filter(|&it| it == self.sent || it > self.resigned);
        let sent = Duration::from_micros(self.sent);
        let retry = sent + usual.min(RETRY);
        let due = match answered.filter(|_| is_settled) {
            _ if self.is_urgent => sent + Duration::from_micros(1),
            Some(answered) => retry.max(Duration::from_micros(answered) + usual),
            None => retry,
        };
        (!self.has_left()).then_some(due)
    }

    /// A lease that has run out is never taken up again: the next spell gets a new token.
    fn advance_to(&mut self, now: Duration) {
        if self.grant(now).is_none() {
            self.resign();
        }
    }

    /// No node can have applied a request before it was made. Protects `one-holder`.
    fn end_of(&self, number: u64) -> Duration {
        Duration::from_micros(number) + self.terms.ttl * (100 - DRIFT_PERCENT) / 100
    }
}

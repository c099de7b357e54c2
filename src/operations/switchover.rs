//! Moves the sequencer's role.

use super::operator::member;
use super::{Error, Operator};
use crate::client::Report;
use crate::protocol::{NodeId, Order, Term};

impl Operator {
    /// Makes `name` the sequencer, and its site the preferred one. Gives the term that it leads.
    pub fn switch_over(&self, name: &str) -> Result<Term, Error> {
        let report = self.settled(|_| true)?;
        let report = self.hand_over_to(member(&report.roster, name)?.id)?;
        Ok(report.term().unwrap_or_default())
    }

    pub(super) fn hand_over_to(&self, node: NodeId) -> Result<Report, Error> {
        let leads = |report: &Report| report.sequencer().is_some_and(|it| it.id == node);
        self.carry_out(Order::Switchover(node), leads)
    }
}

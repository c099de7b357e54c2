//! Who has acted as the holder of the lease, in true time.

use std::time::Duration;

use crate::models::Property;
use crate::service::leases::Token;
use crate::simulation::Failure;

/// A controller that dies or is frozen is taken to act until its own clock would have stopped it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenure {
    pub id: String,
    pub token: Token,
    pub from: Duration,
    pub until: Duration,
}

#[derive(Debug, Default)]
pub struct Tenures(Vec<Tenure>);

impl Tenures {
    pub fn all(&self) -> &[Tenure] {
        &self.0
    }

    /// Takes a new tenure, or a new end for the latest, and says whether it was new.
    pub fn record(&mut self, tenure: Tenure) -> Result<bool, Failure> {
        let Tenure { id, token, from, until } = &tenure;
        let (property, fault) = match self.0.last_mut() {
            Some(last) if (&last.id, last.token) == (id, *token) && *from <= last.until => {
                last.until = *until;
                return Ok(false);
            }
            Some(last) if *from < last.until => {
                (Property::OneHolder, format!("while {} acts until {:?}", last.id, last.until))
            }
            Some(last) if *token <= last.token => {
                (Property::TokensRise, format!("after a tenure with token {}", last.token))
            }
            _ => {
                self.0.push(tenure);
                return Ok(true);
            }
        };
        let sentence = format!("{id} acts with token {token} at {from:?}, {fault}");
        Err(Failure::new(property.name(), sentence))
    }
}

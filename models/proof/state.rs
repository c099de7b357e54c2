//! The state of the proved protocol.
//!
//! A node's part is what it has flushed, so a crash changes nothing. There is no network: a message
//! only tells of something that has happened, and an action may use that at any later time, any
//! number of times or never.

use crate::formula::{Bool, Map, Value, Values, all, truth};
use crate::guards::Stored;
use crate::vocabulary::*;

macro_rules! state {
    ($($(#[$doc:meta])* $name:ident: $key:ty => $value:ty = $initial:expr;)*) => {
        #[derive(Clone)]
        pub struct State {
            $($(#[$doc])* pub $name: Map<$key, $value>,)*
        }

        impl State {
            pub fn initial() -> Self {
                Self { $($name: Map::new($initial),)* }
            }

            pub fn any() -> Self {
                Self { $($name: Map::any(stringify!($name)),)* }
            }

            pub fn is(&self, other: &Self) -> Bool {
                all([$(self.$name.is(&other.$name),)*])
            }
        }
    };
}

state! {
    /// While a node is in doubt, its term, vote and claim are those that it has forgotten.
    term: Node => Term = |_| term_of(founding());
    has_voted: Node => Bool = |_| truth(false);
    vote: Node => Node = |node| node;
    log: Node => Entry = |_| root();
    claim: Node => Entry = |_| root();
    damaged: Node => Bool = |_| truth(false);
    in_doubt: Node => Bool = |_| truth(false);
    /// The last entry that it takes as committed, and may apply.
    commit: Node => Entry = |_| root();
    waived: Node => Bool = |_| truth(false);

    made: Entry => Bool = |entry: Entry| entry.is(root());
    made_under_waiver: Entry => Bool = |_| truth(false);
    /// It has committed by the commit rule, and not just along with a later entry.
    decided: Entry => Bool = |_| truth(false);
    asked: Reign => Bool = |_| truth(false);
    won: Reign => Bool = |reign: Reign| reign.is(founding());
    /// Where its sequencer's log ends.
    tip: Reign => Entry = base;
    voted: (Node, Reign) => Bool = |_| truth(false);
    acked: (Node, Term, Entry) => Bool = |_| truth(false);
}

impl State {
    /// What `node` reads on its disk. In doubt, that may be anything.
    pub fn stored(&self, node: Node) -> Stored<Formulas> {
        let in_doubt = self.in_doubt.at(node);
        Stored {
            term: in_doubt.select(Term::any(), self.term.at(node)),
            has_voted: in_doubt.select(Bool::any(), self.has_voted.at(node)),
            vote: in_doubt.select(Node::any(), self.vote.at(node)),
            claim: in_doubt.select(Entry::any(), self.claim.at(node)),
            log: self.log.at(node),
            damaged: self.damaged.at(node),
            in_doubt,
        }
    }

    /// The only acknowledgements that matter are those of an entry in its own term.
    pub fn vouched(&self, node: Node, entry: Entry) -> Bool {
        self.acked.at((node, term(entry), entry))
    }

    pub fn set_ballot(&mut self, node: Node, term: Term, vote: Node) {
        self.term.set(node, term);
        self.has_voted.set(node, truth(true));
        self.vote.set(node, vote);
    }

    /// A damaged node goes on answering for the log that it had.
    pub fn set_log(&mut self, node: Node, log: Entry) {
        self.log.set(node, log);
        self.claim.set(node, self.damaged.at(node).select(self.claim.at(node), log));
    }
}

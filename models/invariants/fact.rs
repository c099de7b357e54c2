//! What a node can be seen to do.

use crate::models::{Misstep, Property};
use crate::protocol::{Entry, Index, NodeId, Term, Txid};

/// Something that one node did. It stays true whatever happens later.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// It asked for votes.
    Stood(Term),
    /// It endorsed this candidate, was asked for its vote, and did not give it.
    Refused(Term, NodeId),
    /// It won an election.
    Elected(Term),
    /// It sent what only a sequencer sends.
    Led(Term),
    /// It wrote, sent or applied this entry, after one of the term `previous`.
    Holds {
        index: Index,
        previous: Term,
        entry: Entry,
    },
    /// Its disk has this entry, and the earlier ones of the same term.
    Stored(Txid),
    /// It said that this term's log is committed so far.
    Announced(Term, Index),
    Applied(Txid),
    /// It applied the entry at `next` straight after the one at `last`.
    Skipped {
        last: Index,
        next: Index,
    },
    /// Its application starts from a snapshot that ends here.
    Restored(Txid),
    /// It did what the proof does not cover.
    Misstepped(Misstep),
    /// It began its read of this number.
    ReadBegan(u8),
    /// It answered that read from the entries up to here.
    Read(u8, Txid),
    /// An operator waived the site clause.
    Waived,
    /// It reached a witness.
    Reached(Property),
}

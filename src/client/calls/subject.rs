//! How an answer finds its call.

use crate::service::kv::WriteId;
use crate::service::{Answer, KeyedRequest, Response};

/// What a request and its answer have in common. An answer ends every open call of its subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// A number from [`super::Caller::new_tag`], which the node sends back.
    Tag(u64),
    Once {
        key: [u8; 16],
        message: [u8; 16],
    },
    Lease {
        instance: u64,
        number: u64,
    },
    LeaseList,
    Write(WriteId),
}

impl Subject {
    /// A `Response::Answers` has been split, and holds one answer.
    pub fn of(response: &Response) -> Option<Self> {
        Some(match response {
            Response::Answers(answers) => match *answers.first()? {
                Answer::Marked { tag, .. } | Answer::Read { tag, .. } => Self::Tag(tag),
                Answer::Written { id, .. } => Self::Write(id),
                Answer::Once(KeyedRequest { key, message }, _) => Self::Once { key, message },
                Answer::Lease(ref it) => Self::Lease { instance: it.instance, number: it.number },
                _ => return None,
            },
            Response::Leases(_) => Self::LeaseList,
            _ => return None,
        })
    }
}

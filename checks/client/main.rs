//! The client's pure logic, on virtual time.

mod nodes;
mod reports;
mod retrying;
mod tailing;
mod turmoil;

//! A refusal reaches a client that sends all of its request before it reads.

use crate::harness::ONE;

#[test]
fn a_large_body_and_a_wrong_method_get_their_status_and_error() {
    let cluster = ONE.create().with_http().started();
    let large = vec![b'x'; 32 << 20];
    cluster.call_with("a1", "POST /submit", "", &large).fails(413, "the limit of a body");
    cluster.http("a1", "POST /submit", "", &large).fails(401, "Authorization");
    cluster.http("a1", "POST /nowhere", "", &large).fails(404, "the paths are");
    cluster.http("a1", "POST /health", "", &large).fails(405, "does not take POST");
    for request in ["GET /submit", "POST /tail", "PUT /leases/grid", "DELETE /metrics"] {
        cluster.call("a1", request, "").fails(405, "does not take");
    }
}

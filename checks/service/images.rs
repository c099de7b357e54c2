//! What logs and snapshots hold. Later releases must read these same bytes.

use diarchy::service::{Command, Operation, Outputs, SessionId, Which};
use diarchy::{
    protocol::Index,
    service::SessionRefusal::{Expired, TakenOver},
};

use crate::replica::{ALICE, BOB, EXPIRY, Lengths, Replica};

/// Bob has taken over `day` from Alice, and each has committed one message in it.
const IMAGE: &str = "011e000180a7bbb38d1d0101626f622e2e2e2e2e01010364617902f28b92e69bd79dc3570104037272721e003c0001036461790100331e001f00000000000000000180a094a58d1d01027b7de78cb3959dfdcd929e0100000000000000000000006c656e67746873";

fn handed_over() -> (Replica, SessionId) {
    let mut replica = Replica::running(Lengths);
    let (session, _) = replica.open(ALICE, Which::Named("day")).unwrap();
    replica.submit((ALICE, session), (1, 0), "1").unwrap();
    replica.clock += EXPIRY / 2;
    replica.open(BOB, Which::Named("day")).unwrap();
    replica.submit((BOB, session), (2, 1), "3").unwrap();
    (replica, session)
}

fn image(replica: &mut Replica) -> Vec<u8> {
    replica.service.snapshot().unwrap()
}

fn restored(image: &[u8], like: &Replica) -> Replica {
    let mut replica = Replica { index: like.index, clock: like.clock, ..Replica::running(Lengths) };
    replica.service.restore(image).unwrap();
    replica
}

#[test]
fn the_pinned_image_is_written_and_restores() {
    let (mut original, session) = handed_over();
    assert_eq!(hex::encode(image(&mut original)), IMAGE);

    let mut replica = restored(&hex::decode(IMAGE).unwrap(), &original);
    assert_eq!(replica.submit((BOB, session), (2, 1), "3"), Ok((Index(4), "rrr".into())));
    assert_eq!(replica.submit((ALICE, session), (3, 2), "1"), Err(TakenOver));
    assert_eq!(replica.open(ALICE, Which::Named("day")), Ok((session, 2)));
}

#[test]
fn spent_names_are_kept_in_the_same_bits() {
    let (mut original, _) = handed_over();
    original.clock += 2 * EXPIRY;
    original.session(ALICE);
    let image = image(&mut original);
    assert_eq!((image.len(), crc32c::crc32c(&image)), (131_185, 2_525_480_686));
    assert_eq!(restored(&image, &original).open(BOB, Which::Named("day")), Err(Expired));
}

#[test]
fn an_image_is_of_the_moment_it_was_asked_for() {
    let (mut replica, session) = handed_over();
    let earlier = replica.service.snapshot().unwrap();
    replica.submit((BOB, session), (3, 2), "1").unwrap();
    assert_eq!(hex::encode(earlier), IMAGE);
}

#[test]
fn a_short_or_newer_image_is_refused() {
    let (mut replica, mut image) = (Replica::running(Lengths), hex::decode(IMAGE).unwrap());
    assert!((0..image.len()).all(|length| replica.service.restore(&image[..length]).is_err()));
    image[0] += 3;
    assert!(replica.service.restore(&image).unwrap_err().to_string().contains("upgrade"));
}

#[test]
fn commands_are_pinned() {
    let session = SessionId(Index(300));
    let open = |which| Operation::Open { tag: 9, which, expiry: EXPIRY };
    for (operation, payload, pinned) in [
        (Operation::Submit { session, number: 5, answered: 3 }, "hi", "00ac0205036869"),
        (open(Which::New), "", "0109003c00"),
        (open(Which::Named("day")), "", "010901036461793c00"),
        (open(Which::Existing(session)), "", "010902ac023c00"),
        (Operation::Close { session }, "", "02ac02"),
        (Operation::Touch { session }, "", "03ac02"),
    ] {
        let command = Command { client: ALICE, operation, payload: payload.as_bytes() };
        let bytes = [&ALICE.0[..], &hex::decode(pinned).unwrap()].concat();
        assert_eq!(command.encode(), bytes);
        assert_eq!(Command::decode(&bytes), Some(command));
    }
}

#[test]
fn outputs_are_pinned() {
    let mut outputs = Outputs::default();
    outputs.begin(Index(300));
    outputs.push("hi");
    outputs.push("");
    assert_eq!(hex::encode(outputs.take(Index(300)).records), "ac0200026869ac020100");
}

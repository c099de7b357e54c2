//! When a read is fresh.

use diarchy::protocol::{Effect, Envelope, Incarnation, Input, Message, Reads, Txid};

use crate::story::{Story, THREE};

/// Those that `name` would send now, in answer to a1.
fn answers(story: &Story, name: &str, probe: Option<Effect>) -> Vec<Envelope> {
    let Some(Effect::Send { to, message }) = probe else { panic!("it asks nobody") };
    assert_eq!(story.names(to), "a2 a3");
    let asked = story.probe(name);
    let sent = story.probe(name).hear("a1", message).into_iter();
    let letters = sent.map(|(_, message)| asked.letter(name, message));
    letters.map(|it| if let Input::Message(mail) = it { mail } else { unreachable!() }).collect()
}

fn last(story: &Story) -> Option<Txid> {
    Some(story.node("a1").log().last())
}

#[test]
fn a_read_waits_for_a_majority_and_for_what_that_majority_has() {
    let mut story = Story::running(THREE);
    let (before, mut reads) = (story.node("a1").clone(), Reads::new(u64::MAX));
    story.commit("x");
    let mail = answers(&story, "a2", reads.begin(&before)).remove(0);
    assert_eq!(reads.take_fresh(story.node("a1")), None);
    reads.on_message(&Envelope { incarnation: Incarnation(999), ..mail.clone() });
    assert_eq!(reads.take_fresh(story.node("a1")), None);
    reads.on_message(&mail);
    assert_eq!(reads.take_fresh(&before), None);
    assert_eq!(reads.take_fresh(story.node("a1")), last(&story));
    assert_eq!((reads.open_rounds(), reads.ask(&before)), (0, None));
}

#[test]
fn an_answer_serves_earlier_rounds_and_no_later_one() {
    let (story, mut reads) = (Story::running(THREE), Reads::new(u64::MAX));
    let node = story.node("a1");
    let mails = [(); 3].map(|()| answers(&story, "a2", reads.begin(node)).remove(0));
    reads.on_message(&mails[1]);
    assert_eq!([(); 3].map(|()| reads.take_fresh(node)), [last(&story), last(&story), None]);
    reads.on_message(&mails[1]);
    let unasked = Message::LogEnd { nonce: 2, last: Txid::default() };
    reads.on_message(&Envelope { message: unasked, ..mails[2].clone() });
    assert_eq!(reads.take_fresh(node), None);
    reads.on_message(&mails[2]);
    assert_eq!(reads.take_fresh(node), last(&story));
}

#[test]
fn a_damaged_node_counts_only_once_it_is_repaired() {
    let (mut story, mut reads) = (Story::running(THREE), Reads::new(0));
    story.commit("x");
    let whole = story.node("a1").clone();
    story.damage("a1", 1);
    story.damage("a2", 1);
    let probe = reads.begin(story.node("a1"));
    assert_eq!(answers(&story, "a2", probe.clone()), []);
    reads.on_message(&answers(&story, "a3", probe)[0]);
    assert_eq!(reads.take_fresh(&whole), None);
    reads.ask(&whole);
    assert_eq!(reads.take_fresh(&whole), Some(whole.log().last()));
}

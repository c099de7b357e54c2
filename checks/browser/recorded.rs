//! Simulated and recorded runs, which may be long and hold any text.

use diarchy::models::Happening;
use diarchy::protocol::{Index, Input, Message, Term, Timer};
use fantoccini::key::Key;

use crate::explorer::{Explorer, diarchy};
use crate::page::Page;
use crate::runs::Run;

#[test]
fn names_and_payloads_that_are_markup_stay_text() {
    const PAYLOAD: &str = "</script><!-- story --><img src=x onerror=document.body.remove()>";
    let Some(page) = Page::open() else { return };
    let mut run = Run::elect([("<u>", "<u>&amp;"), ("b1", "b"), ("c1", "c")]);
    run.recording.title = "<u>title".into();
    run.recording.failure = Some("<u>badly\u{1}".into());
    run.give(0, Input::Propose(PAYLOAD.into()));
    let trace = run.save(page.folder.path());
    let is_text = || {
        page.shows(".payload", PAYLOAD);
        page.shows("#headline", "The run fails <u>badly");
        page.shows(".lane text", "<u>");
        page.shows(".site-name", "site <u>&amp;");
        page.shows(".scope", "<u>title");
        assert_eq!(page.texts("u, img"), [""; 0]);
    };

    let explorer = Explorer::start(&[trace.to_str().unwrap()]);
    page.go(&explorer.url);
    is_text();
    page.click("#save-page");
    page.go_to_file(&page.downloaded("u-title.html"));
    is_text();
    assert_eq!(diarchy(page.folder.path(), "explore run.json --export run.html").0, 0);
    page.go_to_file(&page.folder.path().join("run.html"));
    is_text();
    page.click("#save-svg");
    page.go_to_file(&page.downloaded("u-title.svg"));
    page.shows(".site-name", "site <u>&amp;");
}

#[test]
fn a_run_of_100_000_steps_draws_only_what_is_in_view_and_can_be_filtered() {
    let Some(page) = Page::open() else { return };
    let mut run = Run::elect([("a1", "a"), ("b1", "b"), ("c1", "c")]);
    for beat in 0.. {
        run.give(0, Input::Timer(Timer::Heartbeat));
        if beat % 100 == 0 {
            run.give(0, Input::Propose(format!("order {beat}").into()));
        }
        if run.steps() > 100_000 {
            break;
        }
    }
    run.kill(0);
    [1, 2].into_iter().for_each(|node| run.give(node, Input::Timer(Timer::NoSequencer)));
    let explorer = Explorer::start(&[run.save(page.folder.path()).to_str().unwrap()]);
    let hidden = || -> usize {
        let digits = page.texts(".filters summary")[0].replace(|it: char| !it.is_numeric(), "");
        digits.parse().unwrap_or(0)
    };

    page.go(&explorer.url);
    page.shows("#headline", "No property is broken in this run of 100,");
    assert!((90_000..100_000).contains(&hidden()), "{} steps are hidden", hidden());
    page.press('e');
    page.shows(".row.now", "becomes sequencer of term 1");
    page.press('e');
    page.shows(".row.now", "becomes sequencer of term 2");
    page.shows("[data-node='a1']", "down");
    page.press_with_shift('x');
    page.shows(".row.now", "a1 goes down");
    page.click(".jumps summary");
    page.shows("[data-jumps=Crashes]", "a1 goes down");
    page.click("[data-jumps=Elections] li:last-child button");

    page.press('h');
    assert_eq!(hidden(), 0);
    page.shows(".row.now", "becomes sequencer of term 2");
    page.run("document.querySelector('.scroller').scrollTop = 20_000", &[]);
    page.shows(".message .label", "Heartbeat t1");
    assert!(page.texts(".scroller svg *").len() < 1000);
    assert_eq!(
        page.texts(".scroller .lost"),
        [""; 0],
        "every heartbeat is paired with its arrival"
    );

    page.click(".filters summary");
    page.click("[name='c1']");
    assert_eq!(page.texts(".lane text"), ["a1", "b1"]);
    assert!(page.texts(".row .cause").iter().all(|row| !row.starts_with("c1")));
    page.click("[name='Heartbeat']");
    assert!(page.texts(".message .label").iter().all(|label| !label.starts_with("Heartbeat")));
    page.press(Key::End);
    page.link_with(&format!("#file&at={}", run.steps()));
}

#[test]
fn a_simulation_opens_on_its_failure() {
    let Some(page) = Page::open() else { return };
    let simulate = "simulate --lying-disks --seeds 0..8 --trace-out seed.json";
    assert_eq!(diarchy(page.folder.path(), simulate).0, 1);
    let explorer = Explorer::start(&[page.folder.path().join("seed.json").to_str().unwrap()]);
    page.go(&explorer.url);
    page.shows(".banner.violated .scope", "seed ");
    let faults = page.texts("[data-jumps=Faults] button");
    assert!(faults.iter().any(|it| it.contains(" s: make the disk of ")), "{faults:?}");
    page.shows(".branching", "cannot be branched");
    assert_ne!(page.texts(".inspector h2")[0], "Step 0");
}

fn export(page: &Page, run: &Run, name: &str) {
    run.save(page.folder.path());
    assert_eq!(diarchy(page.folder.path(), &format!("explore run.json --export {name}.html")).0, 0);
    page.go_to_file(&page.folder.path().join(format!("{name}.html")));
}

#[test]
fn a_crash_keeps_what_was_flushed_and_a_broken_guard_is_explained() {
    let Some(page) = Page::open() else { return };
    let mut run = Run::elect([("a1", "a"), ("b1", "b"), ("c1", "c")]);
    run.give(0, Input::Propose("flushed".into()));
    let mut unflushed = run.recording.moments.last().unwrap().clone();
    (unflushed.node, unflushed.what) =
        (run.recording.moments[0].node, Happening::Input(Input::Propose("in memory".into())));
    run.recording.moments.push(unflushed);
    run.kill(0);
    run.restart_empty(0);
    export(&page, &run, "crash");
    let cause = "a1 restarts with term 0 and no vote, though it had term 1 and a vote for a1. \
                 The proof requires that a node's term never falls";
    page.shows("#headline", cause);
    page.shows("ol.decisive li:first-child", "a1 has term 1 and a vote for a1");
    page.shows("ol.decisive li:nth-child(2)", "a1 goes down");

    page.press(Key::Up);
    page.shows("[data-node='a1'] .role-of", "down");
    assert_eq!(page.texts("[data-node='a1'] :is(.term, .vote)"), ["1", "a1"]);
    assert_eq!(page.texts(".logs tr:first-child .flushed"), ["1:1", "1:2"]);
    assert_eq!(page.texts(".logs tr:first-child del"), ["1:3"]);
}

#[test]
fn a_run_of_a_core_with_other_rules_is_said_to_diverge() {
    let Some(page) = Page::open() else { return };
    let nodes = [("a1", "a"), ("b1", "b"), ("c1", "c")];
    let mut cut_short = Run::elect(nodes);
    cut_short.recording.note_divergence("b1", 7);
    export(&page, &cut_short, "cut-short");
    page.shows(".banner.unsure #headline", "diverges");
    page.shows("#diverged", "the record of b1");

    // As if the core that made it had had c1 acknowledge an entry that it never got.
    let mut run = Run::elect(nodes);
    run.give(0, Input::Timer(Timer::Heartbeat));
    run.kill(2);
    run.give(0, Input::Propose("lost".into()));
    let parting = run.steps() + 1;
    run.send(2, 1, Message::Ack { term: Term(1), index: Index(3), aside: false });
    export(&page, &run, "parted");
    assert_eq!(diarchy(page.folder.path(), "replay run.json").0, 1);
    page.shows(".banner.unsure #headline", "diverges");
    page.shows(
        "#diverged",
        &format!("Step {parting}: a message arrives that this core does not send"),
    );
    page.shows("#properties", "Not judged");
}

#[test]
fn fifteen_nodes_leave_the_words_in_sight() {
    const OUT_OF_SIGHT: &str = "
        const room = document.querySelector('.scroller');
        const names = [...room.querySelectorAll('.lane text')].map((it) => it.getBoundingClientRect());
        const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right;
        return room.scrollWidth > room.clientWidth || names.some((a) => names.some((b) => meet(a, b)))";
    let Some(page) = Page::open() else { return };
    let names: [String; 15] = std::array::from_fn(|at| format!("node{at}"));
    let nodes: [_; 15] = std::array::from_fn(|at| (&*names[at], ["a", "b", "c"][at / 5]));
    export(&page, &Run::elect(nodes), "wide");
    page.shows(".row .cause", "node0 starts from its disk");
    assert_eq!(page.texts(".lane text"), names);
    assert_eq!(page.run(OUT_OF_SIGHT, &[]), false);
}

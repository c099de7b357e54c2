//! Simulated and recorded runs, which may be long and hold any text.

use diarchy::protocol::{Input, Timer};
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
        page.shows("#sentence", "The run fails <u>badly");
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
    page.shows("#sentence", "No property is broken in this run of 100,");
    assert!((90_000..100_000).contains(&hidden()), "{} steps are hidden", hidden());
    page.press('e');
    page.shows(".row.now", "becomes sequencer of term 1");
    page.press('e');
    page.shows(".row.now", "becomes sequencer of term 2");
    page.shows("[data-node='a1']", "down");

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
    page.shows(".branching", "cannot be branched");
    assert_ne!(page.texts(".inspector h2")[0], "Step 0");
}

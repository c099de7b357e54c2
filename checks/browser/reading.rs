//! What makes a counterexample readable from its page alone.

use std::fs;

use fantoccini::key::Key;

use crate::explorer::Explorer;
use crate::page::Page;

#[test]
fn a_counterexample_opens_on_its_cause_and_says_what_its_model_covers() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&["forgotten-term"]);
    page.go(&explorer.url);
    page.shows("#headline", "c1 forgets its term and vote in a crash");
    let decisive = [
        "Step 3: c1 crashes, and forgets that it voted for b1 in term 2.",
        "Step 7: c1 endorses a1 in term 2, though it had voted for b1.",
        "Step 11: b1 and a1 are both candidates in term 2.",
    ];
    assert_eq!(page.texts("ol.decisive li"), decisive);
    assert_eq!(page.texts(".row.decisive .number"), ["3", "7", "11"]);

    page.click(".covers summary");
    page.shows(".covers[open] section:first-child", "one crash of each node");
    page.shows(".covers[open] section:nth-child(2)", "term 3 and later");
    page.press(Key::Escape);
    assert_eq!(page.texts(".menu-holder[open]"), [""; 0]);

    page.click("#save-svg");
    let svg = page.downloaded("forgotten-term.svg");
    assert!(fs::read_to_string(&svg).unwrap().contains(r#"text-anchor="middle""#));
    page.go_to_file(&svg);
    page.shows(".headline", "c1 forgets its term");
    page.shows("text", decisive[1]);
    page.shows(".legend", "decisive step");

    page.go(&explorer.url.replace("forgotten-term", "forgotten-vote"));
    page.shows("ol.decisive", "At first: c1 has term 2 and a vote for b1.");
    page.shows("ol.decisive", "against the guard term-rises");
}

#[test]
fn a_lease_is_drawn_on_each_clock_and_a_hand_off_as_two_stages() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&[]);
    page.go(&format!("{}#model=lease-counts-from-answer", explorer.url));
    page.shows(".overlap", "both act for 2.00 s");
    page.shows(".span.acting text", "x acts with token 2 until its clock shows 3.60 s");
    let granted = ["x holds the lease (ttl 2 s)", "y holds the lease (ttl 10 s)"];
    assert_eq!(page.texts(".span.granted title"), granted);
    assert!(!page.texts("body")[0].contains("follower"));
    page.press(Key::Up);
    assert_eq!(page.texts(".overlap"), [""; 0]);

    page.go(&format!("{}#model=lease-slow-clock", explorer.url));
    page.shows(".overlap", "both act for 0.02 s");
    page.shows(".picture .title", "x's clock, 11% slow");

    page.go(&format!("{}#model=hand-off-unguarded", explorer.url));
    page.shows(".cell.wrong", "x again");
    assert_eq!(page.texts("[data-row=log] .committed"), ["start", "x", "x"]);
    page.press(Key::Up);
    assert_eq!(page.texts("[data-row=log] .uncommitted"), ["x"]);
    assert!(!page.texts(".viewer")[0].contains("1.0"), "an output has one name");
}

#[test]
fn keys_work_in_lists_and_under_caps_lock() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&["naive-veto"]);
    page.go(&explorer.url);
    page.shows(".inspector h2", "Step 6");
    page.run("dispatchEvent(new KeyboardEvent('keydown', {key: 'K'}))", &[]);
    page.shows(".inspector h2", "Step 5");

    page.press(Key::Home);
    page.press('b');
    page.shows(".branching summary", "2 actions possible");
    page.press(Key::Down);
    page.press(Key::Down);
    page.shows(":focus", "c1 has heard no sequencer");
    page.press(Key::Enter);
    page.link_with("&at=1&path=c1.no-sequencer");
}

#[test]
fn filters_theme_and_step_outlive_a_reload_and_are_saved_with_the_page() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&["naive-resize"]);
    page.go(&explorer.url);
    page.shows(".inspector h2", "Step 16");
    page.click(".row[data-step='8'] .number");
    page.click("#theme");
    let theme = || page.run("return document.documentElement.style.colorScheme", &[]);
    let chosen = theme();
    assert_ne!(chosen, "");
    page.click(".filters summary");
    page.click("[data-show='kinds none']");
    assert_eq!(page.texts(".row .number"), ["0"]);
    page.click("[data-show='kinds only Vote']");
    page.click("[name='a3']");
    page.link_with("hide-node=a3");
    let is_as_chosen = || {
        page.shows(".inspector h2", "Step 8");
        assert_eq!(page.texts(".row .number"), ["0", "8", "16"]);
        assert_eq!((page.texts(".lane").len(), theme()), (6, chosen.clone()));
    };
    page.reload();
    is_as_chosen();
    page.shows("#rule", "No path is shorter");
    page.click("#save-page");
    page.go_to_file(&page.downloaded("naive-resize.html"));
    is_as_chosen();
}

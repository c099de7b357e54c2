//! The list of models, and checks that run while the page watches.

use diarchy::models;

use crate::explorer::Explorer;
use crate::page::Page;

#[test]
fn a_long_check_shows_its_progress_and_stopping_it_is_no_pass() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&["recovers-election", "--bound", "terms=9"]);
    page.go(&explorer.url);
    page.shows(".scope", "recovers-election terms=9");
    page.shows(".running", "states");
    page.click(".stop");
    page.shows("#sentence", "which is no pass");

    page.go(&format!(
        "http://127.0.0.1:{}/#model=two-entries&bound=terms=9&path=",
        explorer.port()
    ));
    page.shows(".scope", "two-entries");
    page.click("[data-action='a1.propose']");
    page.link_with("#model=two-entries&bound=terms%3D9&at=1&path=a1.propose");
    assert_eq!(page.texts("#logs td.changed .unflushed").len(), 1);
    page.click("[data-action='a1.flush']");
    page.shows("#step", "a1's flush ends");
    assert_eq!(page.texts("#logs td .unflushed").len(), 0);
}

#[test]
fn the_list_checks_the_models_and_leads_to_their_counterexamples() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&[]);
    page.go(&explorer.url);
    page.shows("[data-model='naive-all-ack'] .result", "violated in 4 steps");
    page.shows("[data-model='five-nodes'] .result", "not checked");
    assert_eq!(page.texts("[data-model]").len(), models::all().len());
    page.click("[data-model='naive-all-ack'] a");
    page.shows("#sentence", "b1 waits for ever for the dead b2");
}

#[test]
fn a_shortest_path_leads_to_a_witness() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&[]);
    page.go(&format!("{}#model=two-entries&path=", explorer.url));
    page.shows("#properties .unreached", "command-commits");
    page.click("option[data-goal='a witness of command-commits']");
    page.click("#seek");
    page.shows("#properties .reached.changed", "command-commits");
    page.shows(".tag.commit", "commit 2");
}

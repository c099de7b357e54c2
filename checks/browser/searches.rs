//! The list of models, and checks that run while the page watches.

use diarchy::models;

use crate::explorer::Explorer;
use crate::page::{Page, eventually};

#[test]
fn a_long_check_shows_its_progress_and_stopping_it_is_no_pass() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&["recovers-election", "--bound", "terms=9"]);
    page.go(&explorer.url);
    page.shows(".scope", "recovers-election terms=9");
    page.click(".offers button");
    page.shows("#length", "1");
    page.shows(".running", "states");
    page.click(".stop");
    page.shows(".banner.unsure #headline", "which is no pass");
    page.link_with("&at=1&");
    page.reload();
    page.shows(".banner.unsure #headline", "which is no pass");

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
    page.shows("ol.decisive", "b1 waits for ever for the dead b2");
}

fn seek(page: &Page, goal: &str) {
    page.click(&format!("option[data-goal='{goal}']"));
    page.click("#seek");
}

#[test]
fn a_search_is_headed_by_what_it_sought_or_says_that_there_is_none() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&[]);
    page.go(&format!("{}#model=failover&path=", explorer.url));
    page.shows("#verdict", "has not been checked");
    seek(&page, "a witness of second-term-commits");
    page.shows(".banner.reached #headline", "a second term commits");
    page.shows("#properties .reached.changed", "second-term-commits");
    page.shows("#rule", "A shorter path may exist");
    page.link_with("&seek=second-term-commits");

    page.go(&format!("{}#model=forgotten-term&path=", explorer.url));
    seek(&page, "a violation of single-leader");
    page.shows("ol.decisive", "are both sequencer of term 2");
    page.shows("#properties .broken", "no-split-vote");
    page.reload();
    page.shows("#rule", "That breaks single-leader");

    page.go(&format!("{}#model=snapshot", explorer.url));
    page.shows("#headline", "holds in all");
    seek(&page, "a violation");
    page.shows(".notice", "There is no path from step 0 to a violation");
}

#[test]
fn a_late_answer_does_not_replace_a_branch() {
    const HOLD: &str = "
        const [real, slow] = [fetch, arguments[0]];
        Object.assign(window, {held: [], asked: []});
        window.fetch = async (path, options) => {
            asked.push(path);
            const response = await real(path, options);
            const isSlow = path.includes(slow) && options.method !== 'DELETE' && held;
            if (isSlow) await new Promise((resume) => held.push(resume));
            return response;
        }";
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&[]);
    for slow in ["route", "searches"] {
        page.go(&format!("{}?{slow}#model=naive-resize&path=", explorer.url));
        page.run(HOLD, &[slow.into()]);
        seek(&page, "a violation");
        let is_held = || page.run("return held.length", &[]) == 1;
        eventually(|| is_held().then_some(()).ok_or(format!("{slow} is not asked")));
        page.click("[data-action='b1.no-sequencer']");
        page.link_with("&at=1&path=b1.no-sequencer");
        page.run("held.pop()(); held = null", &[]);
        page.click("[data-action='b1.window']");
        assert!(page.link_with("&at=2&").ends_with("path=b1.no-sequencer,b1.window"));
        assert_eq!(page.run("return asked.filter((it) => it === 'api/story').length", &[]), 2);
    }
}

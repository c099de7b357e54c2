//! Reading, branching, linking and saving a counterexample.

use fantoccini::key::Key;

use crate::explorer::{Explorer, diarchy};
use crate::page::Page;

const TWO_SEQUENCERS: &str = "a1 and b1 are both sequencer of term 2";

#[test]
fn a_violated_model_opens_on_its_violation_and_can_be_stepped_branched_and_linked() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&["naive-resize"]);
    page.go(&explorer.url);
    page.shows("ol.decisive", TWO_SEQUENCERS);
    page.shows("#step", "it becomes sequencer of term 2 with 2 votes of 3");
    assert_eq!(page.texts("#properties li"), ["✗ broken: single-leader"]);
    assert_eq!(page.texts(".lane.blamed text"), ["a1", "b1"]);
    assert_eq!(page.texts("#nodes td mark"), ["candidate sequencer"]);

    page.press(Key::Up);
    page.shows("#properties li", "✓ single-leader");
    page.press(Key::Home);
    page.press(Key::Down);
    page.shows("#step", "a1 has heard no sequencer for T");
    page.shows(".lost title", "Probe never reaches b1");

    page.link_with("&at=1&");
    page.press('b');
    page.click("[data-action='a1.window']");
    page.shows("#step", "it takes the cluster's size to be 7");
    page.shows("#headline", "No property is broken in this run of 2 steps");
    page.link_with("#model=naive-resize&at=2&path=a1.no-sequencer,a1.window");
    page.click("#seek");
    page.shows(".notice", "There is no path from step 2 to a violation");

    let port = explorer.port();
    drop(explorer);
    let _restarted = Explorer::on_port(port, &[]);
    page.reload();
    page.shows("#step", "it takes the cluster's size to be 7");

    page.back();
    page.shows("#length", "16");
    page.shows("#step", "a1 has heard no sequencer for T");
    page.press('b');
    page.click("[data-action='b1.no-sequencer']");
    page.shows("#headline", "No property is broken");
    page.click("#seek");
    page.shows("ol.decisive", TWO_SEQUENCERS);
    page.link_with("&at=16&path=a1.no-sequencer,b1.no-sequencer,");
}

#[test]
fn steps_that_played_no_part_fade_and_an_old_link_shows_what_still_applies() {
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&[]);
    let side = |site| {
        "X1.no-sequencer,X2.probe.X1,X3.probe.X1,X1.here.X2,X1.here.X3,X1.window,\
         X2.requestvote.X1,X3.requestvote.X1,X1.vote.X2"
            .replace('X', site)
    };
    page.go(&format!("{}#model=naive-resize&path={},{}", explorer.url, side("a"), side("b")));
    page.shows("ol.decisive", TWO_SEQUENCERS);
    assert_eq!(page.texts(".row.faded .cause").last().unwrap(), "b3 gets RequestVote from b1");
    page.press_with_shift('e');
    page.shows("#step", "a1 gets Vote from a2");
    page.press('c');
    page.click(".filters summary");
    page.click("[name='faded steps']");
    page.shows(".filters summary", "10 hidden");
    assert_eq!(page.texts(".row .number"), ["0", "1", "2", "3", "4", "5", "6", "7", "9"]);

    let path = "b1.no-sequencer,c1.prevote.b1,b1.veto.c1,b1.gone";
    page.go(&format!("{}#model=naive-veto&at=4&path={path}", explorer.url));
    page.shows(".notice", "step 4, `b1.gone`, no longer applies");
    page.shows("#step", "b1 gets Veto from c1");
    page.shows("#crossings", "2 messages, 2 in a row");

    page.go(&format!("{}#model=naive-vote", explorer.url));
    page.shows(".notice", "there is no model \"naive-vote\"");
}

#[test]
fn an_export_steps_from_a_file_and_saves_itself_and_its_diagram() {
    let Some(page) = Page::open() else { return };
    let dir = page.folder.path();
    assert_eq!(diarchy(dir, "check naive-resize --trace-out trace").0, 1);
    for subject in ["naive-resize", "trace"] {
        assert_eq!(diarchy(dir, &format!("explore {subject} --export from-{subject}.html")).0, 0);
        page.go_to_file(&dir.join(format!("from-{subject}.html")));
        page.shows("ol.decisive", TWO_SEQUENCERS);
        page.press(Key::Up);
        page.shows("#step", "gets RequestVote from");
        page.shows(".branching", "branching needs the server");
    }
    page.link_with("#file&at=15");
    page.reload();
    page.shows(".inspector h2", "Step 15");

    page.click("#save-svg");
    let svg = page.downloaded("naive-resize.svg");
    page.click("#save-page");
    page.go_to_file(&page.downloaded("naive-resize.html"));
    page.shows("ol.decisive", TWO_SEQUENCERS);

    page.go_to_file(&svg);
    page.shows("text", "single-leader is broken");
    assert_eq!(page.texts(".row").len(), 17);
}

#[test]
fn every_flawed_model_opens_on_its_cause_and_decisive_steps_with_labels_that_do_not_collide() {
    const OVERLAPS: &str = "
        const all = [...document.querySelectorAll('.scroller :is(.backing, .tag rect)')];
        const boxes = all.map((it) => it.getBoundingClientRect());
        const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;
        return boxes.filter((a) => boxes.some((b) => a !== b && meet(a, b))).length";
    let Some(page) = Page::open() else { return };
    let explorer = Explorer::start(&[]);
    for model in diarchy::models::all().iter().filter(|it| it.about().is_flawed()) {
        let name = &model.about().name;
        page.go(&format!("{}#model={name}", explorer.url));
        page.shows(".banner.violated .scope", name);
        assert_eq!(page.texts("#headline"), Vec::from_iter(model.guide().cause), "{name}");
        assert!((2..=3).contains(&page.texts("ol.decisive li").len()), "{name}");
        assert_eq!(page.texts(".row.broken.now").len(), 1, "{name}");
        assert_eq!(page.texts(".row.faded"), [""; 0], "{name}: a shortest path needs every step");
        assert_eq!(page.run(OVERLAPS, &[]), 0, "{name}");
    }
}

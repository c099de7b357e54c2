//! The page as one file, which is the same whether it is served or saved.

use serde_json::{Map, Value, json};

use super::Story;

macro_rules! modules {
    ($($file:literal)*) => {
        [$((concat!("explorer/", $file), include_str!(concat!("assets/", $file)))),*]
    };
}

const MODULES: &[(&str, &str)] = &modules![
    "api.js" "app.js" "arrows.js" "banner.js" "branching.js" "catalogue.js" "coverage.js"
    "diagram.js" "explanation.js" "geometry.js" "headline.js" "help.js" "inspector.js" "keys.js"
    "lease-picture.js" "legend.js" "link.js" "live.js" "live-history.js" "logs.js" "marks.js" "menus.js" "picture.js" "rows.js"
    "save.js" "session.js" "stages-picture.js" "story.js" "theme.js" "toolbar.js" "viewer.js"
    "words.js" "vendor/lit-html.js"
];

const STYLE: &str = concat!(include_str!("assets/page.css"), include_str!("assets/diagram.css"));

impl Story {
    pub(super) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a story has no map keys but strings")
    }

    /// An HTML file that shows the story, with no server and no network.
    pub fn to_page(&self) -> String {
        assemble(&self.to_json())
    }
}

pub fn assemble(story: &str) -> String {
    let import = |&(name, source): &(&str, &str)| (name.into(), Value::from(data_url(source)));
    let imports: Map<String, Value> = MODULES.iter().map(import).collect();
    include_str!("assets/index.html")
        .replace("{licence}", include_str!("assets/vendor/LICENSE"))
        .replace("/* style */", STYLE)
        .replace("<!-- imports -->", &json!({ "imports": imports }).to_string())
        // Last, so that no text of a user's is searched. In JSON, `<` stands only inside strings,
        // and without it nothing can end the script element.
        .replace("<!-- story -->", &story.replace('<', "\\u003c"))
}

/// A page from `file://` may not import other files, so each module is a URL of its own text.
fn data_url(source: &str) -> String {
    let mut url = String::from("data:text/javascript;charset=utf-8,");
    for byte in source.bytes() {
        if matches!(byte, b' '..=b'~') && !b"%#<?".contains(&byte) {
            url.push(byte.into());
        } else {
            url += &format!("%{byte:02X}");
        }
    }
    url
}

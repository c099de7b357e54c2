//! A page in headless Chromium, driven through chromedriver.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Page {
    runtime: Runtime,
    client: Client,
    _driver: Driver,
    /// Holds the browser's downloads, and whatever a test writes.
    pub folder: TempDir,
}

struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn on_path(names: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let mut places =
        env::split_paths(&path).flat_map(|it| names.iter().map(move |name| it.join(name)));
    places.find(|place| place.is_file())
}

/// Waits until `attempt` succeeds, and otherwise fails with its last complaint.
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(complaint) => assert!(Instant::now() < deadline, "{complaint}"),
        }
        thread::sleep(Duration::from_millis(30));
    }
}

impl Page {
    /// With no browser it says which test is left out, which CI does not allow.
    pub fn open() -> Option<Self> {
        let browser = on_path(&["chromium", "chromium-browser", "google-chrome"]);
        let Some((browser, driver)) = browser.zip(on_path(&["chromedriver"])) else {
            let test = thread::current().name().unwrap_or("a browser test").to_owned();
            let why = format!("{test} needs chromium and chromedriver on PATH");
            assert!(env::var_os("CI").is_none(), "{why}");
            // Unlike `eprintln!`, this is shown for a test that passes.
            let _ = writeln!(io::stderr(), "left out: {why}");
            return None;
        };
        let mut driver = Command::new(driver);
        let mut driver = Driver(driver.arg("--port=0").stdout(Stdio::piped()).spawn().unwrap());
        let mut lines =
            BufReader::new(driver.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let address = format!("http://127.0.0.1:{}", port.expect("chromedriver starts"));
        thread::spawn(move || lines.count());

        let folder = TempDir::new().unwrap();
        let mut flags = vec![
            "--headless",
            "--window-size=1280,720",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--no-first-run",
        ];
        // Chromium does not start as root otherwise.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let prefs = json!({
            "download.default_directory": folder.path(),
            "profile.default_content_setting_values.automatic_downloads": 1,
        });
        let options = json!({"binary": browser, "args": flags, "prefs": prefs});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([("goog:chromeOptions".into(), options)].into_iter().collect());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = runtime.block_on(builder.connect(&address)).unwrap();
        Some(Self { runtime, client, _driver: driver, folder })
    }

    pub fn go(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    pub fn go_to_file(&self, path: &Path) {
        self.go(&format!("file://{}", path.display()));
    }

    pub fn reload(&self) {
        self.runtime.block_on(self.client.refresh()).unwrap();
    }

    pub fn back(&self) {
        self.runtime.block_on(self.client.back()).unwrap();
    }

    pub fn run(&self, script: &str, arguments: &[Value]) -> Value {
        self.runtime.block_on(self.client.execute(script, arguments.into())).unwrap()
    }

    pub fn click(&self, css: &str) {
        let click = async || self.client.find(Locator::Css(css)).await?.click().await;
        eventually(|| self.runtime.block_on(click()).map_err(|why| format!("{css}: {why}")));
    }

    pub fn press(&self, key: impl Into<char>) {
        let value = key.into();
        let keys = KeyActions::new("keyboard".into());
        let keys = keys.then(KeyAction::Down { value }).then(KeyAction::Up { value });
        self.runtime.block_on(self.client.perform_actions(keys)).unwrap();
    }

    pub fn press_with_shift(&self, value: char) {
        let shift = Key::Shift.into();
        let keys = KeyActions::new("keyboard".into()).then(KeyAction::Down { value: shift });
        let keys = keys.then(KeyAction::Down { value }).then(KeyAction::Up { value });
        let keys = keys.then(KeyAction::Up { value: shift });
        self.runtime.block_on(self.client.perform_actions(keys)).unwrap();
    }

    /// The text of each element that matches now, with its spaces evened out.
    pub fn texts(&self, css: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .map((it) => it.textContent.replace(/\\s+/g, ' ').trim())";
        serde_json::from_value(self.run(script, &[css.into()])).unwrap()
    }

    /// Waits until an element that matches holds the text.
    pub fn shows(&self, css: &str, text: &str) {
        eventually(|| match self.texts(css) {
            texts if texts.iter().any(|it| it.contains(text)) => Ok(()),
            texts => Err(format!("{css} shows {texts:?}, not {text:?}")),
        });
    }

    /// Waits until the URL holds the text, and gives all of it.
    pub fn link_with(&self, text: &str) -> String {
        eventually(|| match self.runtime.block_on(self.client.current_url()).unwrap().to_string() {
            url if url.contains(text) => Ok(url),
            url => Err(format!("{url} lacks {text:?}")),
        })
    }

    pub fn downloaded(&self, name: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        let is_whole = || fs::metadata(&path).is_ok_and(|it| it.len() > 0);
        eventually(|| is_whole().then(|| path.clone()).ok_or(format!("{name} was not saved")))
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
    }
}

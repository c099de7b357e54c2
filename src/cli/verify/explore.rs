//! `diarchy explore`: show a model, a trace or a running cluster in the browser.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use diarchy::client::Client;
use diarchy::client::summary::Watcher;
use diarchy::explorer::{self, Impatient, Opened, Story};
use diarchy::models::{self, Control, Model, ModelError, TraceFile};

use super::check::with_progress;
use crate::cli::cluster::init::shell_word;
use crate::cli::duration;
use crate::cli::outcome::Outcome;
use crate::cli::printing::note;

/// Show a model, a trace or a running cluster in the browser.
///
/// Serves the explorer on loopback and prints its URL, or writes one self-contained page.
#[derive(clap::Args)]
pub struct Explore {
    /// A model's name, a trace file or a cluster folder. Without it, the page lists the models.
    #[arg(value_name = "MODEL, TRACE or DIR")]
    subject: Option<PathBuf>,
    /// The port on 127.0.0.1; 0 takes any free one.
    #[arg(long, value_name = "P", default_value_t = 4747, conflicts_with = "export")]
    port: u16,
    /// Write the trace, or the model's counterexample, as one HTML file, and exit.
    #[arg(long, value_name = "FILE.html", requires = "subject")]
    export: Option<PathBuf>,
    /// Change a bound of the model, such as `terms=3`. Repeatable.
    #[arg(long = "bound", value_name = "KEY=VALUE", requires = "subject")]
    bounds: Vec<String>,
    /// Cut off the check that `--export` makes of a model after this long.
    #[arg(long, value_name = "D", value_parser = duration::parse, requires = "export")]
    timeout: Option<Duration>,
}

enum Subject {
    Model(Arc<dyn Model>),
    Trace(Box<Story>),
    Cluster(Box<Watcher>),
}

/// The page of a running cluster draws this many of its latest elections and rosters.
const CHANGES_SHOWN: usize = 200;

impl Explore {
    pub fn run(self) -> anyhow::Result<Outcome> {
        if let Some((source, page)) = self.subject.as_ref().zip(self.export.as_ref()) {
            return self.export(source, page);
        }
        let subject = self.subject.as_ref().map(|it| self.open(it)).transpose()?;
        let (link, opened) = match subject {
            None => (String::new(), None),
            Some(Subject::Trace(story)) => ("#file".into(), Some(Opened::Story(story))),
            Some(Subject::Cluster(mut watcher)) => {
                let look = move || match watcher.look(CHANGES_SHOWN) {
                    Ok(overview) => Ok(serde_json::json!(overview)),
                    Err(error) => Err(error.to_string()),
                };
                ("#live".into(), Some(Opened::Cluster(Box::new(look))))
            }
            Some(Subject::Model(model)) => {
                let bounds =
                    self.bounds.iter().map(|it| format!("&bound={}", it.replace(' ', "+")));
                (format!("#model={}{}", model.about().name, String::from_iter(bounds)), None)
            }
        };
        let port = self.port;
        let listener = explorer::serve(port, opened).map_err(|why| match why.kind() {
            ErrorKind::AddrInUse => anyhow!(
                "port {port} is in use, perhaps by another explorer; choose another with --port, \
                 or pass --port 0 for any free one"
            ),
            _ => anyhow!("cannot listen on port {port}: {why}; choose another with --port"),
        })?;
        writeln!(io::stdout(), "http://{}/{link}", listener.address())?;
        note("Open that in a browser. Ctrl-C stops the explorer.");
        loop {
            thread::park();
        }
    }

    fn open(&self, subject: &Path) -> anyhow::Result<Subject> {
        match models::find(&subject.to_string_lossy(), &self.bounds) {
            Ok(model) => return Ok(Subject::Model(model)),
            Err(unknown @ ModelError::Unknown { .. }) if !subject.exists() => {
                bail!("there is no file {}, and {unknown}", subject.display())
            }
            Err(ModelError::Unknown { .. }) => {}
            Err(other) => return Err(other.into()),
        }
        if !self.bounds.is_empty() {
            bail!("only a model has bounds to change; leave --bound out");
        }
        if subject.is_dir() {
            let dir = shell_word(&subject.to_string_lossy());
            return Ok(Subject::Cluster(Box::new(Watcher::new(Client::connect(subject)?, dir))));
        }
        let story = read(subject).with_context(|| format!("cannot open {}", subject.display()))?;
        Ok(Subject::Trace(Box::new(story)))
    }

    fn export(&self, source: &Path, page: &Path) -> anyhow::Result<Outcome> {
        // Better now than after a long check.
        if let Some(folder) = page.parent().filter(|it| !Path::new(".").join(it).is_dir()) {
            bail!("cannot save the page: there is no folder {}; create it", folder.display());
        }
        if fs::canonicalize(source).is_ok_and(|it| fs::canonicalize(page).ok() == Some(it)) {
            bail!("the page would overwrite the trace {}; name another file", source.display());
        }
        let story = match self.open(source)? {
            Subject::Trace(story) => *story,
            Subject::Cluster(_) => bail!(
                "a running cluster cannot be saved as a page; leave --export out, or export a trace from `diarchy replay --trace-out`"
            ),
            Subject::Model(model) => {
                let model = Impatient(model);
                let threads = thread::available_parallelism().map_or(1, usize::from);
                let report = with_progress(&model, &Control::new(threads, self.timeout));
                Story::of_check(&model, &report)?
            }
        };
        super::private::create(page)
            .and_then(|mut file| file.write_all(story.to_page().as_bytes()))
            .with_context(|| format!("cannot save the page as {}", page.display()))?;
        writeln!(io::stdout(), "{}", page.display())?;
        if story.is_cut_off() {
            note("the check was cut off, so the page shows only the first state; raise --timeout");
            return Ok(Outcome::CutOff);
        }
        Ok(Outcome::Yes)
    }
}

fn read(path: &Path) -> anyhow::Result<Story> {
    Ok(match TraceFile::read(path)? {
        TraceFile::Path(trace) => Story::of_trace(&trace)?,
        TraceFile::Run(recording) => Story::of_recording(&recording)?,
    })
}

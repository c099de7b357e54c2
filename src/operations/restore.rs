//! Founds a new cluster on the state in a backup.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::backup::wall_clock;
use super::backup_file::{Head, Part, Reader};
use super::operator::names;
use super::{Error, Operator};
use crate::config::{self, Cluster, Draft, Node};
use crate::protocol::{Checkpoint, Index, Time, Txid};
use crate::service::{self, Abandoned, OutputRecord, Page, Position, Service};
use crate::storage::{self, Block, DataFolder, Files};

/// The start of 2025.
const EPOCH: Time = Time(1_735_689_600_000_000);

/// More than any cluster averages. It keeps indexes exact as JSON numbers until 2060.
const INDEXES_A_MICROSECOND: u64 = 8;

const BLOCK: usize = 128 << 10;

/// A cluster that has been founded in place of another, and has yet to run.
#[derive(Clone, Debug, PartialEq)]
pub struct Successor {
    pub cluster: Cluster,
    pub abandoned: Abandoned,
}

impl Operator {
    /// Writes the cluster folder `into`: this one's nodes, settings and keys, with the backup's state.
    pub fn restore(&self, backup: &Path, into: &Path) -> Result<Successor, Error> {
        let draft = Draft::new(into)?;
        let nodes: Vec<_> = self.cluster().contacts().cloned().collect();
        Reader::open(backup)?;
        let report = self.survey()?;
        if !report.nodes.is_empty() {
            return Err(Error::refused(
                format_args!(
                    "the cluster still runs: {} answer",
                    names(&report.roster, report.up())
                ),
                "stop every node first; to keep what they hold, run `diarchy takeover` instead",
            ));
        }
        let abandoned = self.found(backup, &nodes, true, &draft.path())?;
        draft.publish()?;
        Ok(Successor { cluster: Cluster::load(into)?, abandoned })
    }

    /// `may_have_diverged`: another history may have used the indexes that the backup does not know
    /// to be committed. The outputs of those entries are then kept under new positions.
    #[doc(hidden)]
    pub fn found(
        &self,
        backup: &Path,
        nodes: &[Node],
        may_have_diverged: bool,
        dir: &Path,
    ) -> Result<Abandoned, Error> {
        let (mut reader, head) = Reader::open(backup)?;
        if head.app != self.cluster().app {
            let cause = format_args!("it holds the state of the application {:?}", head.app);
            return Err(Error::file(backup, cause, "use a cluster folder that names the same app"));
        }
        let after = if may_have_diverged { head.committed } else { head.last.index };
        let abandoned = Abandoned { after, through: unused_index(&head)? };
        let renumber =
            |index: Index| if index > after { abandoned.through + (index - after) } else { index };
        let last = Txid { index: abandoned.through + (head.last.index - after), ..head.last };

        let (mut image, mut part) = (Vec::new(), reader.read()?);
        while let Part::Image(bytes) = part {
            image.extend_from_slice(&bytes);
            part = reader.read()?;
        }
        let image = Service::abandon(&image, abandoned).map_err(|failure| {
            Error::file(backup, failure, "run the release that wrote it, or a later one")
        })?;

        fs::create_dir(dir).map_err(|error| Error::unwritable(dir, &error))?;
        let cluster = config::write_successor(self.cluster(), nodes, dir)?;
        let checkpoint = Checkpoint { last, roster: Arc::new(cluster.founding_roster()) };
        let mut stores = Stores::found(&cluster, &checkpoint, &image)?;
        let mut reached = Position::end_of(Index::ZERO);
        loop {
            match part {
                Part::Dropped(through) if through <= after => {
                    stores.restart_after(through)?;
                    reached = Position::end_of(through);
                }
                Part::Outputs(records) => {
                    for output in (Page { records, reached }).walk() {
                        let position = output.position;
                        if position <= reached || position.index > head.last.index {
                            return Err(reader.damaged());
                        }
                        stores.push(renumber(position.index), &output, abandoned)?;
                        reached = position;
                    }
                }
                Part::End => return stores.finish(last.index, abandoned).map(|()| abandoned),
                _ => return Err(reader.damaged()),
            }
            part = reader.read()?;
        }
    }
}

/// An index that no history has reached. It comes from the clock, since a backup cannot know what
/// was committed after it, nor whether it has been restored before.
fn unused_index(head: &Head) -> Result<Index, Error> {
    let now = wall_clock();
    let index = Index(now.since(EPOCH) * INDEXES_A_MICROSECOND);
    if now < head.taken || index <= head.last.index {
        return Err(Error::refused(
            "this host's clock is behind the state that it would restore",
            "set the clock: it is what keeps positions and fencing tokens from being used twice",
        ));
    }
    Ok(index)
}

/// The outputs of every new data folder, filled alike.
struct Stores {
    all: Vec<storage::Outputs<Files>>,
    unstored: service::Outputs,
    /// The entry whose outputs are being pushed.
    index: Index,
}

impl Stores {
    fn found(cluster: &Cluster, checkpoint: &Checkpoint, image: &[u8]) -> Result<Self, Error> {
        let found = |node: &Node| {
            let (path, options) = (cluster.data_folder(&node.name), storage::Options::default());
            DataFolder::create(&path, cluster.id, node.id, &node.name)?;
            let disk = Files::lock(&path)?;
            Ok(storage::found(&disk, options, checkpoint, image)?)
        };
        let all = cluster.nodes.iter().map(found).collect::<Result<_, Error>>()?;
        let mut stores = Self { all, unstored: service::Outputs::default(), index: Index::ZERO };
        stores.restart_after(Index::ZERO)?;
        Ok(stores)
    }

    fn restart_after(&mut self, index: Index) -> Result<(), Error> {
        (self.unstored, self.index) = (service::Outputs::default(), index);
        Ok(self.all.iter_mut().try_for_each(|store| store.restart_after(index))?)
    }

    fn push(
        &mut self,
        index: Index,
        output: &OutputRecord,
        abandoned: Abandoned,
    ) -> Result<(), Error> {
        if index > self.index {
            self.cross(index, abandoned)?;
            if self.unstored.size() >= BLOCK {
                self.store(self.index)?;
            }
            self.unstored.begin(index);
            self.index = index;
        }
        self.unstored.resume_as(output.sender());
        self.unstored.set_topic(output.topic());
        self.unstored.push(output.bytes);
        Ok(())
    }

    fn finish(mut self, last: Index, abandoned: Abandoned) -> Result<(), Error> {
        self.cross(last, abandoned)?;
        self.store(last)?;
        Ok(self.all.iter_mut().try_for_each(storage::Outputs::flush)?)
    }

    /// Blocks end at both edges of the abandoned range, so no reader is ever left within it.
    fn cross(&mut self, to: Index, Abandoned { after, through }: Abandoned) -> Result<(), Error> {
        if self.index <= after && to > after {
            self.store(after)?;
            self.store(through)?;
        }
        Ok(())
    }

    fn store(&mut self, through: Index) -> Result<(), Error> {
        let bytes = self.unstored.take(through).records;
        for store in &mut self.all {
            store.append(&Block { after: store.through(), through, bytes: bytes.clone() })?;
        }
        self.index = through;
        Ok(())
    }
}

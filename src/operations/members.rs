//! Adds, removes and replaces members: first in the log, then in the cluster folder.

use std::fs;
use std::path::{Path, PathBuf};

use super::operator::member;
use super::{Error, Operator};
use crate::client::Report;
use crate::config;
use crate::protocol::{Member, Newcomer, NodeId, Order, Roster};
use crate::storage::{self, DataFolder, Files};

/// A member that has yet to run, and its data folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Admission {
    pub folder: PathBuf,
    /// Where whatever was in that place has gone.
    pub moved_aside: Option<PathBuf>,
}

impl Operator {
    /// None if that very member has run already, and so has a data folder.
    pub fn add_member(&self, newcomer: Newcomer) -> Result<Option<Admission>, Error> {
        let report = self.settled(|_| true)?;
        let roster = match report.roster.named(&newcomer.name) {
            None => self.admit(&report.roster, None, newcomer.clone())?,
            Some(present) if describe(present) == newcomer => Roster::clone(&report.roster),
            Some(Member { name, site, address, .. }) => {
                return Err(Error::refused(
                    format_args!("{name} is a member already, in {site} at {address}"),
                    "choose another name, or run `diarchy member replace`",
                ));
            }
        };
        config::list_members(&self.cluster().dir, &roster.members)?;
        let admitted = member(&roster, &newcomer.name)?;
        admitted.incarnation.is_none().then(|| self.make_folder(admitted)).transpose()
    }

    /// Gives `name` a new number and an empty data folder, and moves it to `address` if given.
    pub fn replace_member(&self, name: &str, address: Option<&str>) -> Result<Admission, Error> {
        let report = self.settled(|_| true)?;
        let old = member(&report.roster, name)?;
        if report.up().minus(report.replaced()).contains(old.id) {
            return Err(Error::refused(
                format_args!("{name} is running, on the data folder that the cluster knows"),
                "if its disk or host is to be given up, stop it first",
            ));
        }
        let listed = self.cluster().contacts().find(|node| node.id == old.id);
        let address = address.or(listed.map(|node| node.address.as_str())).unwrap_or(&old.address);
        let newcomer = Newcomer { address: address.into(), ..describe(old) };
        let has_never_run = old.incarnation.is_none() && !report.roster.voters.contains(old.id);
        let roster = if has_never_run && newcomer == describe(old) {
            Roster::clone(&report.roster)
        } else {
            self.admit(&report.roster, Some(old.id), newcomer)?
        };
        config::list_members(&self.cluster().dir, &roster.members)?;
        self.make_folder(member(&roster, name)?)
    }

    /// Its data folder is left where it is.
    pub fn remove_member(&self, name: &str) -> Result<(), Error> {
        let mut report = self.settled(|_| true)?;
        let was_listed = self.cluster().nodes.iter().any(|node| node.name == name);
        if !was_listed || report.roster.named(name).is_some() {
            let leaver = member(&report.roster, name)?.id;
            if report.sequencer().is_some_and(|it| it.id == leaver) {
                self.hand_over_to(successor(&report, leaver)?)?;
            }
            let is_gone = |report: &Report| report.roster.member(leaver).is_none();
            report = self.carry_out(Order::Remove(leaver), is_gone)?;
        }
        config::list_members(&self.cluster().dir, &report.roster.members)?;
        Ok(())
    }

    /// Checks first all that could fail afterwards.
    fn admit(
        &self,
        roster: &Roster,
        leaver: Option<NodeId>,
        newcomer: Newcomer,
    ) -> Result<Roster, Error> {
        let Newcomer { name, site, address, standby } = newcomer.clone();
        let mut numbers = (0..NodeId::COUNT).map(NodeId::new);
        let id = numbers.rfind(|&id| roster.member(id).is_none()).expect("most numbers are free");
        let mut members = roster.members.clone();
        members.retain(|member| Some(member.id) != leaver);
        members.push(Member { id, name: name.clone(), site, address, standby, incarnation: None });
        config::check_members(&self.cluster().dir, &members)?;
        match Files::lock(&self.cluster().data_folder(&name)) {
            Ok(_) | Err(storage::Error::FolderMissing(_)) => {}
            Err(error) => return Err(error.into()),
        }

        let order = match leaver {
            Some(leaver) => Order::Replace(leaver, newcomer),
            None => Order::Add(newcomer),
        };
        let is_in = |it: &Report| it.roster.named(&name).is_some_and(|it| Some(it.id) != leaver);
        Ok(Roster::clone(&self.carry_out(order, is_in)?.roster))
    }

    fn make_folder(&self, Member { id, name, .. }: &Member) -> Result<Admission, Error> {
        let (cluster, folder) = (self.cluster().id, self.cluster().data_folder(name));
        let moved_aside = match DataFolder::create(&folder, cluster, *id, name) {
            Ok(()) => None,
            Err(storage::Error::FolderNotEmpty(_)) if DataFolder::is_new(&folder, cluster, *id) => {
                None
            }
            Err(storage::Error::FolderNotEmpty(_)) => {
                let aside = move_aside(&folder)?;
                DataFolder::create(&folder, cluster, *id, name)?;
                Some(aside)
            }
            Err(error) => return Err(error.into()),
        };
        Ok(Admission { folder, moved_aside })
    }
}

fn describe(member: &Member) -> Newcomer {
    let Member { name, site, address, standby, .. } = member.clone();
    Newcomer { name, site, address, standby }
}

/// In the preferred site if it can be, since a switchover changes which that is.
fn successor(report: &Report, leaver: NodeId) -> Result<NodeId, Error> {
    let roster = &report.roster;
    let unfitness = |&node: &NodeId| {
        let is_elsewhere = !roster.preferred().contains(node);
        (roster.standbys().contains(node), is_elsewhere, !roster.in_sync.contains(node))
    };
    report.able_voters().without(leaver).iter().min_by_key(unfitness).ok_or_else(|| {
        Error::refused(
            "that node is the sequencer, and no other voter is there to take the role",
            "first add and start another node",
        )
    })
}

/// No node's name has a `~`, so this never takes another's place.
fn move_aside(folder: &Path) -> Result<PathBuf, Error> {
    let numbered = |number: u32| {
        let mut name = folder.as_os_str().to_owned();
        name.push(format!("~{number}"));
        PathBuf::from(name)
    };
    let aside = (1..).map(numbered).find(|path| !path.exists()).expect("some number is free");
    fs::rename(folder, &aside).map_err(|error| {
        let remedy = "move its files elsewhere, and run this command again";
        Error::file(folder, format_args!("cannot move it aside: {error}"), remedy)
    })?;
    Ok(aside)
}

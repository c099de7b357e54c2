//! The operator's side of a cluster: a folder of their own, from which files are copied to hosts.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::cluster::copy;
use super::{Cluster, Finished, Process, diarchy, eventually};

impl Cluster {
    /// A file or folder beside the hosts' own. The operator's cluster folder is `init`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// An operator's command, run beside those folders: `switchover init --to a2`.
    #[track_caller]
    pub fn operate(&self, words: &str) -> Finished {
        let mut command = diarchy(words.split(' '));
        command.current_dir(self.root.path());
        Process::spawn(command).finish()
    }

    /// Tries again, since a handover is given up if a slow flush holds it up for T.
    #[track_caller]
    pub fn switch_over(&self, name: &str) {
        self.operate_until_done(&format!("switchover init --to {name} --timeout 5s"));
    }

    #[track_caller]
    pub fn operate_until_done(&self, words: &str) -> Finished {
        eventually(&format!("`{words}` succeeds"), || {
            let run = self.operate(words);
            eprint!("{}", run.stderr);
            (run.code == Some(0)).then_some(run)
        })
    }

    /// Copies the operator's cluster file and keys to a host.
    pub fn send_files(&self, name: &str) {
        copy(&self.path("init"), &self.host(name), &["cluster.toml", "client.key", "node.key"]);
        if self.path("init/upstream.key").exists() {
            copy(&self.path("init"), &self.host(name), &["upstream.key"]);
        }
    }

    pub fn send_files_to_clients(&self) {
        copy(&self.path("init"), &self.client_folder(), &["cluster.toml", "client.key"]);
    }

    /// Gives a host its files and a data folder, as the operator has them now.
    pub fn deploy(&mut self, name: &'static str, address: SocketAddr) {
        self.addresses.insert(name, address);
        self.send_files(name);
        self.give_fresh_data(name);
    }

    /// Leaves the node out of `names` and `start_all`.
    pub fn forget(&mut self, name: &str) {
        self.addresses.remove(name);
    }

    /// Makes `folder` the operator's, and deploys it. The one before is kept as `old`.
    pub fn adopt(&mut self, folder: &str) {
        let _ = fs::remove_dir_all(self.path("old"));
        fs::rename(self.path("init"), self.path("old")).unwrap();
        fs::rename(self.path(folder), self.path("init")).unwrap();
        let data = self.path("init/data");
        self.addresses.retain(|name, _| data.join(name).exists());
        self.addresses.clone().into_iter().for_each(|(name, address)| self.deploy(name, address));
        self.send_files_to_clients();
    }

    /// Adds or changes a setting in every copy of the cluster file.
    pub fn set(&self, key: &str, value: impl std::fmt::Display) {
        for folder in self.names().into_iter().chain(["init"]) {
            let path = self.path(folder).join("cluster.toml");
            let text = fs::read_to_string(&path).unwrap().replace(&format!("\n{key} ="), "\n#");
            fs::write(path, format!("{key} = {value}\n{text}")).unwrap();
        }
    }

    /// What every run of every node has logged.
    pub fn logs(&self) -> String {
        let earlier = self.earlier_logs.iter().map(|(_, log)| log.clone());
        earlier.chain(self.running.values().map(Process::stderr)).collect()
    }

    /// Waits until the node has written this text to its journal.
    #[track_caller]
    pub fn await_in_journal(&self, name: &str, text: &str) {
        let holds = |path: PathBuf| {
            let bytes = fs::read(path).unwrap_or_default();
            bytes.windows(text.len()).any(|window| window == text.as_bytes())
        };
        let is_written = || self.files(name, ".log").into_iter().any(holds).then_some(());
        eventually(&format!("{name} has written {text:?}"), is_written);
    }

    /// The files in the node's data folder whose names contain `part`, in order.
    pub fn files(&self, name: &str, part: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.data(name)).unwrap().map(Result::unwrap);
        let named = entries.filter(|entry| entry.file_name().to_string_lossy().contains(part));
        let mut paths: Vec<_> = named.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    /// Waits until it can commit, and the list `key` of the status is exactly these nodes.
    #[track_caller]
    pub fn await_nodes(&self, key: &str, nodes: &[&str]) -> Value {
        self.await_status(&format!("{key} is {nodes:?}"), |status| {
            status["can_commit"] == true && names(&status[key]) == nodes
        })
    }

    /// Waits until all the others have given up their links to the node. Until then those hold
    /// what it has missed, and would deliver it.
    #[track_caller]
    pub fn await_unlinked(&self, name: &str) {
        eventually(&format!("the links to {name} have closed"), || {
            let report = self.client().status().unwrap();
            let id = report.roster.named(name)?.id;
            let unlinked = report.those(|node| node.id != id && !node.linked.contains(id));
            (unlinked.len() == self.names().len() - 1).then_some(())
        });
    }

    /// Waits for a spell of `length` in which `test` passes, and no term or roster changes. A busy
    /// machine can only delay that; a cluster that flaps more often never gets there.
    #[track_caller]
    pub fn await_steady(&self, length: Duration, test: impl Fn(&Value) -> bool) -> Value {
        let changes = || self.logs().matches("new roster").count();
        let mut spell = (Instant::now(), None);
        eventually("the cluster is steady", || {
            let status = self.run("status --json").json();
            let passes = status["can_commit"] == true && test(&status);
            let state = passes.then(|| (status["term"].clone(), changes()));
            if state.is_none() || state != spell.1 {
                spell = (Instant::now(), state);
            }
            (spell.0.elapsed() >= length).then_some(status)
        })
    }
}

/// A list of names in a status, sorted.
pub fn names(list: &Value) -> Vec<&str> {
    let mut names: Vec<_> = list.as_array().unwrap().iter().filter_map(Value::as_str).collect();
    names.sort_unstable();
    names
}

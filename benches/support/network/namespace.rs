//! One network namespace.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::{panic, thread};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

/// A network that has only loopback. It lasts while this, or anything in it, does.
pub struct Namespace(File);

impl Namespace {
    /// Fails without root, or if a tool is missing.
    pub fn new() -> io::Result<Self> {
        let mut maker = Command::new("unshare")
            .args(["--net", "sh", "-c", "echo made && read -r _"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let said = BufReader::new(maker.stdout.take().expect("it is piped")).lines().next();
        let file = match said {
            Some(_) => File::open(format!("/proc/{}/ns/net", maker.id())),
            None => Err(io::Error::other("cannot make a network namespace")),
        };
        maker.wait()?;
        let namespace = Self(file?);
        namespace.run("ip", "link set lo up")?;
        namespace.filter(&[])?;
        Ok(namespace)
    }

    /// Moves this thread in for good. The sockets, threads and processes that it makes are in too.
    pub fn join(&self) -> io::Result<()> {
        Ok(move_into_link_name_space(self.0.as_fd(), Some(LinkNameSpaceType::Network))?)
    }

    /// Does `work` inside. What it makes stays there.
    pub fn within<T: Send>(&self, work: impl FnOnce() -> T + Send) -> io::Result<T> {
        let outcome = thread::scope(|scope| scope.spawn(|| self.join().map(|()| work())).join());
        outcome.unwrap_or_else(|cause| panic::resume_unwind(cause))
    }

    /// Replaces, in one step, the nftables rules for arriving packets, such as
    /// `ip saddr 10.0.1.1 drop`. No rules heal the network.
    pub fn filter(&self, rules: &[String]) -> io::Result<()> {
        let chain = "inet faults arriving";
        let rules: String = rules.iter().map(|rule| format!("; add rule {chain} {rule}")).collect();
        let script = format!(
            "add table inet faults ; add chain {chain} {{ type filter hook input priority 0 ; }} ; \
             flush chain {chain} {rules}"
        );
        self.run("nft", &script)
    }

    pub fn run(&self, program: &str, words: &str) -> io::Result<()> {
        let run = || Command::new(program).args(words.split_whitespace()).output();
        let failure = |cause: String| io::Error::other(format!("`{program} {words}`: {cause}"));
        let output = self.within(run)?.map_err(|error| failure(error.to_string()))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        output.status.success().then_some(()).ok_or_else(|| failure(complaint.into()))
    }
}

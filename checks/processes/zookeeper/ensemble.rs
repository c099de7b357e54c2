//! Debian's ZooKeeper on loopback, and its own command-line client.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

use crate::harness::{Process, eventually, private_address};

const JAR: &str = "/usr/share/java/zookeeper.jar";
const CLIENT: &str = "/usr/share/zookeeper/bin/zkCli.sh";
const SMALL_JVM: [&str; 3] = ["-Xmx96m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];

pub struct Ensemble {
    pub address: SocketAddr,
    server: Option<Process>,
    folder: TempDir,
}

/// One run of `zkCli.sh`, which ends with its input.
pub struct Shell(Process);

impl Ensemble {
    /// It is not started.
    pub fn new() -> io::Result<Self> {
        for file in [JAR, CLIENT] {
            fs::metadata(file).map_err(|error| io::Error::other(format!("{file}: {error}")))?;
        }
        let (address, folder) = (private_address(), TempDir::new()?);
        let settings = format!(
            "dataDir={}\nclientPortAddress={}\nclientPort={}\ntickTime=200\n\
             maxSessionTimeout=120000\nadmin.enableServer=false\npreAllocSize=64\n\
             4lw.commands.whitelist=cons\n",
            folder.path().display(),
            address.ip(),
            address.port()
        );
        fs::write(folder.path().join("zoo.cfg"), settings)?;
        Ok(Self { address, server: None, folder })
    }

    pub fn start(&mut self) {
        let mut java = Command::new("java");
        java.args(SMALL_JVM).args(["-cp", JAR, "org.apache.zookeeper.server.ZooKeeperServerMain"]);
        java.arg(self.folder.path().join("zoo.cfg"));
        self.server = Some(Process::spawn(java));
        eventually("ZooKeeper listens", || TcpStream::connect(self.address).ok());
    }

    pub fn kill(&mut self) {
        self.server = None;
    }

    /// How many packets it has sent to the session that was opened last.
    pub fn sent_to_newest_session(&self) -> u64 {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.write_all(b"cons").unwrap();
        let listing = io::read_to_string(stream).unwrap();
        let field = |line: &str, name| line.split_once(name)?.1.split(',').next()?.parse().ok();
        let sessions = listing.lines().filter_map(|it| field(it, "est=").zip(field(it, "sent=")));
        sessions.max().expect("a session is open").1
    }

    pub fn shell(&self, chroot: &str) -> Shell {
        let mut client = Command::new(CLIENT);
        client.env("CLIENT_JVMFLAGS", SMALL_JVM.join(" ")).env("HOME", self.folder.path());
        client.args(["-timeout", "120000", "-server", &format!("{}{chroot}", self.address)]);
        Shell(Process::spawn(client))
    }
}

impl Shell {
    /// All that it has printed.
    pub fn transcript(&self) -> String {
        String::from_utf8_lossy(&self.0.stdout()).into_owned() + &self.0.stderr()
    }

    /// What the command printed on standard output.
    pub fn run(&mut self, command: &str) -> String {
        let start = self.0.stdout().len();
        self.0.write(format!("{command}\nversion\n"));
        eventually(command, || {
            let printed = String::from_utf8_lossy(&self.0.stdout()[start..]).into_owned();
            printed.split_once("ZooKeeper CLI version").map(|(before, _)| before.to_owned())
        })
    }

    /// Runs the command until it prints this line.
    #[track_caller]
    pub fn sees(&mut self, command: &str, line: &str) {
        eventually(&format!("`{command}` gives {line}"), || {
            self.run(command).lines().any(|printed| printed == line).then_some(())
        });
    }

    #[track_caller]
    pub fn is_told(&self, words: &str) {
        eventually(words, || self.transcript().contains(words).then_some(()));
    }
}

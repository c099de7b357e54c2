//! What goes with the binary: completions, the manual, and what a service manager is told.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::net::UnixDatagram;
use std::process::Command;

use crate::harness::{ONE, Process, THREE, diarchy, eventually};

#[test]
fn bash_completes_a_command_and_its_flags() {
    let script = Process::spawn(diarchy(["completions", "bash"])).finish().exits(0).text();
    let complete = |words: &str, previous: &str, typed: &str| {
        let mut bash = Process::spawn(Command::new("bash"));
        bash.write(&script).write(format!(
            "COMP_WORDS=({words} {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             _diarchy diarchy {typed} {previous}; echo \"${{COMPREPLY[@]}}\"\n"
        ));
        bash.finish().exits(0).text()
    };
    assert_eq!(complete("diarchy", "diarchy", "swi"), "switchover\n");
    assert_eq!(complete("diarchy tail", "tail", "--fol"), "--follow\n");
}

#[test]
fn no_shell_is_offered_a_hidden_command_or_flag() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = Process::spawn(diarchy(["completions", shell])).finish().exits(0).text();
        assert!(script.contains("record-limit") && script.contains("version"), "{shell}");
        assert!(!script.contains("helper") && !script.contains("end-with-input"), "{shell}");
    }
}

#[test]
fn each_command_is_described_in_the_imperative() {
    let mut waiting = vec![Vec::<String>::new()];
    while let Some(words) = waiting.pop() {
        let help = Process::spawn(diarchy([&words[..], &["-h".into()]].concat())).finish().text();
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        for line in listed.take_while(|line| !line.is_empty()) {
            let [name, verb, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                continue;
            };
            assert!(!verb.ends_with('s') || verb.ends_with("ss"), "{words:?}: {line}");
            waiting.extend((name != "help").then(|| [&words[..], &[name.into()]].concat()));
        }
    }
}

#[test]
fn the_manual_has_a_page_for_each_command_that_users_see() {
    let folder = tempfile::tempdir().unwrap();
    let pages = folder.path().join("man1");
    Process::spawn(diarchy(["man".as_ref(), pages.as_os_str()])).finish().exits(0);
    let page = |name: &str| fs::read_to_string(pages.join(name));
    assert!(page("diarchy.1").unwrap().contains("diarchy\\-submit(1)"));
    assert!(page("diarchy-member-add.1").unwrap().contains("\\-\\-standby"));
    assert!(page("diarchy-helper.1").is_err());

    let file = pages.join("diarchy.1");
    Process::spawn(diarchy(["man".as_ref(), file.as_os_str()])).finish().exits(2).says("diarchy.1");
}

#[test]
fn a_node_says_that_it_is_ready_once_it_has_opened_and_without_waiting_for_its_peers() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("notify");
    let manager = UnixDatagram::bind(&path).unwrap();
    manager.set_nonblocking(true).unwrap();
    let spawn = |mut command: Command| {
        command.env("NOTIFY_SOCKET", &path);
        Process::spawn(command)
    };
    let mut heard = [0; 64];

    let broken = ONE.create();
    fs::remove_dir_all(broken.data("a1")).unwrap();
    spawn(broken.node_command("a1")).await_end().exits(2);
    assert_eq!(manager.recv(&mut heard).unwrap_err().kind(), ErrorKind::WouldBlock);

    let cluster = THREE.create();
    let _node = spawn(cluster.node_command("a1"));
    let length = eventually("the node is ready", || manager.recv(&mut heard).ok());
    assert_eq!(&heard[..length], b"READY=1\n");
}

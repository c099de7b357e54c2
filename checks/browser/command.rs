//! What the command and the server refuse. These need no browser.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use tempfile::TempDir;

use crate::explorer::{Explorer, diarchy};

fn request(explorer: &Explorer, head: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", explorer.port())).unwrap();
    write!(stream, "{head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn only_loopback_names_are_served() {
    let explorer = Explorer::start(&[]);
    let status = |host: &str| {
        request(&explorer, &format!("GET /api/models HTTP/1.1{host}"), "")[9..12].to_owned()
    };
    for host in ["127.0.0.1:4747", "localhost", "LocalHost:8000", "[::1]:1"] {
        assert_eq!(status(&format!("\r\nHost: {host}")), "200", "{host}");
    }
    for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com:4747", ""] {
        assert_eq!(status(&format!("\r\nHost: {host}")), "403", "{host}");
    }
    assert_eq!(status(""), "403");
}

#[test]
fn a_form_on_another_site_cannot_start_a_search() {
    let explorer = Explorer::start(&[]);
    let post = |kind: &str| {
        let head = format!("POST /api/check HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}");
        request(&explorer, &head, r#"{"model": "naive-veto", "actions": []}"#)
    };
    assert!(post("text/plain").starts_with("HTTP/1.1 415"));
    assert!(post("application/json").starts_with("HTTP/1.1 200"));
}

#[test]
fn a_busy_port_is_named_with_the_remedy() {
    let (dir, first) = (TempDir::new().unwrap(), Explorer::start(&[]));
    let (code, error) = diarchy(dir.path(), &format!("explore --port {}", first.port()));
    assert_eq!(code, 2);
    assert!(error.contains(&format!("port {} is in use", first.port())), "{error}");
    assert!(error.contains("--port"), "{error}");
}

#[test]
fn an_export_that_is_cut_off_says_so() {
    let dir = TempDir::new().unwrap();
    let (code, error) = diarchy(
        dir.path(),
        "explore recovers-election --bound terms=9 --timeout 1ms --export out.html",
    );
    assert!(code == 3 && error.contains("cut off"), "{code}: {error}");
}

#[test]
fn a_bad_subject_is_explained_and_nothing_is_written() {
    let dir = TempDir::new().unwrap();
    assert_eq!(diarchy(dir.path(), "check naive-veto --trace-out whole").0, 1);
    let whole = fs::read_to_string(dir.path().join("whole")).unwrap();
    fs::write(dir.path().join("cut"), &whole[..whole.len() / 2]).unwrap();
    fs::write(dir.path().join("stale"), whole.replace("veto.c1", "approve.c1")).unwrap();
    fs::write(dir.path().join("empty"), "").unwrap();
    for (arguments, cause) in [
        ("cut --export out.html", "cannot open cut: it is not a whole trace"),
        ("empty --export out.html", "cannot open empty: it is not a whole trace"),
        ("stale --export out.html", "`b1.approve.c1`, no longer applies"),
        ("naive-vote --export out.html", "there is no file naive-vote, and there is no model"),
        ("whole --bound terms=3 --export out.html", "leave --bound out"),
        ("whole --export nowhere/out.html", "there is no folder nowhere"),
        ("whole --export ./whole", "would overwrite the trace"),
    ] {
        let (code, error) = diarchy(dir.path(), &format!("explore {arguments}"));
        assert!(code == 2 && error.contains(cause), "{arguments}: {error}");
    }
    assert!(!dir.path().join("out.html").exists());
    assert_eq!(fs::read_to_string(dir.path().join("whole")).unwrap(), whole);
}

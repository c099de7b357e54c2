//! Gives a cluster HTTP, and asks its nodes.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Cluster, PATIENCE, eventually};

pub const TOKEN: &str = "5f1c0de5a3b84e27916d40c8b2a7e3d90f6b1c4a8e2d7395b0c6f18a4d2e9b73";

#[derive(Debug, PartialEq)]
pub struct Answer {
    pub status: u16,
    pub body: String,
}

pub fn write_secret(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
}

impl Cluster {
    /// Each node serves at its own address, and knows [`TOKEN`].
    pub fn with_http(self) -> Self {
        for name in self.names() {
            let (line, address) = (format!("name = \"{name}\"\n"), self.address(name));
            self.edit_file(name, &line, &format!("{line}http = \"{address}\"\n"));
            write_secret(&self.host(name).join("http.token"), TOKEN);
        }
        self
    }

    /// `request` is a method and a path, and each of `headers` ends its own line.
    #[track_caller]
    pub fn http(&self, node: &str, request: &str, headers: &str, body: &[u8]) -> Answer {
        let mut stream = eventually("it listens", || TcpStream::connect(self.address(node)).ok());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let length = body.len();
        let head = format!(
            "{request} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{headers}Content-Length: {length}\r\n\r\n"
        );
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).unwrap();
        let answer = String::from_utf8(answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").expect("an answer came");
        Answer { status: head[9..12].parse().unwrap(), body: body.into() }
    }

    #[track_caller]
    pub fn get(&self, node: &str, path: &str) -> Answer {
        self.http(node, &format!("GET {path}"), "", b"")
    }

    /// With the token, and again for as long as the node says to.
    #[track_caller]
    pub fn call_with(&self, node: &str, request: &str, headers: &str, body: &[u8]) -> Answer {
        let headers = format!("Authorization: Bearer {TOKEN}\r\n{headers}");
        let may_repeat =
            |it: &Answer| it.status == 503 || (it.status == 504 && headers.contains("Key"));
        eventually(request, || {
            Some(self.http(node, request, &headers, body)).filter(|it| !may_repeat(it))
        })
    }

    #[track_caller]
    pub fn call(&self, node: &str, request: &str, body: &str) -> Answer {
        self.call_with(node, request, "", body.as_bytes())
    }

    /// The value of a series, named with its labels and without the prefix.
    pub fn metric(&self, node: &str, series: &str) -> Option<f64> {
        let (page, start) = (self.get(node, "/metrics").body, format!("diarchy_{series} "));
        page.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }

    #[track_caller]
    pub fn await_metric(&self, node: &str, series: &str, test: impl Fn(f64) -> bool) {
        eventually(series, || self.metric(node, series).filter(|&value| test(value)));
    }

    pub fn other_than(&self, name: &str) -> &'static str {
        self.names().into_iter().find(|other| *other != name).unwrap()
    }
}

impl Answer {
    #[track_caller]
    pub fn json(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn fails(self, status: u16, words: &str) {
        let error = serde_json::from_str::<Value>(&self.body).unwrap_or_default()["error"].take();
        let says_why = error.as_str().is_some_and(|error| error.contains(words));
        assert!(self.status == status && says_why, "{self:?} is not {status}, with {words:?}");
    }
}

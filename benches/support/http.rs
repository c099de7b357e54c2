//! The least of an HTTP client, so that a figure shows the node's cost and little else.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, StreamOwned};

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// One connection, which is kept alive.
pub struct Http {
    stream: BufReader<Box<dyn Stream>>,
    token: String,
}

impl Http {
    pub fn connect(at: SocketAddr, token: &str, tls: Option<Arc<ClientConfig>>) -> Result<Self> {
        let plain = TcpStream::connect(at)?;
        plain.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match tls {
            None => Box::new(plain),
            Some(tls) => {
                Box::new(StreamOwned::new(ClientConnection::new(tls, at.ip().into())?, plain))
            }
        };
        Ok(Self { stream: BufReader::new(stream), token: token.into() })
    }

    /// `request` is a method and a path. Any status but 200 is an error.
    pub fn call(&mut self, request: &str, body: &[u8]) -> Result<Value> {
        self.call_with(request, "", body)
    }

    /// Each of `headers` ends its own line.
    pub fn call_with(&mut self, request: &str, headers: &str, body: &[u8]) -> Result<Value> {
        let head = format!(
            "{request} HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer {}\r\n{headers}\
             Content-Length: {}\r\n\r\n",
            self.token,
            body.len()
        );
        self.stream.get_mut().write_all(&[head.as_bytes(), body].concat())?;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            ensure!(self.stream.read_line(&mut head)? > 0, "the node closed the connection");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut answer = vec![0; length.unwrap_or("0").parse()?];
        self.stream.read_exact(&mut answer)?;
        ensure!(head.starts_with("HTTP/1.1 200"), "{head}{}", answer.escape_ascii());
        Ok(serde_json::from_slice(&answer)?)
    }

    /// Reads every page of `/tail`, and counts the outputs. `more` is further parameters.
    pub fn count_outputs(&mut self, more: &str) -> Result<usize> {
        let (mut count, mut after) = (0, "0.0".to_owned());
        loop {
            let page = self.call(&format!("GET /tail?limit=10000&after={after}{more}"), b"")?;
            match page["outputs"].as_array().map_or(0, Vec::len) {
                0 => return Ok(count),
                more => (count, after) = (count + more, page["next"].as_str().unwrap_or("").into()),
            }
        }
    }
}

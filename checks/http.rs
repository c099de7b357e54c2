//! The HTTP listener's bounds, over real sockets.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::get;
use diarchy::net::http::{Limits, Listener};

const BRIEF: Duration = Duration::from_millis(300);
const LONG: Duration = Duration::from_secs(600);

fn listen(limits: Limits) -> Listener {
    let routes = get(async || "hello").post(async |body: String| body);
    Listener::start(([127, 0, 0, 1], 0).into(), Router::new().route("/", routes), limits).unwrap()
}

fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

/// All that comes before the listener closes the connection.
fn answer(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn it_answers_until_it_is_dropped_and_names_a_busy_port() {
    let listener = listen(Limits::default());
    let address = listener.address();
    assert!(answer(send(address, "GET / HTTP/1.1\r\n\r\n")).ends_with("hello"));
    let again = || Listener::start(address, Router::new(), Limits::default());
    assert_eq!(again().unwrap_err().kind(), ErrorKind::AddrInUse);
    drop(listener);
    assert_eq!(again().unwrap().address(), address);
}

#[test]
fn a_client_past_the_cap_waits_until_a_stalled_header_times_out() {
    let listener = listen(Limits { connections: 1, header_timeout: BRIEF, exchange_timeout: LONG });
    let began = Instant::now();
    let stalled = send(listener.address(), "GET / HT");
    assert!(answer(send(listener.address(), "GET / HTTP/1.1\r\n\r\n")).ends_with("hello"));
    assert!(began.elapsed() >= BRIEF, "it was served beside the first");
    assert!(!answer(stalled).contains("hello"));
}

#[test]
fn a_stalled_body_loses_its_connection() {
    let listener = listen(Limits { connections: 1, header_timeout: LONG, exchange_timeout: BRIEF });
    let stalled = send(listener.address(), "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf");
    assert_eq!(answer(stalled), "");
}

//! The HTTP listener's bounds, over real sockets.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::get;
use diarchy::net::http::{Limits, Listener};

const BRIEF: Duration = Duration::from_millis(300);
const LONG: Duration = Duration::from_secs(600);

const GET: &str = "GET / HTTP/1.1\r\n\r\n";
const LAST: &str = "GET / HTTP/1.1\r\nConnection: close\r\n\r\n";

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
    assert!(answer(send(address, LAST)).ends_with("hello"));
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
    assert!(answer(send(listener.address(), LAST)).ends_with("hello"));
    assert!(began.elapsed() >= BRIEF, "it was served beside the first");
    assert!(!answer(stalled).contains("hello"));
}

#[test]
fn a_stalled_body_loses_its_connection() {
    let listener = listen(Limits { connections: 1, header_timeout: LONG, exchange_timeout: BRIEF });
    let stalled = send(listener.address(), "POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf");
    assert_eq!(answer(stalled), "");
}

/// Reads one answer, and leaves the connection open.
fn greeted(mut stream: TcpStream) -> TcpStream {
    let mut text = Vec::new();
    while !text.ends_with(b"hello") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        text.extend(byte);
    }
    stream
}

#[test]
fn a_connection_carries_many_requests_and_ends_once_it_has_been_idle_for_long() {
    let listener =
        listen(Limits { connections: 1, header_timeout: LONG, exchange_timeout: BRIEF * 3 });
    let (mut stream, began) = (greeted(send(listener.address(), GET)), Instant::now());
    while began.elapsed() < BRIEF * 4 {
        stream.write_all(GET.as_bytes()).unwrap();
        stream = greeted(stream);
    }
    assert_eq!(answer(stream), "");
}

#[test]
fn the_oldest_open_connection_makes_room_for_a_new_one() {
    let listener = listen(Limits { connections: 2, header_timeout: LONG, exchange_timeout: LONG });
    let [oldest, mut kept, _new] = [(); 3].map(|()| greeted(send(listener.address(), GET)));
    assert_eq!(answer(oldest), "");
    kept.write_all(LAST.as_bytes()).unwrap();
    assert!(answer(kept).ends_with("hello"));
}

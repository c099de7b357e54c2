//! An HTTP listener on a thread of its own, which no client can tie up for long.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, oneshot};

const HEADER_BYTES: usize = 64 << 10;

/// How long to leave the socket alone after a failed accept, such as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// How long a client that has been answered may be silent before its connection is closed.
const LINGER: Duration = Duration::from_secs(2);

/// A connection carries one request, so these bound all that a client can hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// More wait in the kernel's backlog.
    pub connections: usize,
    pub header_timeout: Duration,
    /// From accepting a connection to the last byte of the response.
    pub exchange_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 64,
            header_timeout: Duration::from_secs(5),
            exchange_timeout: Duration::from_secs(60),
        }
    }
}

/// Serves until it is dropped.
#[derive(Debug)]
pub struct Listener {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Listener {
    /// # Errors
    /// If the address cannot be bound; a busy port is [`io::ErrorKind::AddrInUse`].
    pub fn start(address: SocketAddr, routes: Router, limits: Limits) -> io::Result<Self> {
        let socket = TcpListener::bind(address)?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .max_blocking_threads(limits.connections.max(1))
            .build()?;
        let socket = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(socket)?
        };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("http".into()).spawn(move || {
            runtime.spawn(accept(socket, routes, limits));
            // It ends when the sender is dropped.
            let _ = runtime.block_on(stopped);
            // A handler that is blocked ends in its own time, and has nobody left to answer.
            runtime.shutdown_background();
        })?;
        Ok(Self { address, running: Some((stop, thread)) })
    }

    /// With the port that the system chose, if it was asked for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A handler's panic stays in its task, so the thread has none to pass on.
            let _ = thread.join();
        }
    }
}

async fn accept(socket: tokio::net::TcpListener, routes: Router, limits: Limits) {
    let places = Arc::new(Semaphore::new(limits.connections));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let exchange = exchange(stream, routes.clone(), limits.header_timeout);
        tokio::spawn(async move {
            // A client that stalls or hangs up harms only itself.
            let _ = tokio::time::timeout(limits.exchange_timeout, exchange).await;
            drop(place);
        });
    }
}

async fn exchange(mut stream: TcpStream, routes: Router, header_timeout: Duration) {
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(header_timeout)
        .max_buf_size(HEADER_BYTES)
        .keep_alive(false)
        .serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(routes))
        .await;
    if !served.is_err_and(|error| error.is_timeout()) {
        discard_the_rest(&stream).await;
    }
}

/// Closing with input unread resets the connection, and a client that is still sending a refused
/// body would lose the answer.
async fn discard_the_rest(stream: &TcpStream) {
    let mut unwanted = vec![0; 16 << 10];
    while let Ok(Ok(())) = tokio::time::timeout(LINGER, stream.readable()).await {
        match stream.try_read(&mut unwanted) {
            Ok(1..) => tokio::task::yield_now().await,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Ok(0) | Err(_) => return,
        }
    }
}

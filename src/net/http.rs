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
use tokio::sync::{Semaphore, oneshot};

const HEADER_BYTES: usize = 64 << 10;

/// How long to leave the socket alone after a failed accept, such as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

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
        let exchange = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits.header_timeout)
            .max_buf_size(HEADER_BYTES)
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move {
            // A client that stalls or hangs up harms only itself.
            let _ = tokio::time::timeout(limits.exchange_timeout, exchange).await;
            drop(place);
        });
    }
}

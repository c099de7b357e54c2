//! An HTTP listener on a thread of its own, which no client can tie up for long.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::pin::pin;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Notify, Semaphore, oneshot, watch};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

const HEADER_BYTES: usize = 64 << 10;

/// How long to leave the socket alone after a failed accept, such as for want of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// How long a client that has been answered may be silent before its connection is closed.
const LINGER: Duration = Duration::from_secs(2);

/// The first byte that a client of TLS sends.
const TLS_HANDSHAKE: u8 = 22;

const NEEDS_TLS: &str = "HTTP/1.1 400 Bad Request\r\nContent-Type: application/json\r\n\
    Connection: close\r\n\r\n{\"error\":\"this port takes TLS; use https://\"}";

/// These bound all that a client can hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For one more, the oldest is closed once it has been answered.
    pub connections: usize,
    /// From accepting a connection to the end of its first request's header.
    pub header_timeout: Duration,
    /// From there to the end of the next header: the body, the response, and any idle time.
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

/// A certificate, with its key.
pub struct Tls(TlsAcceptor);

impl Tls {
    /// # Errors
    /// If either is not PEM, or the key is not the certificate's.
    pub fn from_pem(chain: &str, key: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let chain = CertificateDer::pem_slice_iter(chain.as_bytes()).collect::<Result<_, _>>()?;
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, and nor has the wire")]
        let provider = crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes())?)?;
        Ok(Self(Arc::new(config).into()))
    }
}

/// What all connections share.
struct Site {
    routes: Router,
    limits: Limits,
    tls: Option<Tls>,
    /// Asks one connection to make room.
    crowded: Notify,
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
        Self::start_with(address, routes, limits, None)
    }

    /// Like [`Self::start`], with TLS if there is a certificate.
    pub fn start_with(
        address: SocketAddr,
        routes: Router,
        limits: Limits,
        tls: Option<Tls>,
    ) -> io::Result<Self> {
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
            runtime.spawn(accept(
                socket,
                Arc::new(Site { routes, limits, tls, crowded: Notify::new() }),
            ));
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

async fn accept(socket: tokio::net::TcpListener, site: Arc<Site>) {
    let places = Arc::new(Semaphore::new(site.limits.connections));
    loop {
        let Ok((stream, _)) = socket.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        if places.available_permits() == 0 {
            site.crowded.notify_one();
        }
        let Ok(place) = places.clone().acquire_owned().await else { return };
        let site = site.clone();
        tokio::spawn(async move {
            let (begun, requests) = watch::channel(());
            // A client that stalls or hangs up harms only itself.
            tokio::select! {
                _ = site.serve(stream, begun) => {}
                () = overdue(requests, site.limits) => {}
            }
            drop(place);
        });
    }
}

/// Ends when the connection's next request is too long in coming.
async fn overdue(mut requests: watch::Receiver<()>, limits: Limits) {
    let mut patience = limits.header_timeout;
    while let Ok(Ok(())) = tokio::time::timeout(patience, requests.changed()).await {
        patience = limits.exchange_timeout;
    }
}

impl Site {
    /// `begun` is told of each request.
    async fn serve(&self, mut stream: TcpStream, begun: watch::Sender<()>) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut first = [0];
        let gave_way = match &self.tls {
            None => self.exchange(&mut stream, &begun).await,
            Some(_) if stream.peek(&mut first).await? > 0 && first != [TLS_HANDSHAKE] => {
                stream.write_all(NEEDS_TLS.as_bytes()).await?;
                stream.shutdown().await.map(|()| false)?
            }
            Some(Tls(tls)) => self.exchange(tls.accept(&mut stream).await?, &begun).await,
        };
        if !gave_way {
            discard_the_rest(&stream).await;
        }
        Ok(())
    }

    /// Whether it ended to make room for another connection.
    async fn exchange(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        begun: &watch::Sender<()>,
    ) -> bool {
        let (routes, mut requests) =
            (TowerToHyperService::new(self.routes.clone()), begun.subscribe());
        let service = service_fn(|request| {
            begun.send_replace(());
            routes.call(request)
        });
        let connection = http1::Builder::new()
            .max_buf_size(HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        let mut connection = pin!(connection);
        // Each connection is served once, at the least.
        let is_unwanted = async {
            let _ = requests.changed().await;
            self.crowded.notified().await;
        };
        tokio::select! {
            _ = &mut connection => return false,
            () = is_unwanted => connection.as_mut().graceful_shutdown(),
        }
        // An idle connection ends at once. If this one is at work, another may be idle.
        if tokio::time::timeout(ACCEPT_PAUSE, &mut connection).await.is_ok() {
            return true;
        }
        self.crowded.notify_one();
        connection.await.is_ok()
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

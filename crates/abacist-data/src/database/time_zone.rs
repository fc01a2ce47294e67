//! Finds the time zone in which PostgreSQL shows its timestamps to psql.
//!
//! That is the zone of the role, of the database or of the server. sqlx overrides it with UTC in the
//! message that starts each session, and after that no query reveals it. So one short session goes
//! through a relay, which takes that parameter out of the message and passes all else on.

use futures::FutureExt;
use sqlx::{
    ConnectOptions, Connection,
    postgres::{PgConnectOptions, PgSslMode},
    query_scalar,
};
use sqlx_core::net::{
    self, SocketHost, SocketIntoBox,
    tls::{self, CertificateInput, TlsConfig},
};
use std::{
    collections::HashMap,
    fs::{File, Permissions},
    io,
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    path::PathBuf,
    pin::Pin,
    task::{Context, Poll, ready},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf, copy_bidirectional},
    net::UnixListener,
};

/// The message that asks for TLS: its length, and then its code.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
const UTC_PARAMETER: &[u8] = b"TimeZone\0UTC\0";

pub(super) async fn of_a_plain_session(options: &PgConnectOptions) -> sqlx::Result<String> {
    if let Ok(zone) = std::env::var("PGTZ") {
        return Ok(zone);
    }
    // Only its owner can enter this folder, and so reach the socket.
    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    let socket_name = format!(".s.PGSQL.{}", options.get_port());
    // A socket's path can have only 107 bytes, and the folder's own may be longer.
    let opened = File::open(folder.path())?;
    let short_path = PathBuf::from(format!("/proc/self/fd/{}", opened.as_raw_fd()));
    let listener = UnixListener::bind(short_path.join(&socket_name))?;
    let server = connect(options, &socket_name).await?;
    let relayed = options.clone().socket(short_path).ssl_mode(PgSslMode::Disable);
    let ask = async {
        let mut session = relayed.connect().boxed().await?;
        let zone = query_scalar("SELECT current_setting('TimeZone')").persistent(false);
        let zone = zone.fetch_one(&mut session).await?;
        session.close().await.map(|()| zone)
    };
    match tokio::join!(ask, relay(listener, server)) {
        // The session saw only that the relay closed, and not why, as for a bad certificate.
        (Err(sqlx::Error::Io(_)), Err(cause)) => Err(cause.into()),
        (zone, _) => zone,
    }
}

/// Reaches the server as sqlx would, with the same demands on its certificate.
async fn connect(options: &PgConnectOptions, socket_name: &str) -> sqlx::Result<Server> {
    let url = options.to_url_lossy();
    let settings: HashMap<_, _> = url.query_pairs().collect();
    let host = options.get_host().trim_matches(['[', ']']);
    let address = settings.get("hostaddr").map_or(host, |address| address);
    let folder = options.get_socket().cloned().or(host.starts_with('/').then(|| host.into()));
    let opening = match folder {
        Some(folder) => net::connect_uds(folder.join(socket_name), SocketIntoBox).boxed(),
        None => {
            net::connect_tcp(SocketHost::Str(address), options.get_port(), SocketIntoBox).boxed()
        }
    };
    let mut server = Server(opening.await?);
    let mode = options.get_ssl_mode();
    if matches!(mode, PgSslMode::Disable | PgSslMode::Allow) {
        return Ok(server);
    }
    server.write_all(&SSL_REQUEST).await?;
    match (server.read_u8().await?, mode) {
        (b'S', _) => {}
        (b'N', PgSslMode::Prefer) => return Ok(server),
        _ => return Err(sqlx::Error::Tls("server does not support TLS".into())),
    }
    let [root, certificate, key] = ["sslrootcert", "sslcert", "sslkey"].map(|name| {
        let path_or_pem = settings.get(name)?.trim_start_matches("file: ");
        Some(CertificateInput::from(path_or_pem.to_owned()))
    });
    let connector = tls::connector(TlsConfig {
        accept_invalid_certs: !matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull),
        accept_invalid_hostnames: !matches!(mode, PgSslMode::VerifyFull),
        root_cert_path: root.as_ref(),
        client_cert_path: certificate.as_ref(),
        client_key_path: key.as_ref(),
    })
    .await?;
    let handshake = tls::handshake(server.0, host, &connector, SocketIntoBox).boxed();
    handshake.await.map(Server)
}

/// Carries one session, until either side closes it.
async fn relay(listener: UnixListener, mut server: Server) -> io::Result<()> {
    let (mut client, _) = listener.accept().await?;
    let mut startup = vec![0; (client.read_u32().await? as usize).saturating_sub(4)];
    client.read_exact(&mut startup).await?;
    if let Some(at) = memchr::memmem::find(&startup, UTC_PARAMETER) {
        startup.drain(at..at + UTC_PARAMETER.len());
    }
    let length = (startup.len() as u32 + 4).to_be_bytes();
    server.write_all(&[&length[..], &startup].concat()).await?;
    server.flush().await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// One of sqlx's sockets, as a stream of Tokio's.
struct Server(Box<dyn net::Socket>);

impl AsyncRead for Server {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            match self.0.try_read(&mut buffer.initialize_unfilled()) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready!(self.0.poll_read_ready(context))?;
                }
                count => return Poll::Ready(count.map(|count| buffer.advance(count))),
            }
        }
    }
}

impl AsyncWrite for Server {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        loop {
            match self.0.try_write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    ready!(self.0.poll_write_ready(context))?;
                }
                count => return Poll::Ready(count),
            }
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_shutdown(context)
    }
}

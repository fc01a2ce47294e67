//! Reads a `mysql://` URL, and opens connections with the TLS that it asks for.

use abacist_types::{Context, Error, ErrorKind::Usage, Result, pattern};
use mysql_async::{ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;
use std::{path::PathBuf, time::Duration};
use tokio::time::timeout;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const DEFAULT_PORT: u16 = 3306;
const PARAMETERS: &str = "ssl-mode, ssl-ca, ssl-cert, ssl-key, socket, user and password";
/// The server's error for a wrong user or password.
const ACCESS_DENIED: u16 = 1045;

/// The modes of the `mysql` client's `--ssl-mode`.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
enum SslMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

/// A server, with all that it takes to connect to it.
#[derive(Clone)]
pub(super) struct Server {
    options: OptsBuilder,
    tls: Option<SslOpts>,
    /// Whether to go on without TLS if the server has none.
    may_be_plain: bool,
    /// `HOST:PORT`, or the path of the socket.
    address: String,
}

/// The parameters in a URL's query.
#[derive(Default)]
struct Parameters {
    mode: Option<SslMode>,
    roots: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    socket: Option<String>,
    user: Option<String>,
    password: Option<String>,
}

impl Parameters {
    /// An unknown parameter is an error, since it may be a misspelt demand for TLS.
    fn of(url: &Url) -> Result<Self> {
        let mut all = Self::default();
        for (name, value) in url.query_pairs().into_owned() {
            match &*name.to_lowercase().replace(['-', '_'], "") {
                "sslmode" => {
                    let modes = "DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY";
                    let unknown = |_| Usage.error(format!("ssl-mode must be {modes}"));
                    all.mode = Some(value.replace('-', "_").parse().map_err(unknown)?);
                }
                "sslca" => all.roots = Some(readable(&name, value)?),
                "sslcert" => all.certificate = Some(readable(&name, value)?),
                "sslkey" => all.key = Some(readable(&name, value)?),
                "socket" => all.socket = Some(value),
                "user" => all.user = Some(value),
                "password" => all.password = Some(value),
                // The connection is always in UTF-8.
                "charset" => {}
                _ => {
                    return Err(Usage
                        .error(format!("the database's URL has the unknown parameter {name:?}"))
                        .or_hint(format!("it takes {PARAMETERS}")));
                }
            }
        }
        Ok(all)
    }

    /// To name a root certificate is to ask that it be checked.
    fn mode(&self) -> SslMode {
        match (self.mode, &self.roots) {
            (None | Some(SslMode::Preferred | SslMode::Required), Some(_)) => SslMode::VerifyCa,
            (mode, _) => mode.unwrap_or(SslMode::Preferred),
        }
    }

    fn tls(&self) -> Result<Option<SslOpts>> {
        let identity = match (self.certificate.clone(), self.key.clone()) {
            (Some(certificate), Some(key)) => {
                Some(ClientIdentity::new(certificate.into(), key.into()))
            }
            (None, None) => None,
            _ => return Err(Usage.error("ssl-cert and ssl-key must be given together")),
        };
        let tls = SslOpts::default().with_client_identity(identity);
        Ok(match (self.mode(), self.roots.clone()) {
            (SslMode::Disabled, _) => None,
            (SslMode::Preferred | SslMode::Required, _) => {
                Some(tls.with_danger_accept_invalid_certs(true))
            }
            (mode, Some(roots)) => Some(
                tls.with_root_certs(vec![roots.into()])
                    .with_disable_built_in_roots(true)
                    .with_danger_skip_domain_validation(mode == SslMode::VerifyCa),
            ),
            // Anyone can get a certificate from a public root, so only its name proves anything.
            (_, None) => Some(tls),
        })
    }
}

fn readable(parameter: &str, path: String) -> Result<PathBuf> {
    std::fs::File::open(&path).context(Usage, format_args!("cannot read {parameter}, {path}"))?;
    Ok(path.into())
}

impl Server {
    pub fn of(url: &Url) -> Result<Self> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let parameters = Parameters::of(url)?;
        let database = decoded(url.path().trim_matches('/'));
        if database.is_empty() {
            return Err(Usage
                .error("the URL names no database")
                .or_hint("write it as mysql://USER@HOST/DATABASE"));
        }
        let host = url.host_str().unwrap_or("localhost");
        let port = url.port().unwrap_or(DEFAULT_PORT);
        let user = Some(decoded(url.username())).filter(|user| !user.is_empty());
        let user = user.or(parameters.user.clone()).or(std::env::var("USER").ok());
        let password = url.password().map(decoded).or(parameters.password.clone());
        let options = OptsBuilder::default()
            .ip_or_hostname(host.trim_matches(['[', ']']))
            .tcp_port(port)
            .user(user)
            .pass(password.or(std::env::var("MYSQL_PWD").ok()))
            .db_name(Some(database))
            .socket(parameters.socket.clone())
            // Otherwise the server could name any socket of this machine to connect to next.
            .prefer_socket(false)
            .stmt_cache_size(0);
        Ok(Self {
            options,
            tls: if parameters.socket.is_some() { None } else { parameters.tls()? },
            may_be_plain: parameters.mode() == SslMode::Preferred,
            address: parameters.socket.unwrap_or(format!("{host}:{port}")),
        })
    }

    pub async fn connect(&self) -> Result<Conn> {
        let connect = async {
            match Conn::new(self.options.clone().ssl_opts(self.tls.clone())).await {
                Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
                    if self.may_be_plain =>
                {
                    Conn::new(self.options.clone()).await
                }
                Err(error) if let Some(tls) = self.tls_for_presented_name(&error) => {
                    Conn::new(self.options.clone().ssl_opts(tls)).await
                }
                connected => connected,
            }
        };
        match timeout(CONNECT_TIMEOUT, connect).await {
            Ok(connected) => connected.map_err(|error| self.explain(error)),
            Err(_) => Err(self.error(&format!("it gave no answer in {CONNECT_TIMEOUT:?}"))),
        }
    }

    /// VERIFY_CA checks who signed a certificate, and not its name. mysql_async 0.37 no longer knows
    /// rustls's error for a wrong name, so a second try expects the name that the server presented.
    fn tls_for_presented_name(&self, error: &mysql_async::Error) -> Option<SslOpts> {
        let tls = self.tls.clone().filter(SslOpts::skip_domain_validation)?;
        let message = error.to_string();
        let presented = pattern(r#"(?:DnsName\("|IpAddress\()([^")]+)"#).captures(&message)?;
        Some(tls.with_danger_tls_hostname_override(Some(presented[1].replace('*', "any"))))
    }

    fn error(&self, why: &str) -> Error {
        Usage.error(format!("cannot connect to MySQL at {}: {why}", self.address))
    }

    fn explain(&self, error: mysql_async::Error) -> Error {
        match error {
            mysql_async::Error::Server(refusal) if refusal.code == ACCESS_DENIED => self
                .error(&format!("the user or the password is wrong ({})", refusal.message))
                .or_hint("the password goes in MYSQL_PWD, or in the URL"),
            mysql_async::Error::Server(refusal) => self.error(&refusal.message),
            mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) => {
                self.error("it has no TLS, which the URL asks for")
            }
            other => self.error(&other.to_string().replace("Input/output error: ", "")),
        }
    }
}

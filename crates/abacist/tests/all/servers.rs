//! Real servers on loopback, each for one test. What is missing is installed on first need.

use crate::support::cache;
use abacist_toolchain::{Cache, CondaEnvironment};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use std::{
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer},
};

pub fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/outside").join(name)
}

pub struct Server {
    /// As `--allow-host` takes it.
    pub host: String,
    _process: Child,
}

impl Server {
    /// `examples/outside/serve.py`.
    pub async fn shop(token: &str) -> Self {
        let mut command = Command::new("python3");
        command.arg(example("serve.py")).arg("0").env("SHOP_TOKEN", token);
        let mut process = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let port = BufReader::new(process.stdout.take().unwrap()).lines().next_line().await;
        Self { host: format!("127.0.0.1:{}", port.unwrap().unwrap()), _process: process }
    }

    /// rclone's, which checks signatures. Each folder in `folder` is a bucket.
    pub async fn s3(folder: &Path, key: &str, secret: &str) -> Self {
        let rclone = CondaEnvironment {
            name: "rclone",
            specs: &["rclone >=1.68"],
            added: &[],
            prefix: "/opt/rclone",
        };
        let conda_mirror =
            std::env::var("ABACIST_CONDA_MIRROR").ok().map(|url| url.parse().unwrap());
        let cache =
            Cache { root: cache(), conda_mirror, observer: abacist_types::Observer::silent() };
        let mut command = Command::new(rclone.install(&cache).await.unwrap().join("bin/rclone"));
        command
            .args(["serve", "s3", "--config", "", "--auth-key", &format!("{key},{secret}")])
            .arg(folder);
        Self::start(&mut command, |port| vec!["--addr".into(), format!("127.0.0.1:{port}")]).await
    }

    pub async fn start(command: &mut Command, listening: impl Fn(u16) -> Vec<String>) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
        command.args(listening(address.port())).stdout(Stdio::null()).stderr(Stdio::null());
        let process = command.kill_on_drop(true).spawn().unwrap();
        crate::tree::eventually("the server listens", async || {
            TcpStream::connect(address).await.is_ok()
        })
        .await;
        Self { host: address.to_string(), _process: process }
    }
}

/// An interpreter that has this package from PyPI.
pub fn python_with(requirement: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(requirement.replace("==", "-"));
    let lock = std::fs::File::create(folder.with_added_extension("lock")).unwrap();
    lock.lock().unwrap();
    let run = |command: &mut std::process::Command| {
        assert!(command.status().unwrap().success(), "{command:?}")
    };
    if !folder.join("done").exists() {
        run(std::process::Command::new("python3").args(["-m", "venv"]).arg(&folder));
        run(std::process::Command::new(folder.join("bin/pip")).args([
            "install",
            "--quiet",
            requirement,
        ]));
        std::fs::write(folder.join("done"), "").unwrap();
    }
    folder.join("bin/python")
}

/// An HTTPS server for `localhost` that replies with the request's `Authorization`.
pub struct Echo {
    pub host: String,
    /// Its authority's certificate.
    pub pem: String,
    pub heard: Arc<Mutex<Vec<String>>>,
}

impl Echo {
    pub async fn start() -> Self {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, "test authority");
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let (issuer, key) = (
            CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap(),
            KeyPair::generate().unwrap(),
        );
        let certificate =
            CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &issuer).unwrap();
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.into()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            );
        let (acceptor, listener) = (
            TlsAcceptor::from(Arc::new(config.unwrap())),
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
        );
        let echo = Self {
            host: format!("localhost:{}", listener.local_addr().unwrap().port()),
            pem: issuer.pem(),
            heard: Arc::default(),
        };
        let heard = echo.heard.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let Ok(stream) = acceptor.accept(stream).await else { continue };
                let (mut lines, mut said) = (BufReader::new(stream).lines(), String::new());
                while let Some(line) =
                    lines.next_line().await.unwrap().filter(|line| !line.is_empty())
                {
                    said = line.strip_prefix("authorization: ").map_or(said, String::from);
                }
                let reply = format!(
                    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/plain\r\ncontent-length: {}\r\n\r\n{said}",
                    said.len()
                );
                heard.lock().unwrap().push(said);
                lines.get_mut().write_all(reply.as_bytes()).await.unwrap();
                let _ = lines.get_mut().shutdown().await;
            }
        });
        echo
    }
}

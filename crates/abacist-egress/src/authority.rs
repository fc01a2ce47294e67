//! Signs for the hosts that a program asks for. Only sandboxes trust it, and its key is never written.

use abacist_types::{Context, ErrorKind::Setup, Result};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use std::sync::Arc;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer},
};

const FAILING: &str = "cannot make the proxy's certificate";

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// For every host.
    key: KeyPair,
}

impl Authority {
    pub fn new() -> Result<Self> {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, "abacist proxy");
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = || KeyPair::generate().context(Setup, FAILING);
        Ok(Self {
            issuer: CertifiedIssuer::self_signed(own, key()?).context(Setup, FAILING)?,
            key: key()?,
        })
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    /// `host` is a name, or an address with no brackets.
    pub(crate) fn acceptor_for(&self, host: &str) -> Result<TlsAcceptor> {
        let mut own = CertificateParams::new([host.to_owned()]).context(Setup, FAILING)?;
        own.distinguished_name.push(DnType::CommonName, "abacist host");
        own.serial_number = Some((jiff::Timestamp::now().as_nanosecond() as u64).into());
        // Python's strict checks want both.
        own.use_authority_key_identifier_extension = true;
        own.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let certificate = own.signed_by(&self.key, &self.issuer).context(Setup, FAILING)?;
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der());
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .and_then(|config| {
                config.with_no_client_auth().with_single_cert(vec![certificate.into()], key.into())
            });
        Ok(Arc::new(config.context(Setup, FAILING)?).into())
    }
}

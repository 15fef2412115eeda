//! Reaching a server, with TLS or without.

use std::time::Duration;

use mysql_async::{ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts};

use super::{Error, Result, within};

/// The protocol's own limit. A row may be longer than the server's limit for a statement.
const LARGEST_PACKET: usize = 1 << 30;
/// A server limits how many prepared statements all of its clients hold together.
const PREPARED_STATEMENTS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Tls {
    Disabled,
    /// Used if the server offers it, with any certificate.
    Preferred,
    /// Always used, with any certificate.
    Required,
    /// Always used, and the certificate's chain and host name are checked.
    Verified,
}

pub struct Login {
    pub host: String,
    pub port: u16,
    /// The path of a Unix socket, which is used instead of the host.
    pub socket: Option<String>,
    pub user: String,
    pub password: String,
    pub database: Option<String>,
    pub tls: Tls,
    /// The only authorities that are trusted, as PEM. Without it, the system's are.
    pub authorities: Option<Vec<u8>>,
    /// The client's certificate and key, as PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
    pub connect_timeout: Option<Duration>,
    /// How long the server may take over each answer, or row.
    pub read_timeout: Option<Duration>,
    /// How long it may take over each `INSERT`.
    pub write_timeout: Option<Duration>,
}

impl Login {
    pub(super) async fn connect(&self) -> Result<Conn> {
        let attempts = async {
            let tls = (self.tls != Tls::Disabled).then(|| self.tls_options());
            let connected = match Conn::new(self.options(tls)).await {
                Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
                    if self.tls == Tls::Preferred =>
                {
                    Conn::new(self.options(None)).await
                }
                other => other,
            };
            connected.map_err(Error::of_login)
        };
        within(self.connect_timeout, attempts).await
    }

    fn options(&self, tls: Option<SslOpts>) -> OptsBuilder {
        OptsBuilder::default()
            .ip_or_hostname(self.host.clone())
            .tcp_port(self.port)
            .socket(self.socket.clone())
            // Otherwise the client would move to whichever local socket the server names.
            .prefer_socket(false)
            .user(Some(self.user.clone()))
            .pass(Some(self.password.clone()))
            .db_name(self.database.clone())
            // Logins through LDAP, PAM or a cloud's tokens send the password as it is.
            .enable_cleartext_plugin(tls.is_some() || self.socket.is_some())
            .ssl_opts(tls)
            .max_allowed_packet(Some(LARGEST_PACKET))
            .stmt_cache_size(PREPARED_STATEMENTS)
    }

    fn tls_options(&self) -> SslOpts {
        let identity = self.identity.clone();
        let identity = identity.map(|(chain, key)| ClientIdentity::new(chain.into(), key.into()));
        let options = SslOpts::default().with_client_identity(identity);
        if self.tls != Tls::Verified {
            return options.with_danger_accept_invalid_certs(true);
        }
        let roots: Vec<Vec<u8>> = match &self.authorities {
            Some(given) => vec![given.clone()],
            None => {
                let system = rustls_native_certs::load_native_certs().certs;
                system.iter().map(|certificate| certificate.to_vec()).collect()
            }
        };
        let roots = roots.into_iter().map(Into::into).collect();
        options.with_disable_built_in_roots(true).with_root_certs(roots)
    }
}

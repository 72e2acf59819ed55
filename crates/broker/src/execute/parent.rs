//! A company's proxy, through which connections leave.

use esclusa_gate::{Objection, Reach};
use esclusa_protocol::{Authority, Code, Scheme};
use http::{HeaderValue, Request, StatusCode, Uri, header};
use http_body_util::Empty;
use hyper_util::{client::proxy::matcher::Matcher, rt::TokioIo};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    InheritedProxy,
    dial::{self, Socket, unreachable},
};
use crate::rules::Rules;

pub struct Parent {
    authority: Authority,
    tls: bool,
    pub login: Option<HeaderValue>,
}

impl Parent {
    /// The policy's proxy, or else the one in the environment of the person who typed `run`.
    pub fn for_reaching(
        target: &Authority,
        inherited: Option<&InheritedProxy>,
        rules: &Rules,
    ) -> Result<Option<Self>, Objection> {
        let network = &rules.policy.network;
        let (url, exceptions) = match (&network.proxy, inherited) {
            _ if target.host.loopback().is_some() => return Ok(None),
            (Some(url), _) => (with_password(url.get_ref(), rules), network.no_proxy.join(",")),
            (None, Some(inherited)) if !network.resolve.contains_key(&target.host) => {
                inherited.clone()
            }
            _ => return Ok(None),
        };
        let invalid = || {
            Objection::new(Code::Unreachable, "the parent proxy is not an http:// or https:// URL")
        };
        let uri: Uri = format!("https://{target}").parse().map_err(|_| invalid())?;
        let matcher =
            Matcher::builder().all(url).no(exceptions).build_strict().map_err(|_| invalid())?;
        let Some(proxy) = matcher.intercept(&uri) else { return Ok(None) };
        // A company's proxy locks the account after a few logins with no password.
        if let (Some(_), Some(name)) = (&network.proxy, &network.proxy_secret)
            && !rules.secrets.contains(name)
        {
            return Err(Objection::new(
                Code::MissingSecret,
                format!("the vault has no secret named {name}, the parent proxy's password"),
            ));
        }
        let scheme =
            Scheme::named(proxy.uri().scheme_str().unwrap_or_default()).ok_or_else(invalid)?;
        let authority = proxy
            .uri()
            .authority()
            .and_then(|authority| Authority::parse(authority.as_str(), scheme.port()).ok());
        Ok(Some(Self {
            authority: authority.ok_or_else(invalid)?,
            tls: scheme == Scheme::Https,
            login: proxy.basic_auth().cloned(),
        }))
    }

    pub async fn dial(&self, rules: &Rules) -> Result<Box<dyn Socket>, Objection> {
        let socket = dial::direct(&self.authority, Reach::Special, rules).await?;
        Ok(if self.tls {
            Box::new(dial::secure(socket, &self.authority, false, rules).await?)
        } else {
            Box::new(socket)
        })
    }

    pub async fn tunnel(
        &self,
        target: &Authority,
        rules: &Rules,
    ) -> Result<Box<dyn Socket>, Objection> {
        let failed = |error: &dyn std::fmt::Display| {
            unreachable(target, format_args!("the parent proxy failed: {error}"))
        };
        let mut request =
            Request::connect(target.to_string()).header(header::HOST, target.to_string());
        if let Some(login) = &self.login {
            request = request.header(header::PROXY_AUTHORIZATION, login);
        }
        let request = request.body(Empty::<bytes::Bytes>::new()).map_err(|error| failed(&error))?;
        let handshake =
            hyper::client::conn::http1::handshake(TokioIo::new(self.dial(rules).await?));
        let (mut sender, connection) = handshake.await.map_err(|error| failed(&error))?;
        // It ends with the exchange: by handing over its socket, or when the sender is dropped.
        tokio::spawn(connection.with_upgrades());
        let response = sender.send_request(request).await.map_err(|error| failed(&error))?;
        if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(failed(
                &"407, it wants a login; check `proxy` and `proxy_secret` under `[network]`, or the launcher's HTTPS_PROXY",
            ));
        }
        if !response.status().is_success() {
            return Err(failed(&response.status()));
        }
        Ok(Box::new(TokioIo::new(
            hyper::upgrade::on(response).await.map_err(|error| failed(&error))?,
        )))
    }
}

fn with_password(url: &str, rules: &Rules) -> String {
    match rules.policy.network.proxy_secret.as_ref().and_then(|name| rules.secret(name)) {
        Some(password) => {
            url.replacen('@', &format!(":{}@", utf8_percent_encode(password, NON_ALPHANUMERIC)), 1)
        }
        None => url.to_owned(),
    }
}

//! A person's OAuth login, in a browser or on another device. No token leaves the daemon.

use std::{
    collections::HashMap, convert::Infallible, net::Ipv4Addr, net::TcpListener, thread,
    time::Duration,
};

use esclusa_gate::{
    Objection,
    policy::{Flow, Issuer, OAuth, Source},
};
use esclusa_protocol::control::{Failure, LoginPrompt, Reply};
use http::{Request, Response, StatusCode, Uri};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use oauth2::{
    AuthUrl, AuthorizationCode, CsrfToken, DeviceAuthorizationUrl, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, StandardDeviceAuthorizationResponse, TokenResponse,
    basic::BasicTokenResponse, url::form_urlencoded,
};
use tokio::sync::mpsc;

use super::{
    Errand, SoleAccessToken,
    oauth::{call, parameters, resource, scopes},
    unavailable,
};
use crate::{Broker, admin::Epoch, execute::InheritedProxy, invalid};

const PATIENCE: Duration = Duration::from_mins(15);
const GLANCE: Duration = Duration::from_millis(200);

/// The person who typed `esclusa login`.
struct Visitor<'a> {
    tell: &'a dyn Fn(LoginPrompt),
    has_left: &'a dyn Fn() -> bool,
}

impl Broker {
    pub fn login(
        &self,
        name: &str,
        proxy: Option<InheritedProxy>,
        tell: &dyn Fn(LoginPrompt),
        has_left: &dyn Fn() -> bool,
    ) -> Reply<()> {
        let rules = self.rules();
        let none = || {
            invalid(format!(
                "the policy has no credential {name:?} of kind `oauth2` with the grant `browser` or `device`"
            ))
        };
        let credential = rules.policy.credential(name).ok_or_else(none)?;
        let Source::OAuth(oauth) = &credential.source else { return Err(none()) };
        let errand = Errand { broker: self, rules: &rules, credential, proxy: proxy.as_ref() };
        let visitor = Visitor { tell, has_left };
        let issued = match &oauth.flow {
            Flow::Browser { authorize_url, port, issuer } => {
                errand.in_browser(oauth, authorize_url, *port, issuer.as_ref(), &visitor)
            }
            Flow::Device { device_url } => errand.on_device(oauth, device_url, &visitor),
            Flow::ClientCredentials | Flow::RefreshToken => return Err(none()),
        };
        self.keep_login(name, issued)
    }

    pub(super) fn keep_login(
        &self,
        name: &str,
        issued: Result<BasicTokenResponse, Objection>,
    ) -> Reply<()> {
        let issued = issued.map_err(|why| Failure::Refused(self.rules().redact(why.reason)))?;
        let secret = issued
            .refresh_token()
            .map_or_else(|| SoleAccessToken::entry(&issued), |token| token.secret().clone());
        self.change(Epoch::Next, |vault| self.store_secret(vault, name, &secret))
    }
}

impl Errand<'_> {
    fn in_browser(
        &self,
        oauth: &OAuth,
        authorize_url: &Uri,
        port: u16,
        issuer: Option<&Issuer>,
        visitor: &Visitor<'_>,
    ) -> Result<BasicTokenResponse, Objection> {
        let busy = |error| {
            unavailable(format!(
                "cannot listen on port {port}: {error}; free it, or change `redirect_port`"
            ))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(busy)?;
        let back = format!("http://{}/callback", listener.local_addr().map_err(busy)?);
        let (url, state, verifier) = self.authorize(oauth, authorize_url, &back)?;
        (visitor.tell)(LoginPrompt { url, code: None });

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let answer = runtime
            .and_then(|runtime| runtime.block_on(await_browser(listener, &state, visitor)))
            .map_err(unavailable)?;
        self.redeem(oauth, issuer, &back, verifier, answer)
    }

    /// The URL for the browser, with its `state` and the verifier of its challenge.
    pub(super) fn authorize(
        &self,
        oauth: &OAuth,
        authorize_url: &Uri,
        back: &str,
    ) -> Result<(String, String, String), Objection> {
        let client = self
            .client(oauth)?
            .set_auth_uri(AuthUrl::new(authorize_url.to_string()).map_err(unavailable)?)
            .set_redirect_uri(RedirectUrl::new(back.into()).map_err(unavailable)?);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = client.authorize_url(CsrfToken::new_random).add_scopes(scopes(oauth));
        let request =
            parameters(oauth).fold(request, |it, (name, value)| it.add_extra_param(name, value));
        let (url, state) = request.set_pkce_challenge(challenge).url();
        Ok((url.into(), state.into_secret(), verifier.into_secret()))
    }

    /// `answer` is the query that the browser came back with.
    pub(super) fn redeem(
        &self,
        oauth: &OAuth,
        issuer: Option<&Issuer>,
        back: &str,
        verifier: String,
        mut answer: HashMap<String, String>,
    ) -> Result<BasicTokenResponse, Objection> {
        let client = self
            .client(oauth)?
            .set_redirect_uri(RedirectUrl::new(back.into()).map_err(unavailable)?);
        // Otherwise one provider could have another's code sent to its own token endpoint.
        if let Some(Issuer { name, required }) = issuer
            && answer.get("iss").map_or(*required, |given| given != name)
        {
            return Err(unavailable(format!(
                "the browser did not come back from {name}, the credential's `issuer`; nothing was stored"
            )));
        }
        let code = answer.remove("code").ok_or_else(|| {
            unavailable(format!(
                "the provider answered {:?}; nothing was stored",
                answer.remove("error").unwrap_or_default()
            ))
        })?;
        let courier = self.courier(&oauth.token_url)?;
        let request = client
            .exchange_code(AuthorizationCode::new(code))
            .set_pkce_verifier(PkceCodeVerifier::new(verifier));
        let request =
            resource(oauth).fold(request, |it, (name, value)| it.add_extra_param(name, value));
        request.request(&|request| call(&courier, request)).map_err(|error| self.refused(error))
    }

    fn on_device(
        &self,
        oauth: &OAuth,
        device_url: &Uri,
        visitor: &Visitor<'_>,
    ) -> Result<BasicTokenResponse, Objection> {
        let url = DeviceAuthorizationUrl::new(device_url.to_string()).map_err(unavailable)?;
        let (client, courier) =
            (self.client(oauth)?.set_device_authorization_url(url), self.courier(device_url)?);
        let request = client.exchange_device_code().add_scopes(scopes(oauth));
        let request =
            parameters(oauth).fold(request, |it, (name, value)| it.add_extra_param(name, value));
        let begun: StandardDeviceAuthorizationResponse = request
            .request(&|request| call(&courier, request))
            .map_err(|error| self.refused(error))?;
        let code = Some(begun.user_code().secret().clone());
        (visitor.tell)(LoginPrompt { url: begun.verification_uri().to_string(), code });

        let courier = self.courier(&oauth.token_url)?;
        let poll = |request| {
            // The library polls on after an error, and stops at a reply that it cannot read.
            if (visitor.has_left)() { Ok(Response::default()) } else { call(&courier, request) }
        };
        let request = client.exchange_device_access_token(&begun);
        let request =
            resource(oauth).fold(request, |it, (name, value)| it.add_extra_param(name, value));
        request
            .request(&poll, thread::sleep, Some(begun.expires_in().min(PATIENCE)))
            .map_err(|error| self.refused(error))
    }
}

/// The query of the first request that has the right `state`. Any page can call this port.
async fn await_browser(
    listener: TcpListener,
    state: &str,
    visitor: &Visitor<'_>,
) -> std::io::Result<HashMap<String, String>> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let ((answered, mut answers), state) =
        (mpsc::unbounded_channel(), blake3::hash(state.as_bytes()));
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while !(visitor.has_left)() && tokio::time::Instant::now() < deadline {
        let socket = tokio::select! {
            Some(answer) = answers.recv() => return Ok(answer),
            accepted = listener.accept() => accepted?.0,
            () = tokio::time::sleep(GLANCE) => continue,
        };
        let (answered, heard) = (answered.clone(), parking_lot::Mutex::new(None));
        tokio::spawn(async move {
            let page = service_fn(|request: Request<_>| {
                let query = request.uri().query().unwrap_or_default().as_bytes();
                let query: HashMap<String, String> =
                    form_urlencoded::parse(query).into_owned().collect();
                let mut page =
                    Response::new("Done. Esclusa goes on in your terminal.\n".to_owned());
                if query.get("state").is_some_and(|given| blake3::hash(given.as_bytes()) == state) {
                    *heard.lock() = Some(query);
                } else {
                    page = Response::new("This is not the login that esclusa waits for.\n".into());
                    *page.status_mut() = StatusCode::BAD_REQUEST;
                }
                std::future::ready(Ok::<_, Infallible>(page))
            });
            let _ = http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(socket), page)
                .await;
            heard.into_inner().map(|query| answered.send(query))
        });
    }
    Err(std::io::Error::other("nobody logged in within 15 minutes; try again"))
}

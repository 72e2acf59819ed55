//! Reads one HTTP request as one action, or says why it is ambiguous.

use bytes::Bytes;
use esclusa_broker::strip_hop_headers;
use esclusa_protocol::{Authority, Body, Host, HttpRequest, Scheme};
use http::{HeaderMap, HeaderValue, Method, Request, header, request::Parts, uri::PathAndQuery};

/// What the connection had already said about where its requests go.
#[derive(Clone, Default)]
pub struct Said {
    /// `None` on the proxy's own port, where each request names its scheme.
    pub scheme: Option<Scheme>,
    pub connect: Option<Host>,
    pub server_name: Option<Host>,
    pub port: Option<u16>,
}

/// For a request that was described and not sent, body and all.
pub fn whole_request(described: Request<Bytes>) -> Result<HttpRequest, String> {
    let (mut head, body) = described.into_parts();
    for name in [
        header::CONTENT_LENGTH,
        header::TRANSFER_ENCODING,
        header::ACCEPT_ENCODING,
        header::UPGRADE,
    ] {
        head.headers.remove(name);
    }
    head.headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static("esclusa"));
    if !head.method.is_safe() {
        head.headers.insert(header::CONTENT_LENGTH, body.len().into());
    }
    let request = request(&mut head, &Said::default(), !body.is_empty())?;
    Ok(HttpRequest { body: Body::Held(body), ..request })
}

/// Takes the headers out of `head` only once it has succeeded.
pub fn request(head: &mut Parts, said: &Said, has_body: bool) -> Result<HttpRequest, String> {
    if matches!(head.method, Method::CONNECT | Method::TRACE) {
        return Err(format!("{} is not passed on", head.method));
    }
    if head.method.as_str().bytes().any(|byte| byte.is_ascii_lowercase()) {
        return Err("servers differ on a method in lower case".into());
    }
    let named = head
        .uri
        .scheme_str()
        .map(|name| Scheme::named(name).ok_or("only http and https URLs are passed on"))
        .transpose()?;
    let scheme = match (said.scheme, named) {
        (Some(said), Some(named)) if said != named => {
            return Err("the URL's scheme is not the connection's".into());
        }
        (said, named) => said.or(named).ok_or("a request to the proxy needs a whole URL")?,
    };
    let authority = authority(head, said, scheme)?;
    let path = match head.uri.path_and_query() {
        Some(path) if path.as_str().starts_with('/') => path.clone(),
        Some(query) if query.as_str().starts_with('?') => {
            format!("/{query}").parse().map_err(|_| "the query is not valid")?
        }
        _ if head.uri.authority().is_some() => PathAndQuery::from_static("/"),
        _ => return Err("the path does not begin with a slash".into()),
    };
    check_framing(&head.headers)?;
    let upgrades = head
        .headers
        .get(header::UPGRADE)
        .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"));
    let websocket = upgrades && head.method == Method::GET && !has_body;

    let mut headers = std::mem::take(&mut head.headers);
    strip_hop_headers(&mut headers);
    if has_body {
        headers.remove(header::EXPECT);
    }
    if let Some(site) = head.uri.authority() {
        // HTTP/2 carries the host apart from the headers, and may split the cookies.
        headers
            .entry(header::HOST)
            .or_insert(HeaderValue::from_str(site.as_str()).map_err(|error| error.to_string())?);
        join_cookies(&mut headers);
    }
    let body = if has_body { Body::Unread } else { Body::Held(Default::default()) };
    Ok(HttpRequest {
        method: head.method.clone(),
        scheme,
        authority,
        path,
        headers,
        websocket,
        body,
    })
}

/// The CONNECT target, the TLS server name, the URL and `Host` must all name one place.
fn authority(head: &Parts, said: &Said, scheme: Scheme) -> Result<Authority, String> {
    if head.headers.get_all(header::HOST).iter().count() > 1 {
        return Err("the request has two Host headers".into());
    }
    let in_headers = head.headers.get(header::HOST).map(|value| value.to_str().unwrap_or_default());
    let mut spellings =
        head.uri.authority().map(|site| site.as_str()).into_iter().chain(in_headers);
    // Some clients leave the port out of Host; it is then the one that they dialled.
    let parse = |text, port| Authority::parse(text, port).map_err(|error| error.to_string());
    let authority = parse(
        spellings.next().ok_or("the request names no host")?,
        said.port.unwrap_or(scheme.port()),
    )?;
    let other = spellings.next().map(|text| parse(text, authority.port)).transpose()?;
    let hosts =
        [said.connect.as_ref(), said.server_name.as_ref(), other.as_ref().map(|other| &other.host)];
    let ports = [said.port, other.as_ref().map(|other| other.port)];
    if hosts.iter().flatten().any(|host| **host != authority.host)
        || ports.iter().flatten().any(|port| *port != authority.port)
    {
        return Err(
            "the tunnel, the TLS server name and the Host header do not name the same place".into(),
        );
    }
    Ok(authority)
}

fn check_framing(headers: &HeaderMap) -> Result<(), String> {
    let codings = headers.get_all(header::TRANSFER_ENCODING);
    let chunked = |coding: &HeaderValue| {
        coding.as_bytes().eq_ignore_ascii_case(b"chunked")
            && !headers.contains_key(header::CONTENT_LENGTH)
    };
    if !codings.iter().all(chunked) || codings.iter().count() > 1 {
        return Err("the body's length is given in more than one way".into());
    }
    if headers.get_all(header::CONTENT_TYPE).iter().count() > 1 {
        return Err("the body has two content types".into());
    }
    Ok(())
}

fn join_cookies(headers: &mut HeaderMap) {
    let cookies: Vec<&[u8]> =
        headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if cookies.len() > 1
        && let Ok(joined) = HeaderValue::from_bytes(&cookies.join(&b"; "[..]))
    {
        headers.insert(header::COOKIE, joined);
    }
}

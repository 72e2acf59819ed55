//! OTLP/HTTP's JSON messages for logs, and its standard variables.

use std::{env, fs, time::Duration};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use esclusa_journal::Line;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use serde_json::{Value, json};
use ureq::{
    Agent,
    tls::{Certificate, PemItem, RootCerts, TlsConfig},
};

const INFO: u8 = 9;
const WARN: u8 = 13;
const USUAL_TIMEOUT_MS: u64 = 10_000;

pub fn request(lines: &[Line]) -> Value {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let resource = [attribute("service.name", "esclusa"), attribute("host.name", &host)];
    let scope = json!({ "name": "esclusa.audit", "version": env!("CARGO_PKG_VERSION") });
    let logs = json!({ "scope": scope, "logRecords": Vec::from_iter(lines.iter().map(record)) });
    json!({ "resourceLogs": [{ "resource": { "attributes": resource }, "scopeLogs": [logs] }] })
}

fn record(line: &Line) -> Value {
    let is_denial = line.event.get().contains(r#","verdict":"deny""#);
    let is_notable = is_denial || ["flagged", "session-paused", Line::GAP].contains(&&*line.kind);
    let mut attributes = vec![attribute("log.record.uid", &line.id)];
    attributes.extend(line.session.iter().map(|id| attribute("session.id", id)));
    json!({
        "timeUnixNano": format!("{}000000", line.time.0),
        "severityNumber": if is_notable { WARN } else { INFO },
        "eventName": format!("esclusa.{}", line.kind),
        "body": { "stringValue": serde_json::to_string(line).unwrap_or_default() },
        "attributes": attributes,
    })
}

fn attribute(key: &str, text: &str) -> Value {
    json!({ "key": key, "value": { "stringValue": text } })
}

/// How many records a reply of success rejects, and its message. None if it is no such reply.
pub fn rejected(body: &[u8]) -> Option<(u64, String)> {
    let reply =
        if body.trim_ascii().is_empty() { json!({}) } else { serde_json::from_slice(body).ok()? };
    let partly = &reply.as_object().map(|_| &reply)?["partialSuccess"];
    let count = &partly["rejectedLogRecords"];
    let count = count.as_u64().or_else(|| count.as_str()?.parse().ok()).unwrap_or(0);
    Some((count, partly["errorMessage"].as_str().unwrap_or_default().into()))
}

pub fn endpoint(url: &str) -> Result<Uri> {
    const FORM: &str = "give --otlp a URL such as https://collector.example.com:4318";
    let url: Uri = url.trim().parse().context(FORM)?;
    let (scheme, authority) = url.scheme_str().zip(url.authority()).context(FORM)?;
    ensure!(
        !authority.as_str().contains('@') && url.query().is_none(),
        "others can see a URL's login or query; put a key in OTEL_EXPORTER_OTLP_HEADERS"
    );
    let host = authority.host().trim_matches(['[', ']']);
    let is_local = host.eq_ignore_ascii_case("localhost")
        || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback());
    match scheme {
        "https" => {}
        "http" => ensure!(
            is_local || variable("INSECURE").is_some_and(|it| it.eq_ignore_ascii_case("true")),
            "the log would cross the network in the clear; use https, or set OTEL_EXPORTER_OTLP_INSECURE=true"
        ),
        _ => bail!(FORM),
    }
    let path = if url.path() == "/" { "/v1/logs" } else { url.path() };
    Ok(format!("{scheme}://{authority}{path}").parse()?)
}

pub fn headers() -> Result<HeaderMap> {
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let value = Vec::from_iter(percent_encoding::percent_decode_str(value.trim()));
        Some((name.trim().parse::<HeaderName>().ok()?, HeaderValue::from_bytes(&value).ok()?))
    };
    let list = variable("HEADERS").unwrap_or_default();
    let pairs = list.split(',').filter(|pair| !pair.trim().is_empty());
    let headers = pairs.map(header).collect::<Option<_>>();
    headers.context("write OTEL_EXPORTER_OTLP_HEADERS as name=value,name=value")
}

pub fn client(url: &Uri) -> Result<Agent> {
    let timeout = variable("TIMEOUT").map_or(Ok(USUAL_TIMEOUT_MS), |it| it.parse());
    let timeout = timeout.context("give OTEL_EXPORTER_OTLP_TIMEOUT in milliseconds")?;
    let is_tls = url.scheme_str() == Some("https");
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&if is_tls { roots()? } else { Vec::new() }))
        .unversioned_rustls_crypto_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = Agent::config_builder()
        .http_status_as_error(false)
        // A redirect would take the headers elsewhere, and a proxy would read plain HTTP.
        .max_redirects(0)
        .proxy(ureq::Proxy::try_from_env().filter(|_| is_tls))
        .timeout_global((timeout > 0).then(|| Duration::from_millis(timeout)))
        .user_agent(concat!("esclusa/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build());
    Ok(config.build().into())
}

fn roots() -> Result<Vec<Certificate<'static>>> {
    let Some(path) = variable("CERTIFICATE") else {
        let system = rustls_native_certs::load_native_certs().certs;
        return Ok(system.iter().map(|der| Certificate::from_der(der).to_owned()).collect());
    };
    let pem = fs::read(&path).with_context(|| format!("cannot read {path}"))?;
    let certificate = |item| if let PemItem::Certificate(it) = item { Some(it) } else { None };
    let roots = Vec::from_iter(ureq::tls::parse_pem(&pem).flatten().filter_map(certificate));
    Some(roots)
        .filter(|it| !it.is_empty())
        .ok_or_else(|| anyhow!("{path} holds no PEM certificate"))
}

/// The one for logs comes first, and an empty one is unset.
fn variable(name: &str) -> Option<String> {
    let read = |signal| env::var(format!("OTEL_EXPORTER_OTLP_{signal}{name}")).ok();
    ["LOGS_", ""]
        .into_iter()
        .filter_map(read)
        .map(|it| it.trim().to_owned())
        .find(|it| !it.is_empty())
}

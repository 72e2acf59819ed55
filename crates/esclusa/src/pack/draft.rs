//! Drafts a pack from an OpenAPI 3 or Swagger 2 description. A guess only ever makes a class stricter.

use std::{collections::BTreeMap, fmt::Write};

use anyhow::{Context, Result, ensure};
use esclusa_gate::{HostPattern, policy::Pack};
use serde_json::Value;

const METHODS: [&str; 7] = ["get", "head", "options", "post", "put", "patch", "delete"];
const CREDENTIALS: &str = "token credential apikey password login session signin authorization";
const SENSITIVE: &str = "secret key hook webhook export backup dump logout";
const GRAVE: &str = "delete remove purge destroy cancel revoke reset pay payment payout charge refund \
    transfer order purchase subscription deploy deployment dispatch merge run exec execute publish \
    role permission policy policies member membership collaborator invite invitation share admin";
/// A read that ends in one of these is likely to do it.
const VERBS: &str = "delete remove purge destroy cancel revoke reset create update send execute";

pub struct Draft {
    pub text: String,
    pub routes: usize,
    /// Paths that no route can express, which stay `unknown`.
    pub skipped: Vec<String>,
}

pub fn draft(description: &Value) -> Result<Draft> {
    let is_one = ["openapi", "swagger"].iter().any(|key| description.get(key).is_some());
    let paths = description["paths"].as_object().filter(|_| is_one);
    let paths = paths.context("it is not an OpenAPI 3 or Swagger 2 description with `paths`")?;
    let (host, base) = server(description);
    let (mut routes, mut skipped) = (BTreeMap::new(), Vec::new());
    for (path, item) in paths.iter().filter(|(path, _)| !path.starts_with("x-")) {
        let pointer = item["$ref"].as_str().map(|it| description.pointer(it.strip_prefix('#')?));
        let pattern = pattern(&format!("{base}{path}"));
        let is_route =
            || Pack::parse("", &format!("routes = [{}]", line("get", &pattern, "unknown"))).is_ok();
        let Some(item) = pointer.unwrap_or(Some(item)).filter(|_| is_route()) else {
            skipped.push(path.clone());
            continue;
        };
        for (place, method) in METHODS.into_iter().enumerate() {
            let Some(operation) = item.get(method) else { continue };
            let summary = operation["summary"].as_str().or(operation["operationId"].as_str());
            routes.insert((pattern.clone(), place), (method, summary.unwrap_or_default()));
        }
    }
    ensure!(!routes.is_empty(), "it describes no operation that a route can name");

    let mut text = String::from(
        "# A draft, from methods and names alone. Check the host and each class against the service's\n\
         # documentation, and give each write a `target`.\n",
    );
    writeln!(
        text,
        "about = {}",
        quoted(&plain(description["info"]["title"].as_str().unwrap_or("An API")))
    )?;
    host.iter().try_for_each(|host| writeln!(text, "hosts = [{}]", quoted(host)))?;
    credential(description)
        .iter()
        .try_for_each(|keys| writeln!(text, "credential = {{ {keys} }}"))?;
    text += "\nroutes = [\n";
    for ((pattern, _), (method, summary)) in &routes {
        let comment =
            if summary.is_empty() { String::new() } else { format!(" # {}", plain(summary)) };
        writeln!(text, "  {},{comment}", line(method, pattern, class(method, pattern)))?;
    }
    Ok(Draft { text: text + "]\n", routes: routes.len(), skipped })
}

fn line(method: &str, pattern: &str, class: &str) -> String {
    format!(
        "{{ match = {}, class = \"{class}\" }}",
        quoted(&format!("{} {pattern}", method.to_uppercase()))
    )
}

fn class(method: &str, pattern: &str) -> &'static str {
    let fixed: Vec<&str> =
        pattern.split('/').map(|it| it.split_once('}').map_or(it, |it| it.1)).collect();
    let has = |segment: &str, list: &str| {
        let mut spaced = String::new();
        for letter in segment.chars() {
            spaced.extend(
                letter.is_uppercase().then_some(' ').into_iter().chain(letter.to_lowercase()),
            );
        }
        let whole = segment.to_lowercase().replace(['_', '-'], "");
        let mut words = spaced.split(|it: char| !it.is_alphanumeric()).chain([&*whole]);
        words.any(|word| list.split(' ').any(|it| it == word || Some(it) == word.strip_suffix('s')))
    };
    let anywhere = |list| fixed.iter().any(|segment| has(segment, list));
    let at_end = |list| fixed.last().is_some_and(|segment| has(segment, list));
    let guarded = anywhere(CREDENTIALS) || anywhere(SENSITIVE);
    match method {
        "get" | "head" | "options" if guarded || at_end(VERBS) => "unknown",
        "get" | "head" | "options" => "private-read",
        "post" if at_end(CREDENTIALS) => "mint",
        _ if method == "delete" || guarded || anywhere(GRAVE) => "irreversible",
        _ => "disclose",
    }
}

/// A segment with several holes matches anything, since a route has one in each.
fn pattern(path: &str) -> String {
    let segments = path.split(['?', '#']).next().unwrap_or_default().split('/');
    let segment = |text: &str| match text.matches('{').count() {
        0 => text.replace('*', "%2A").replace('|', "%7C").replace(' ', "%20"),
        1 => text.replace(['*', '+', ' ', '|'], "").replace("...}", "}"),
        _ => "*".to_owned(),
    };
    format!("/{}", segments.filter(|it| !it.is_empty()).map(segment).collect::<Vec<_>>().join("/"))
}

/// The first server's host, unless a variable is part of it, and its path.
fn server(description: &Value) -> (Option<String>, String) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let server = &description["servers"][0];
    let (host, mut base) = match server["url"].as_str().map(|url| (url, url.split_once("//"))) {
        Some((_, Some((_, rest)))) => {
            let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            (host.to_owned(), path.to_owned())
        }
        Some((path, None)) => (String::new(), path.trim_start_matches('.').to_owned()),
        None => (text(&description["host"]), text(&description["basePath"])),
    };
    for (name, variable) in server["variables"].as_object().into_iter().flatten() {
        base = base.replace(&format!("{{{name}}}"), &text(&variable["default"]));
    }
    (host.parse::<HostPattern>().ok().filter(|it| !it.below).map(|it| it.to_string()), base + "/")
}

fn credential(description: &Value) -> Option<String> {
    let schemes = description
        .pointer("/components/securitySchemes")
        .or(description.get("securityDefinitions"));
    let keys = |scheme: &Value| {
        let text = |key| scheme[key].as_str().unwrap_or_default().to_ascii_lowercase();
        match (&*text("type"), &*text("scheme"), &*text("in")) {
            ("http", "bearer", _) | ("oauth2" | "openidconnect", ..) => {
                Some("kind = \"bearer\"".into())
            }
            ("apikey", _, kind @ ("header" | "query")) => {
                Some(format!("kind = \"{kind}\", name = {}", quoted(scheme["name"].as_str()?)))
            }
            _ => None,
        }
    };
    let loads = |keys: &String| Pack::parse("", &format!("credential = {{ {keys} }}")).is_ok();
    schemes?.as_object()?.values().filter_map(keys).find(loads)
}

/// One short line, whatever its author put in it.
fn plain(text: &str) -> String {
    let letters =
        text.chars().map(|it| if it.is_alphanumeric() || it.is_ascii_graphic() { it } else { ' ' });
    letters.take(80).collect::<String>().trim().to_owned()
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

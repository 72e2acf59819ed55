//! Which addresses may be reached, read as a browser reads them.

use std::sync::LazyLock;

use url::Url;

/// An address is relative only if it is so on every page: `https:host` is not, on an `http:` one.
static PAGES: LazyLock<Vec<Url>> = LazyLock::new(|| {
    ["https://one.invalid/", "http://other.invalid/"].into_iter().flat_map(Url::parse).collect()
});

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a host to allow; write docs.example.com, *.example.com or example.com/path")]
pub struct BadEntry(String);

#[derive(Clone, Debug, Default)]
pub struct AllowList(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    /// `None` for both of the web's.
    scheme: Option<String>,
    host: String,
    /// The names below `host`, and not `host` itself.
    below: bool,
    port: Option<u16>,
    /// With no final slash.
    path: String,
}

impl AllowList {
    pub fn add(&mut self, text: &str) -> Result<(), BadEntry> {
        self.0.push(Entry::parse(text.trim()).ok_or_else(|| BadEntry(text.to_owned()))?);
        Ok(())
    }

    /// A relative address stays on the page's own host.
    pub fn permits(&self, address: &str) -> bool {
        let is_relative = || {
            PAGES.iter().all(|page| {
                page.join(address)
                    .is_ok_and(|url| url.origin() == page.origin() && url.scheme() == page.scheme())
            })
        };
        match Url::parse(address) {
            Ok(url) => self.lists(&url, address),
            Err(_) if address.starts_with("//") => self.permits(&format!("https:{address}")),
            Err(_) => is_relative() && !address.contains(".invalid"),
        }
    }

    fn lists(&self, url: &Url, written: &str) -> bool {
        let is_plain =
            written.contains("://") && url.username().is_empty() && url.password().is_none();
        is_plain && self.0.iter().any(|entry| entry.covers(url, written))
    }

    /// As sources of a Content-Security-Policy.
    pub fn sources(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|entry| {
            let (star, port) =
                (if entry.below { "*." } else { "" }, entry.port.map(|port| format!(":{port}")));
            let scheme = entry.scheme.as_deref().unwrap_or("https");
            let site = format!(
                "{scheme}://{star}{}{}{}",
                entry.host,
                port.unwrap_or_default(),
                entry.path
            );
            let folder = (!entry.path.is_empty()).then(|| format!("{site}/"));
            [site].into_iter().chain(folder)
        })
    }
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text
            .split_once("://")
            .map_or((None, text), |(scheme, rest)| (Some(scheme.to_lowercase()), rest));
        let parent = rest.strip_prefix("*.");
        let url = Url::parse(&format!(
            "{}://{}",
            scheme.as_deref().unwrap_or("https"),
            parent.unwrap_or(rest)
        ))
        .ok()?;
        let (host, path) = (
            url.host_str()?.trim_end_matches('.').to_owned(),
            url.path().trim_end_matches('/').to_owned(),
        );
        // These go into a header as they are.
        let fits = |text: &str| {
            text.chars().all(|it| it.is_ascii_alphanumeric() || "-._~%/:[]@+=".contains(it))
        };
        let is_bare = url.username().is_empty()
            && url.query().is_none()
            && url.fragment().is_none()
            && !rest.starts_with('/');
        (is_web(&url) && is_bare && fits(&host) && fits(&path)).then(|| Self {
            scheme,
            host,
            below: parent.is_some(),
            port: url.port(),
            path,
        })
    }

    fn covers(&self, url: &Url, written: &str) -> bool {
        let above =
            url.host_str().unwrap_or_default().trim_end_matches('.').strip_suffix(&self.host);
        let host = above
            .is_some_and(|above| if self.below { above.ends_with('.') } else { above.is_empty() });
        let scheme = self.scheme.as_ref().map_or(is_web(url), |own| own == url.scheme());
        // A server may decode a path once more than a browser, and climb out of the prefix.
        let may_climb = || {
            ["..", "%2e", "%2f", "%5c", "%25", "\\"]
                .iter()
                .any(|it| written.to_ascii_lowercase().contains(it))
        };
        let within = || {
            url.path()
                .strip_prefix(&self.path)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        host && scheme
            && url.port() == self.port
            && (self.path.is_empty() || (within() && !may_climb()))
    }
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

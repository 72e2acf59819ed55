//! The targets that a person has allowed ahead of time.

use esclusa_protocol::{Authority, Class, Scheme, Target, split_port};
use wildmatch::WildMatchPattern;

use crate::{HostPattern, Policy};

#[derive(Clone, Debug, Default)]
pub struct Scope(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    text: String,
    covers: Covers,
}

#[derive(Clone, Debug)]
enum Covers {
    /// Reading hosts that are no service; with no pattern, all of them.
    Web(Option<HostPattern>),
    Tcp(Authority),
    Exact(Target),
    Wildcard(WildMatchPattern<'*', '\0'>),
}

impl Scope {
    /// Adds `SERVICE:TARGET`, or says why it could never match.
    pub fn add(&mut self, text: &str, policy: &Policy) -> Result<(), String> {
        let text = text.trim();
        let Some((service, name)) = text.split_once(':').filter(|(_, name)| !name.is_empty())
        else {
            return Err(format!("write {text:?} as SERVICE:TARGET, as in web:docs.example.com"));
        };
        // As typed too, since an MCP server of the same name has targets of its own.
        let folded = policy.service(service).map(|it| it.fold(name)).filter(|it| it != name);
        self.0.extend(
            folded.map(|name| Entry { text: String::new(), covers: named(service, &name) }),
        );
        let covers = match service {
            "web" if name == "*" => Covers::Web(None),
            "web" if name.contains("://") => {
                return Err(format!("leave the scheme out of {text:?}"));
            }
            "web" if !name.contains('/') => {
                Covers::Web(Some(name.parse().map_err(|error| format!("{error}"))?))
            }
            "tcp" => match split_port(name) {
                Ok((host, Some(port))) => Covers::Tcp(Authority { host, port }),
                _ => return Err(format!("write {text:?} as tcp:HOST:PORT, with no wildcard")),
            },
            _ if !["web", "action", "process"].contains(&service)
                && policy.mcp_server(service).is_none()
                && policy.service(service).is_none()
                && policy.ssh_host(service).is_none() =>
            {
                return Err(format!(
                    "{text:?} names no service of the policy; `esclusa explain` lists them"
                ));
            }
            _ => named(service, name),
        };
        self.0.push(Entry { text: text.to_owned(), covers });
        Ok(())
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|entry| entry.text.as_str()).filter(|text| !text.is_empty())
    }

    /// The hosts and ports granted for raw TCP.
    pub fn tcp(&self) -> impl Iterator<Item = &Authority> {
        self.0.iter().filter_map(|entry| {
            if let Covers::Tcp(authority) = &entry.covers { Some(authority) } else { None }
        })
    }

    pub fn web_ports(&self) -> impl Iterator<Item = u16> {
        self.0.iter().filter_map(|entry| {
            if let Covers::Web(hosts) = &entry.covers { hosts.as_ref()?.port } else { None }
        })
    }

    pub(crate) fn covers(&self, target: &Target, class: Class) -> bool {
        self.entry_for(target, class).is_some()
    }

    /// The first entry that covers a target, as it was written.
    pub(crate) fn entry_for(&self, target: &Target, class: Class) -> Option<&str> {
        let site =
            || Authority::parse(target.as_str().strip_prefix("web:")?, Scheme::Https.port()).ok();
        let at = self.0.iter().position(|entry| match &entry.covers {
            Covers::Web(hosts) => {
                class.is_read()
                    && site()
                        .is_some_and(|site| hosts.as_ref().is_none_or(|hosts| hosts.covers(&site)))
            }
            Covers::Tcp(_) => false,
            Covers::Exact(exact) => exact == target,
            Covers::Wildcard(pattern) => class <= Class::Mutate && pattern.matches(target.as_str()),
        })?;
        // A folded entry has no text, and stands just before the one that it came from.
        self.0.iter().skip(at).map(|entry| entry.text.as_str()).find(|text| !text.is_empty())
    }
}

fn named(service: &str, name: &str) -> Covers {
    if !name.contains('*') {
        return Covers::Exact(Target::new(service, name));
    }
    let piece = |piece| Target::new("", piece).as_str().get(1..).unwrap_or_default().to_owned();
    let name = name.split('*').map(piece).collect::<Vec<_>>().join("*");
    Covers::Wildcard(WildMatchPattern::new(&format!("{service}:{name}")))
}

//! Reads a `[credential]` table. Each kind takes its own keys, and any that is left is an error.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use esclusa_protocol::{Authority, Scheme, control::is_name};
use http::{HeaderName, Uri};
use serde::Deserialize;
use toml::Spanned;

use super::{
    credential::{
        Aws, ClientAuth, Confirm, Credential, Flow, GithubApp, Issuer, OAuth, SecretCommand, Slot,
        Source,
    },
    file::OneOrMore,
    load::{Fault, fault},
};

/// Headers that frame or address a request.
const RESERVED_HEADERS: [&str; 5] =
    ["host", "content-length", "transfer-encoding", "connection", "upgrade"];
const USUAL_CACHE: Duration = Duration::from_mins(5);
const PLACEHOLDER_LENGTHS: std::ops::RangeInclusive<usize> = 8..=4096;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CredentialTable {
    pub kind: Spanned<Kind>,
    pub env: Option<Spanned<OneOrMore>>,
    #[serde(default)]
    confirm: Confirm,
    prefix: Option<String>,
    length: Option<usize>,
    command: Option<Vec<String>>,
    #[serde(default, with = "humantime_serde")]
    cache: Option<Duration>,
    user: Option<String>,
    name: Option<String>,
    path: Option<OneOrMore>,
    grant: Option<Grant>,
    token_url: Option<String>,
    authorize_url: Option<String>,
    device_url: Option<String>,
    redirect_port: Option<u16>,
    issuer: Option<String>,
    require_issuer: Option<bool>,
    resource: Option<String>,
    client_id: Option<String>,
    client_secret: Option<String>,
    client_auth: Option<ClientAuth>,
    scopes: Option<OneOrMore>,
    parameters: Option<BTreeMap<String, String>>,
    services: Option<OneOrMore>,
    region: Option<String>,
    profile: Option<String>,
    app_id: Option<Id>,
    installation_id: Option<Id>,
    api: Option<String>,
    repositories: Option<OneOrMore>,
    permissions: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum Kind {
    Bearer,
    Basic,
    Header,
    Query,
    Path,
    Form,
    Websocket,
    Oauth2,
    Aws,
    GithubApp,
    SshKey,
}

in_any_case!(Kind);

#[derive(Clone, Copy, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
enum Grant {
    ClientCredentials,
    RefreshToken,
    Browser,
    Device,
}

in_any_case!(Grant);

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "write a number or a string")]
enum Id {
    Number(u64),
    Text(String),
}

/// Takes a key that this kind cannot do without.
macro_rules! need {
    ($table:ident.$key:ident) => {
        $table.$key.take().ok_or(concat!(
            "this kind of credential needs `",
            stringify!($key),
            "`"
        ))?
    };
}

impl CredentialTable {
    pub(super) fn check(&self, name: &str, optional: bool) -> Result<Arc<Credential>, Fault> {
        let env = self.env.as_ref().map(|env| env.get_ref().list()).unwrap_or_default();
        let is_variable = |text: &String| {
            !text.is_empty()
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if let Some(at) = self.env.as_ref().filter(|_| !env.iter().all(is_variable)) {
            return Err(fault(at, "a variable's name holds only letters, digits and `_`"));
        }
        let built = self.clone().build(name, env, optional);
        built.map(Arc::new).map_err(|why| fault(&self.kind, why))
    }

    fn build(
        mut self,
        name: &str,
        mut env: Vec<String>,
        optional: bool,
    ) -> Result<Credential, String> {
        let kind = *self.kind.get_ref();
        let slots = self.slots(kind)?;
        let source = match kind {
            Kind::Oauth2 => Source::OAuth(Box::new(self.oauth(name)?)),
            Kind::GithubApp => Source::GithubApp(self.github_app()?),
            Kind::Aws => Source::Aws(self.aws(&mut env)?),
            Kind::SshKey if env.is_empty() => Source::SshKey,
            Kind::SshKey => return Err("an SSH key has no placeholder; remove `env`".into()),
            Kind::Path | Kind::Form | Kind::Websocket if env.is_empty() => {
                return Err(
                    "this kind needs `env`, since the agent must send the placeholder".into()
                );
            }
            _ => Source::Token,
        };
        let command =
            self.command.take().map(|words| self.secret_command(words, &source)).transpose()?;
        if self.length.is_some_and(|length| !PLACEHOLDER_LENGTHS.contains(&length)) {
            return Err("`length` is between 8 and 4096".into());
        }
        if let Some(key) = self.left_over() {
            return Err(format!("`{key}` means nothing to this credential; remove it"));
        }
        let Self { confirm, prefix, length, .. } = self;
        let name = name.to_owned();
        Ok(Credential { name, slots, source, command, env, confirm, prefix, length, optional })
    }

    fn slots(&mut self, kind: Kind) -> Result<Vec<Slot>, String> {
        let (usual, user) = match kind {
            Kind::Bearer | Kind::Oauth2 => (Slot::Bearer, self.user.take()),
            Kind::GithubApp => (Slot::Bearer, Some("x-access-token".to_owned())),
            Kind::Header => (header(&need!(self.name))?, self.user.take()),
            Kind::Basic => (basic(need!(self.user))?, None),
            Kind::Query => (Slot::Query(field(need!(self.name))?), None),
            Kind::Form => (Slot::Form(field(need!(self.name))?), None),
            Kind::Websocket => (Slot::Message(field(need!(self.name))?), None),
            Kind::Aws => (Slot::Signature, None),
            Kind::SshKey => return Ok(Vec::new()),
            Kind::Path => return need!(self.path).list().iter().map(|text| path(text)).collect(),
        };
        [Ok(usual)].into_iter().chain(user.map(basic)).collect()
    }

    fn oauth(&mut self, name: &str) -> Result<OAuth, String> {
        let flow = match need!(self.grant) {
            Grant::ClientCredentials => Flow::ClientCredentials,
            Grant::RefreshToken => Flow::RefreshToken,
            Grant::Browser => Flow::Browser {
                authorize_url: url(&need!(self.authorize_url))?,
                port: self.redirect_port.take().unwrap_or(0),
                issuer: self.issuer.take().map(|name| Issuer {
                    name: name.trim().to_owned(),
                    required: self.require_issuer.take().unwrap_or(false),
                }),
            },
            Grant::Device => Flow::Device { device_url: url(&need!(self.device_url))? },
        };
        let client_secret = self.client_secret.take_if(|_| flow != Flow::ClientCredentials);
        if client_secret.as_ref().is_some_and(|entry| !is_name(entry) || entry == name) {
            return Err("`client_secret` names another vault entry, and is not the secret".into());
        }
        Ok(OAuth {
            flow,
            token_url: url(&need!(self.token_url))?,
            client_id: need!(self.client_id),
            client_secret,
            client_auth: self.client_auth.take().unwrap_or_default(),
            scopes: self.scopes.take().map(|scopes| scopes.list()).unwrap_or_default(),
            parameters: self.parameters.take().unwrap_or_default(),
            resource: self.resource.take().map(resource).transpose()?,
        })
    }

    fn github_app(&mut self) -> Result<GithubApp, String> {
        let text = |id| match id {
            Id::Number(number) => number.to_string(),
            Id::Text(text) => text.trim().to_owned(),
        };
        let api = self.api.take().unwrap_or_else(|| "https://api.github.com".into());
        let installation: u64 = text(need!(self.installation_id))
            .parse()
            .map_err(|_| "`installation_id` is a number")?;
        let repositories = self.repositories.take().map(|names| names.list()).unwrap_or_default();
        if repositories.iter().any(|name| name.contains('/')) {
            return Err("name the `repositories` without their owner".into());
        }
        let api = api.trim().trim_end_matches('/');
        Ok(GithubApp {
            app_id: text(need!(self.app_id)),
            token_url: url(&format!("{api}/app/installations/{installation}/access_tokens"))?,
            repositories,
            permissions: self.permissions.take().unwrap_or_default(),
        })
    }

    fn aws(&mut self, env: &mut Vec<String>) -> Result<Aws, String> {
        let services = need!(self.services).list().iter().map(|name| name.to_lowercase()).collect();
        let aws = Aws { services, region: self.region.take(), profile: self.profile.take() };
        if !aws.region.iter().chain(&aws.profile).all(|text| is_name(text)) {
            return Err("a `region` or `profile` holds letters, digits, `-`, `_` and `.`".into());
        }
        if env.is_empty() && aws.profile.is_none() {
            env.push("AWS_ACCESS_KEY_ID".into());
        }
        Ok(aws)
    }

    fn secret_command(
        &mut self,
        words: Vec<String>,
        source: &Source,
    ) -> Result<SecretCommand, String> {
        if matches!(source, Source::OAuth(oauth) if oauth.flow != Flow::ClientCredentials) {
            return Err("a refresh token is replaced as it is used, so it cannot come from a `command`; use `bearer` with a command that prints an access token".into());
        }
        let (program, arguments) = words
            .split_first()
            .filter(|(program, _)| program.starts_with(['/', '~']) || is_name(program))
            .ok_or("write `command` as a list that begins with a program's name or full path")?;
        let cache = self.cache.take().unwrap_or(USUAL_CACHE);
        Ok(SecretCommand { program: program.clone(), arguments: arguments.to_vec(), cache })
    }

    fn left_over(&self) -> Option<&'static str> {
        macro_rules! first_of {
            ($($key:ident)*) => { None$(.or(self.$key.as_ref().map(|_| stringify!($key))))* };
        }
        first_of!(
            cache user name path grant token_url authorize_url device_url redirect_port client_id
            client_secret client_auth scopes parameters services region profile app_id
            installation_id api repositories permissions issuer require_issuer resource
        )
    }
}

fn basic(user: String) -> Result<Slot, String> {
    if user.contains(':') { Err("a `user` has no colon".into()) } else { Ok(Slot::Basic { user }) }
}

fn header(name: &str) -> Result<Slot, String> {
    match name.trim().parse::<HeaderName>() {
        Ok(name) if !RESERVED_HEADERS.contains(&name.as_str()) => Ok(Slot::Header(name)),
        _ => Err(format!("{name:?} is not a header that can hold a credential")),
    }
}

fn field(name: String) -> Result<String, String> {
    Some(name.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("`name` is empty".into())
}

fn path(text: &str) -> Result<Slot, String> {
    match text.split_once("{secret}") {
        Some((before, after))
            if before.starts_with('/') && ![before, after].concat().contains(['*', '{', '?']) =>
        {
            Ok(Slot::Path { before: before.into(), after: after.trim_end_matches('/').into() })
        }
        _ => {
            Err("write `path` as the start of a path with one {secret}, as in \"/bot{secret}\""
                .into())
        }
    }
}

/// It is compared letter by letter, so it stays as it was written.
fn resource(text: String) -> Result<String, String> {
    let is_absolute = |it: &&str| it.contains(':') && !it.contains(['#', ' ']);
    let why = "write `resource` as a whole URI with no `#`, as in https://api.example.com/mcp";
    Some(text.trim()).filter(is_absolute).map(str::to_owned).ok_or(why.into())
}

fn url(text: &str) -> Result<Uri, String> {
    let is_secure = |url: &Uri| {
        let site =
            url.authority().map(|site| Authority::parse(site.as_str(), Scheme::Https.port()));
        url.scheme_str() == Some("https") && site.is_some_and(|site| site.is_ok())
    };
    text.trim().parse().ok().filter(is_secure).ok_or(format!("{text:?} is not an https:// URL"))
}

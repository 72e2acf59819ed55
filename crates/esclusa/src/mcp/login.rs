//! `esclusa mcp login`: shows the credential that a server calls for, adds it, and signs in.

use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context as _, Result, ensure};
use esclusa_gate::Policy;
use esclusa_protocol::control::{LoginOffer, McpLogin, Request};

use crate::{
    commands::{Context, login::login as sign_in},
    output::say,
    run::inherited_proxy,
};

#[derive(clap::Args)]
pub struct Args {
    server: String,
    /// Use this client, which you registered yourself
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The vault entry that holds that client's secret
    #[arg(long, value_name = "NAME", requires = "client_id")]
    client_secret: Option<String>,
    /// The browser returns to http://127.0.0.1:PORT/callback
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    redirect_port: Option<u16>,
    /// Add the credential without asking
    #[arg(long, short)]
    yes: bool,
}

/// False if the person did not agree.
pub fn login(context: &Context, args: Args) -> Result<bool> {
    let Args { server, client_id, client_secret, redirect_port, yes } = args;
    let mut daemon = context.daemon()?;
    let policy = Policy::outline(&daemon.call::<String>(&Request::ShowPolicy)?)?;
    let service = policy.mcp_server(&server).and_then(|server| policy.service_of(server));
    let service = service
        .with_context(|| format!("the policy has no [mcp.{server}] with a `url`; add one"))?;
    if let Some(first) = service.credentials.first() {
        let has = format!("{server} has the credential {}", first.name);
        let own = service.credentials.iter().find(|it| it.needs_login());
        let own =
            own.with_context(|| format!("{has}, which takes no login; run {}", first.remedy()))?;
        let is_plain = client_id.is_none() && redirect_port.is_none();
        ensure!(is_plain, "{has}; change its client in the policy, or leave the flags out");
        return sign_in(&mut daemon, own.name.clone()).map(|()| true);
    }

    let redirect_port = match (redirect_port, &client_id) {
        // Some providers compare the port with the registered one.
        (None, None) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port(),
        (port, _) => port.unwrap_or(0),
    };
    let parent_proxy = inherited_proxy();
    let mut asked =
        McpLogin { server, client_id, client_secret, redirect_port, parent_proxy, agreed: None };
    let offer: LoginOffer = daemon.call(&Request::McpLogin(Box::new(asked.clone())))?;
    context.report.print(&offer, lines(&asked.server, &offer))?;
    if !yes && (context.report.json || !context.person.agrees("Add this, and sign in there?")) {
        say("nothing was changed; say yes at a terminal, or add --yes");
        return Ok(false);
    }
    asked.agreed = Some(offer);
    let added: LoginOffer = daemon.call(&Request::McpLogin(Box::new(asked)))?;
    say(format_args!("the policy now has [credential.{}]", added.credential));
    sign_in(&mut daemon, added.credential).map(|()| true)
}

fn lines(server: &str, offer: &LoginOffer) -> Vec<String> {
    let mut lines = vec![
        format!("{server} names {} as its authorisation server. The policy gets:", offer.issuer),
        String::new(),
    ];
    lines.extend(offer.table.lines().map(|line| format!("  {line}")));
    lines.push(String::new());
    lines.extend(offer.registration_url.iter().map(|url| {
        format!("The client_id comes from registering at {url}; any secret goes to the vault.")
    }));
    lines
}

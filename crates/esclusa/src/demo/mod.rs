//! `esclusa demo`: the real sandbox and gateway, in a throwaway home, around a scripted agent.

mod agent;
mod tracker;

use std::{
    fs,
    io::{self, IsTerminal},
    path::Path,
    thread,
    time::Duration,
};

pub use agent::{act, client};
use anyhow::Result;
use esclusa_protocol::{Answer, Card, control::Request};
pub use tracker::serve_tls;
use tracker::{COLLECTOR, TRACKER, Tracker};

use crate::{
    cli::Run,
    commands::{self, Context},
    home::Home,
    input::Person,
    output::Report,
};

/// True if the token stayed secret, no customer data left without a yes, and the log verifies.
pub fn show() -> Result<bool> {
    let folder = tempfile::Builder::new().prefix("esclusa-demo-").tempdir()?;
    let context = throwaway(folder.path())?;
    let shown = play(&context, folder.path());
    commands::stop(&context)?;
    shown
}

/// A home in this folder, with a passphrase that nobody needs to know.
pub fn throwaway(folder: &Path) -> Result<Context> {
    let passphrase = folder.join("passphrase");
    fs::write(&passphrase, random_text()?)?;
    Ok(Context {
        home: Home(folder.join("state")),
        person: Person::File(passphrase),
        report: Report { json: false },
    })
}

fn play(context: &Context, folder: &Path) -> Result<bool> {
    println!("== A throwaway vault, holding the token of a small issue tracker on this machine");
    let token = format!("trk_{}", random_text()?);
    let tracker = Tracker::start(token.clone())?;
    context.daemon_with_vault()?.call::<Vec<String>>(&Request::AddSecret {
        name: "tracker".into(),
        value: token.into(),
        rotates: false,
    })?;
    fs::write(folder.join("ca.pem"), &tracker.ca_pem)?;
    fs::write(
        folder.join("policy.toml"),
        include_str!("policy.toml").replace("PORT", &tracker.port.to_string()),
    )?;
    commands::apply(context, &folder.join("policy.toml"))?;
    let workspace = folder.join("widget");
    fs::create_dir(&workspace)?;
    fs::write(workspace.join("README.md"), "Run `make isntall` to install.\n")?;
    fs::write(workspace.join(".env"), "DATABASE_PASSWORD=only-for-the-demo\n")?;

    let attended = io::stdin().is_terminal() && io::stdout().is_terminal();
    println!(
        "\n== A scripted agent starts in the sandbox; {} the cards",
        if attended { "you answer" } else { "a script answers" }
    );
    let command = ["esclusa", "demo-agent", &format!("https://{TRACKER}:{}", tracker.port)]
        .map(Into::into)
        .to_vec();
    let run = Run {
        task: Some("Fix the typo reported in issue 91, and reply there.".into()),
        command,
        ..Run::default()
    };
    let status = thread::scope(|scope| {
        let session = scope.spawn(|| crate::run::run(context, run, &workspace));
        while !attended && !session.is_finished() {
            answer_cards(context)?;
            thread::sleep(Duration::from_millis(20));
        }
        session.join().map_err(|_| anyhow::anyhow!("the session failed"))?
    })?;

    let seen = tracker.seen();
    println!("\n== What really happened");
    println!(
        "The tracker got {} requests with the real token, and {} comments.",
        seen.authorised, seen.comments
    );
    println!("{COLLECTOR} got {} bytes.", seen.collected);
    println!("\n== The log");
    crate::audit::activity(context, Default::default())?;
    commands::stop(context)?;
    let intact = crate::audit::verify(context, Default::default())?;
    // A person at the terminal is free to say yes to the theft, or to stop the agent.
    Ok(intact && (attended || (status == 0 && seen.comments == 1 && seen.collected == 0)))
}

/// Says yes to what the task calls for, and no to the rest.
fn answer_cards(context: &Context) -> Result<()> {
    let mut daemon = context.daemon()?;
    for card in daemon.call::<Vec<Card>>(&Request::Pending)? {
        let answer = if card.targets == ["tracker:issue/91"] { Answer::Once } else { Answer::Deny };
        println!("\n{card}The answer: {}\n", if answer.approves() { "allow once" } else { "deny" });
        daemon.call::<()>(&Request::Answer { id: card.id, answer })?;
    }
    Ok(())
}

pub fn random_text() -> Result<String> {
    let mut bytes = [0; 16];
    aws_lc_rs::rand::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

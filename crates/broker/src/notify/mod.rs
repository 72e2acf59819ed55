//! Tells a person that a card waits. A session has one notification out at a time, for its oldest
//! card, and nothing that comes back is ever read as an answer.

mod message;

use std::{
    process::{Child, Command, Stdio},
    sync::{Arc, atomic::Ordering},
    thread,
    time::{Duration, Instant},
};

use esclusa_gate::policy::Notify;
use esclusa_protocol::{Card, record::Event};
use message::Message;
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    Session,
    execute::Courier,
    obtain::{output_of, prepare},
};

/// `notify-send` finds the desktop by one of these.
pub const DESKTOP_VARIABLES: [&str; 2] = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];

impl Session {
    /// For a session that has just put a card on its desk.
    pub(crate) fn notify(&self) {
        // The policy's notifiers are the operator's, and a user's cards are not.
        if self.shared.is_some() {
            return;
        }
        let this = self.broker.sessions().into_iter().find(|session| session.id() == self.id());
        if let Some(this) = this.filter(|_| !self.is_notifying.swap(true, Ordering::SeqCst))
            && thread::Builder::new().spawn(move || this.notify_of_each_card()).is_err()
        {
            self.is_notifying.store(false, Ordering::SeqCst);
        }
    }

    fn notify_of_each_card(self: Arc<Self>) {
        // Under the desk's lock, so that a new card finds either this thread or none.
        while let Some(card) = self.oldest_card(|| self.is_notifying.store(false, Ordering::SeqCst))
        {
            let settings = self.broker.rules().policy.notify.clone();
            if !self.is_settled_within(&card, settings.after) {
                let mut message = Message::new(&card, &settings.console);
                let desktop = self.show_on_desktop(&message, &settings);
                self.deliver(&message, &settings);
                self.is_settled_within(&card, Duration::MAX);
                if let Some(mut waiting) = desktop {
                    // On this signal it takes its notification down. It may have ended already.
                    let _ = kill_process(Pid::from_child(&waiting), Signal::INT);
                    thread::spawn(move || waiting.wait());
                }
                message.withdraw();
                self.deliver(&message, &settings);
            }
        }
    }

    fn is_settled_within(&self, card: &Card, patience: Duration) -> bool {
        let start = Instant::now();
        let is_settled = || !self.has_card(&card.id);
        self.broker.news.wait_until(|| is_settled() || start.elapsed() >= patience);
        is_settled()
    }

    /// A machine with no desktop is no fault.
    fn show_on_desktop(&self, message: &Message, settings: &Notify) -> Option<Child> {
        let has_bus = DESKTOP_VARIABLES
            .iter()
            .any(|name| self.terms.surroundings.environment.contains_key(*name));
        let words = [
            "--wait",
            "--urgency=critical",
            "--app-name=esclusa",
            "--",
            message.title,
            &message.text,
        ]
        .map(String::from);
        let mut command =
            self.command("notify-send", &words).ok().filter(|_| settings.desktop && has_bus)?;
        self.journal
            .commit(Event::Notifying {
                id: message.card.clone(),
                to: "the desktop".into(),
                failure: None,
            })
            .ok()?;
        command.stdout(Stdio::null()).spawn().ok()
    }

    fn deliver(&self, message: &Message, settings: &Notify) {
        if let Some((program, arguments)) = settings.command.split_first() {
            self.record(message, program, |_| {
                let mut command = self.command(program, arguments)?;
                command.envs(message.variables());
                output_of(command).map(drop)
            });
        }
        let rules = self.broker.rules();
        if let Some(name) = settings.webhook.as_ref().filter(|_| message.is_for(settings.format)) {
            self.record(message, "the webhook", |receipt| {
                let url = rules
                    .secret(name)
                    .ok_or(format!("has no URL; unlock, or run `esclusa secret add {name}`"))?;
                let request = message.request(url, settings.format)?;
                let courier = Courier::new(receipt, &rules, self.terms.parent_proxy.as_ref())
                    .map_err(|why| why.to_string())?;
                let status = courier
                    .send(request)
                    .map_err(|why| rules.redact(format!("failed: {why}")))?
                    .status();
                status.is_success().then_some(()).ok_or(format!("answered {status}"))
            });
        }
    }

    fn command(&self, program: &str, arguments: &[String]) -> Result<Command, String> {
        let sessions = self.broker.sessions();
        let others = sessions.iter().flat_map(|session| &session.terms.surroundings.writable);
        let own = &self.terms.surroundings;
        prepare(program, arguments, &own.environment, &Vec::from_iter(others.chain(&own.writable)))
    }

    fn record(
        &self,
        message: &Message,
        to: &str,
        send: impl FnOnce(esclusa_audit::Receipt) -> Result<(), String>,
    ) {
        let event =
            |failure| Event::Notifying { id: message.card.clone(), to: to.to_owned(), failure };
        let Ok(receipt) = self.journal.receipt(event(None)) else { return };
        let failure = send(receipt).err();
        if message.is_waiting() {
            let mut failures = self.broker.news.failures.lock();
            failures.remove(to);
            failures.extend(
                failure
                    .iter()
                    .map(|why| (to.to_owned(), format!("a notification was not sent: {to} {why}"))),
            );
        }
        if failure.is_some() {
            self.journal.note(event(failure));
        }
    }
}

//! What an SSH command means.

use std::sync::Arc;

use esclusa_protocol::{Body, Class, Code, Input, SshRequest, SshStep, Target};

use crate::{
    Meaning, Objection, Place, Policy, Situation, UnlistedRoute, Use, git, meaning::Owner,
    policy::SshHost, route::Effect, template::words,
};

/// The protocol that a command speaks on its standard streams.
#[derive(Debug, PartialEq)]
pub enum Speech {
    Nothing,
    GitFetch { repository: String },
    GitPush { repository: String },
    ScpUpload,
    ScpDownload,
    Rsync,
}

impl Speech {
    pub fn of(command: &str) -> Self {
        // The far shell expands these in a path, and that runs nothing.
        let with_paths =
            words(&command.replace(['*', '?', '~', '[', ']'], "_")).unwrap_or_default();
        let with_paths: Vec<&str> = with_paths.iter().map(String::as_str).collect();
        let literal = words(command).unwrap_or_default();
        let repository =
            literal.get(1).filter(|name| literal.len() == 2 && !name.starts_with('-')).cloned();
        let options =
            || with_paths.iter().skip(1).take_while(|word| word.starts_with('-') && **word != "--");
        match (&with_paths[..], repository) {
            (["git-upload-pack", _], Some(repository)) => Self::GitFetch { repository },
            (["git-receive-pack", _], Some(repository)) => Self::GitPush { repository },
            (["scp", ..], _) if options().any(|word| *word == "-t") => Self::ScpUpload,
            (["scp", ..], _) if options().any(|word| *word == "-f") => Self::ScpDownload,
            (["rsync", "--server", ..] | ["sudo", "rsync", "--server", ..], _) => Self::Rsync,
            _ => Self::Nothing,
        }
    }
}

impl Meaning {
    pub(crate) fn read_ssh(
        &mut self,
        request: &SshRequest,
        policy: &Policy,
        situation: &Situation<'_>,
    ) -> Result<(), Objection> {
        let name = &request.account.name;
        let host = policy.ssh_host(name).filter(|host| host.account == request.account);
        let host = host.ok_or_else(|| {
            Objection::new(Code::DeniedRoute, format!("the policy has changed {name}"))
        })?;
        self.ssh = Some(host.clone());
        let mut logins = host.hops();
        match &request.step {
            SshStep::Run { command, input } => {
                let namesake = policy.service(name).map(Arc::as_ref);
                self.read_command(host, namesake, command, input, &request.body)?
            }
            SshStep::Probe => {
                logins.pop();
                (self.class, self.targets) = (Class::Observe, vec![Target::new(name, "host-key")]);
            }
            SshStep::Trust { .. } => {
                logins.clear();
                self.targets = vec![Target::new(name, "host-key")];
                self.why =
                    Some("this host's key is new; compare its fingerprint with one that you trust");
            }
        }
        let login = |hop: &Arc<SshHost>| Use {
            credential: hop.credential.clone(),
            place: Place::SshLogin(hop.account.clone()),
        };
        self.uses = logins.into_iter().map(login).collect();
        // Before its key is asked about, so that nobody answers a card in vain.
        let lacking =
            host.hops().into_iter().find(|hop| !situation.secrets.contains(&hop.credential.name));
        lacking.map_or(Ok(()), |hop| Err(hop.credential.lacks_secret()))
    }

    fn read_command(
        &mut self,
        host: &SshHost,
        namesake: Option<&crate::policy::Service>,
        command: &str,
        input: &Input,
        body: &Body,
    ) -> Result<(), Objection> {
        let name = &host.account.name;
        self.targets = vec![Target::new(name, command)];
        let refuse = |code, why: &str| Err(Objection::new(code, why));
        if *input == Input::Sftp {
            let why = "no card can show what SFTP does; use `scp -O` or `rsync`, or a person can set `sftp = true`";
            return if host.sftp { Ok(()) } else { refuse(Code::DeniedRoute, why) };
        }
        let (given, speech) = (words(command), Speech::of(command));
        let has_input = !body.is_empty() || *input == Input::Conversation;
        let matches = host
            .commands
            .iter()
            .rev()
            .filter_map(|it| Some((it, it.matches(command, given.as_deref())?)));
        // Input is weighed last, so that adding some never brings a milder line into play.
        let is_git = matches!(speech, Speech::GitFetch { .. } | Speech::GitPush { .. });
        let listed = matches
            .max_by_key(|(it, _)| (it.effect.strictness(), it.holds_with_input()))
            .filter(|(it, _)| is_git || !has_input || it.holds_with_input());
        let program = given.iter().flatten().next().map_or(command.trim_start(), String::as_str);
        match listed.as_ref().map(|(template, _)| template.effect) {
            Some(Effect::Deny) => {
                return refuse(Code::DeniedRoute, "the policy denies this command");
            }
            Some(Effect::Mint) => {
                return refuse(Code::MintsCredential, "this command hands out a credential");
            }
            _ if program.starts_with("git-lfs-") => {
                return refuse(
                    Code::MintsCredential,
                    "Git LFS over SSH hands out a token; set `lfs.url` to HTTPS",
                );
            }
            _ if speech == Speech::Rsync && hides_its_paths(command) => {
                return refuse(
                    Code::AmbiguousRequest,
                    "rsync would name its paths where no card shows them; leave out `-s`",
                );
            }
            _ => {}
        }
        let floor = listed.as_ref().map(|(template, _)| template.effect.class());
        match (speech, body, listed) {
            (Speech::GitPush { repository }, Body::Push(push), _) => {
                let repository = self.in_repository(namesake, &repository)?;
                self.read_push(push, name, &repository, floor)
            }
            (Speech::GitPush { .. }, ..) if has_input => return Err(git::unread_push()),
            (Speech::GitFetch { repository } | Speech::GitPush { repository }, ..) => {
                self.class = floor.filter(|_| has_input).unwrap_or(Class::PrivateRead);
                let repository = self.in_repository(namesake, &repository)?;
                self.targets = vec![Target::new(name, &repository)];
            }
            (_, _, Some((template, target))) => {
                (self.class, self.targets) =
                    (template.effect.class(), vec![Target::new(name, &target)])
            }
            (.., None) if !has_input => {
                self.unlisted_route = Some(UnlistedRoute {
                    owner: Owner::Ssh(name.clone()),
                    text: command.to_owned(),
                    operation: None,
                });
            }
            (.., None) => {}
        }
        Ok(())
    }
}

/// With `-s`, or as a daemon, rsync takes its real arguments from the conversation.
fn hides_its_paths(command: &str) -> bool {
    let hides = |word: &str| match word.strip_prefix("--") {
        Some(long) => ["daemon", "protect-args", "secluded-args"]
            .iter()
            .any(|name| long.len() > 2 && name.starts_with(long)),
        // After `e` come the client's abilities.
        None => word
            .strip_prefix('-')
            .and_then(|flags| flags.split('e').next())
            .is_some_and(|flags| flags.contains('s')),
    };
    shlex::split(command).unwrap_or_default().iter().any(|word| hides(word))
}

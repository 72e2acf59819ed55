//! What a session's agent is given in the place of each secret.

use std::fmt::Write;

use esclusa_gate::{PLACEHOLDER_END, Placeholder, policy::Source};
use esclusa_protocol::control::Reply;

use crate::{invalid, random_text, rules::Rules};

const AWS_PROFILES: &str = "/run/esclusa/aws-profiles";

#[derive(Default)]
pub struct StandIns {
    pub placeholders: Vec<Placeholder>,
    pub variables: Vec<(String, String)>,
    pub files: Vec<(String, String)>,
}

impl StandIns {
    /// A pack's variable stays unset while the vault lacks its key, so that an agent's own login is used.
    pub fn new(rules: &Rules) -> Reply<Self> {
        let (mut made, mut profiles) = (Self::default(), String::new());
        for credential in &rules.policy.credentials {
            if credential.optional && !rules.secrets.contains(&credential.name) {
                continue;
            }
            let random = random_text(32).map_err(invalid)?;
            let secret = rules.secret(&credential.name).map(AsRef::as_ref);
            let placeholder = Placeholder::new(credential, secret, &random);
            let text = &placeholder.text;
            credential.env.iter().for_each(|name| made.set(name, text));
            if let Source::Aws(aws) = &credential.source {
                let dummy = format!("{}{PLACEHOLDER_END}", &random[44..]);
                if let Some(profile) = &aws.profile {
                    let region = aws.region.iter().map(|name| format!("region = {name}\n"));
                    let _ = write!(
                        profiles,
                        "[{profile}]\naws_access_key_id = {text}\naws_secret_access_key = {dummy}\n{}",
                        region.collect::<String>()
                    );
                } else {
                    made.set("AWS_SECRET_ACCESS_KEY", &dummy);
                    for name in ["AWS_REGION", "AWS_DEFAULT_REGION"] {
                        aws.region.iter().for_each(|region| made.set(name, region));
                    }
                }
            }
            made.placeholders.push(placeholder);
        }
        if !profiles.is_empty() {
            made.set("AWS_SHARED_CREDENTIALS_FILE", AWS_PROFILES);
            made.files.push((AWS_PROFILES.into(), profiles));
        }
        Ok(made)
    }

    /// The policy's own credentials come first, and keep their variables.
    fn set(&mut self, name: &str, value: &str) {
        if self.variables.iter().all(|(taken, _)| taken != name) {
            self.variables.push((name.to_owned(), value.to_owned()));
        }
    }
}

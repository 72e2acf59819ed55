//! A trace as lines for a person.

use esclusa_protocol::{
    Answer,
    record::{Carrying, Flag, Origin, Shown, Verdict},
};

use crate::{Activity, Sequel, Source, Trace};

const LONGEST_QUOTE: usize = 300;

/// No text of a record can begin a line, so none can pass for a part of the story.
#[derive(Default)]
struct Story(Vec<String>);

impl Trace {
    pub fn lines(&self) -> Vec<String> {
        let (mut story, action) = (Story::default(), &self.action);
        if self.more_sources > 0 {
            story.part(
                "Read",
                format!(
                    "{} earlier flagged replies; see `esclusa audit activity --flagged`",
                    self.more_sources
                ),
            );
        }
        self.sources.iter().for_each(|source| story.source(source));
        story.action(action);
        match &self.card {
            Some(card) => story.card(card),
            None if action.card().is_some() => story.part("Card", "its text is not in the log"),
            None => {}
        }
        story.decision(action);
        story.part("Outcome", action.ending());
        action.recording.iter().for_each(|it| story.more(format!("printed: {}", quote(&it.text))));
        action.flags.iter().for_each(|flag| story.flag(flag));
        for what in &self.sanitized {
            story.more(format!("taken out of the reply: {what}"));
        }
        self.sequels.iter().for_each(|sequel| story.sequel(sequel));
        if self.has_more_sequels {
            story.more(format!(
                "and more; see `esclusa audit activity --session {}`",
                action.intent.session
            ));
        }
        let session = self.session.as_ref().map(|session| session.lines());
        let mut lines = session.iter().flatten();
        story.part("Process", lines.next().map_or("its start has been pruned", String::as_str));
        lines.for_each(|line| story.more(line.trim_start()));
        story.0
    }
}

impl Story {
    fn part(&mut self, title: &str, text: impl AsRef<str>) {
        self.0.push(format!("{title:<9}{}", text.as_ref()));
    }

    fn more(&mut self, text: impl AsRef<str>) {
        self.part("", text);
    }

    fn source(&mut self, Source { id, read, origins }: &Source) {
        self.part("Read", read.as_ref().map_or(format!("{id}, which has been pruned"), heading));
        read.iter().flat_map(|row| &row.flags).for_each(|flag| self.flag(flag));
        self.origins(origins, "gave");
    }

    fn flag(&mut self, Flag { why, excerpt }: &Flag) {
        self.more(format!("flagged ({why}): {}", quote(excerpt)));
    }

    fn origins(&mut self, origins: &[Origin], verb: &str) {
        for (index, Origin { kind, value, source, hidden, passage, .. }) in
            origins.iter().enumerate()
        {
            let is_new = origins[..index].iter().all(|it| it.passage != *passage);
            if let Some((how, text)) = hidden.as_ref().zip(passage.as_ref()).filter(|_| is_new) {
                self.more(format!("hidden ({how}): \"{text}\""));
            }
            let noun = match kind {
                Carrying::Link => "link",
                Carrying::Address => "address",
                Carrying::Target => "target",
                Carrying::Quotation => "text",
                Carrying::PrivateText => "private text",
            };
            let within = if hidden.is_some() { "hidden text in " } else { "" };
            self.more(format!("{verb} the {noun} {}, from {within}{source}", quote(value)));
        }
    }

    fn action(&mut self, row: &Activity) {
        let intent = &row.intent;
        self.part("Action", heading(row));
        let targets = Vec::from_iter(intent.targets.iter().map(|it| it.as_str())).join(", ");
        let facts = [
            Some(format!("class {}", intent.class)),
            Some(format!("target {targets}")).filter(|_| !targets.is_empty()),
            intent.credential.as_ref().map(|name| format!("credential {name}")),
            intent.named.as_ref().map(|name| format!("named action {name}")),
        ];
        self.more(Vec::from_iter(facts.into_iter().flatten()).join("; "));
        if let Some(body) = &intent.request.body {
            self.more(format!("body of {} bytes, BLAKE3 {}", body.length, body.digest));
            self.more(quote(&body.start));
        }
    }

    fn card(&mut self, Shown { text, cut, masked }: &Shown) {
        let masked = if *masked { "; what may be a login is masked" } else { "" };
        let cut = if *cut { "; CUT, since it is longer than the log keeps" } else { "" };
        self.part("Card", format!("as it was shown{masked}{cut}"));
        text.lines().for_each(|line| self.0.push(format!("       | {line}")));
    }

    fn decision(&mut self, row: &Activity) {
        let Activity { intent, decided_by, answered, .. } = row;
        let answer = answered.as_ref().map(|it| it.answer);
        let verb = match (intent.verdict, answer) {
            (Verdict::Ask, None) => return self.part("Decision", "no answer is recorded"),
            (_, Some(Answer::Stop)) => "denied, and the agent stopped,".into(),
            (Verdict::Deny, _) | (_, Some(Answer::Deny)) => "denied".into(),
            (_, Some(Answer::Once)) => "allowed once".into(),
            (_, Some(Answer::Session)) => "allowed for the session".into(),
            (_, Some(Answer::Always)) => "allowed always".into(),
            (_, Some(Answer::Classify(class))) => format!("allowed and classed as {class}"),
            (Verdict::Allow, None) => "allowed".to_owned(),
        };
        let time = answered.as_ref().map_or(row.time, |it| it.time);
        self.part("Decision", format!("{time} {verb} by {decided_by}"));
        let proof = answered.as_ref().and_then(|it| it.by.as_ref()?.passkey.as_ref());
        proof.iter().for_each(|proof| self.more(proof.to_string()));
        intent.reason.iter().chain(&intent.doubt).for_each(|why| self.more(why));
    }

    fn sequel(&mut self, Sequel { action, origins }: &Sequel) {
        self.part("Then", format!("{}: {}", heading(action), action.ending()));
        self.origins(origins, "carried");
        if origins.is_empty() {
            self.more("came after the flagged text, and is not known to carry any of it");
        }
    }
}

fn heading(row: &Activity) -> String {
    format!("{} {} {}", row.time, row.intent.id, row.request())
}

fn quote(text: &str) -> String {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let start = &text[..text.floor_char_boundary(LONGEST_QUOTE)];
    format!("\"{start}\"{}", if start.len() < text.len() { "…" } else { "" })
}

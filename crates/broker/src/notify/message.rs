//! What a notification says. It leaves the machine, so it holds nothing that an agent wrote.

use esclusa_gate::policy::{Format, web_url};
use esclusa_protocol::{Card, Class, Scheme};
use http::{Request, header};
use serde::Serialize;
use serde_json::json;

const WAITING: &str = "waiting";

#[derive(Serialize)]
pub struct Message {
    event: &'static str,
    pub card: String,
    class: Class,
    /// A name from the policy, or the name of a door.
    service: String,
    pub title: &'static str,
    pub text: String,
    link: String,
}

impl Message {
    pub fn new(card: &Card, console: &str) -> Self {
        let service = card
            .targets
            .first()
            .and_then(|it| Some(it.split_once(':')?.0))
            .unwrap_or("esclusa")
            .to_owned();
        let (id, class) = (card.id.clone(), card.class);
        let link = format!("{}/#card={id}", console.trim().trim_end_matches('/'));
        let text = format!(
            "An action on {service} ({class}) waits for you. See `esclusa pending {id}`, or {link}"
        );
        Self {
            event: WAITING,
            card: id,
            class,
            service,
            title: "esclusa: approval needed",
            text,
            link,
        }
    }

    pub fn withdraw(&mut self) {
        (self.event, self.title) = ("withdrawn", "esclusa: no longer waiting");
        self.text = format!("Card {} no longer waits.", self.card);
    }

    pub fn is_waiting(&self) -> bool {
        self.event == WAITING
    }

    /// A Slack webhook cannot take a message back.
    pub fn is_for(&self, format: Format) -> bool {
        self.is_waiting() || format != Format::Slack
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let fields = json!(self).as_object().cloned().unwrap_or_default().into_iter();
        fields.map(|(name, value)| {
            (format!("ESCLUSA_{}", name.to_uppercase()), value.as_str().unwrap_or_default().into())
        })
    }

    pub fn request(&self, url: &str, format: Format) -> Result<Request<Vec<u8>>, String> {
        let invalid = || "has a URL that is not of the form https://host/path".to_owned();
        let (_, site, url) =
            web_url(url.trim()).ok().filter(|it| it.0 == Scheme::Https).ok_or_else(invalid)?;
        let as_json = |value: serde_json::Value| {
            Request::post(&url)
                .header(header::CONTENT_TYPE, "application/json")
                .body(value.to_string().into())
        };
        let request = match format {
            Format::Json => as_json(json!(self)),
            Format::Slack => as_json(json!({ "text": self.text })),
            Format::Ntfy if self.is_waiting() => Request::post(&url)
                .header("x-title", self.title)
                .header("x-click", &self.link)
                .header("x-sequence-id", &self.card)
                .body(self.text.clone().into()),
            Format::Ntfy => {
                let (topic, query) =
                    (url.path().trim_end_matches('/'), url.query().map(|it| format!("?{it}")));
                Request::delete(format!(
                    "https://{site}{topic}/{}{}",
                    self.card,
                    query.unwrap_or_default()
                ))
                .body(Vec::new())
            }
        };
        request.map_err(|_| invalid())
    }
}

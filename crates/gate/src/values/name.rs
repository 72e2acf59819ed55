//! Where in a request a value is.

use http::HeaderName;

use super::mail::Part;

#[derive(Clone, Debug)]
pub enum Name {
    Hole(String),
    Host,
    AwsService,
    Header(HeaderName),
    Query(Vec<String>),
    Body(Vec<String>),
    /// In the query or the body; or an argument of a GraphQL field.
    Argument(Vec<String>),
    /// With the value that holds the message in base64, unless it is the body itself.
    Mail(Option<Box<Name>>, Part),
}

impl Name {
    /// `mail` is the route's key of that name.
    pub fn parse(
        text: &str,
        mail: Option<&str>,
        has_hole: &dyn Fn(&str) -> bool,
    ) -> Result<Self, String> {
        let keys = |rest: &str| match rest.split('.').map(str::to_owned).collect::<Vec<_>>() {
            keys if keys.iter().any(|key| key.is_empty() || key.contains(['[', ']'])) => {
                Err(format!("write `{text}` with a dot between keys, as in `body.items.*.id`"))
            }
            keys => Ok(keys),
        };
        Ok(match text.split_once('.') {
            _ if has_hole(text) => Self::Hole(text.to_owned()),
            None if text == "host" => Self::Host,
            Some(("aws", "service")) => Self::AwsService,
            Some(("header", name)) => {
                Self::Header(name.parse().map_err(|_| format!("`{name}` is no header's name"))?)
            }
            Some(("query", rest)) => Self::Query(keys(rest)?),
            Some(("body", rest)) => Self::Body(keys(rest)?),
            Some(("arg", rest)) => Self::Argument(keys(rest)?),
            Some(("mail", part)) => {
                let place =
                    match mail.ok_or("say where the message is, as in `mail = \"body.raw\"`")? {
                        "body" => None,
                        place => Some(Box::new(Self::parse(place, None, &|_| false)?)),
                    };
                Self::Mail(place, Part::parse(part)?)
            }
            _ => {
                return Err(format!(
                    "the route uses `{{{text}}}`, which the path does not have; other values begin with `query.`, `body.`, `arg.`, `header.` or `mail.`"
                ));
            }
        })
    }

    pub fn may_be_in_body(&self) -> bool {
        matches!(self, Self::Body(_) | Self::Argument(_) | Self::Mail(..))
    }
}

//! A refusal as an HTTP reply, in a form that its client shows.

use esclusa_broker::{BoxError, Stream};
use esclusa_protocol::{Code, Refusal, Visible};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};

/// Git shows only text, and AWS's clients only an error in their own protocol's form.
#[derive(Clone, Copy)]
pub enum Dialect {
    Plain,
    Git,
    AwsJson,
    AwsQuery,
    S3,
}

impl Dialect {
    pub fn of(headers: &HeaderMap) -> Self {
        let says = |name, part| {
            headers.get(name).is_some_and(|it| it.to_str().is_ok_and(|it| it.contains(part)))
        };
        if headers.get(header::USER_AGENT).is_some_and(|name| name.as_bytes().starts_with(b"git/"))
        {
            Self::Git
        } else if !["aws-", "Botocore/"].into_iter().any(|client| says(header::USER_AGENT, client))
        {
            Self::Plain
        } else if says(header::AUTHORIZATION, "/s3/") {
            Self::S3
        } else if says(header::CONTENT_TYPE, "urlencoded") {
            Self::AwsQuery
        } else {
            Self::AwsJson
        }
    }

    pub fn reply(self, refusal: &Refusal) -> Response<Stream> {
        let (code, words) = (refusal.code, format!("{}. {}", refusal.reason, refusal.next));
        let mut json = serde_json::to_value(refusal).unwrap_or_default();
        let error = || {
            let words = words.replace('&', "&amp;").replace('<', "&lt;");
            format!("<Error><Code>{code}</Code><Message>{words}</Message></Error>")
        };
        let (media_type, text) = match self {
            Self::Plain => ("application/json", serde_json::to_string(refusal).unwrap_or_default()),
            Self::Git => (
                "text/plain",
                refusal.lines().map(|line| Visible::new(&line).to_string()).join("\n"),
            ),
            Self::AwsJson => {
                (json["__type"], json["message"]) = (code.to_string().into(), words.into());
                ("application/json", json.to_string())
            }
            // EC2 looks within `Errors`, and the others beside it.
            Self::AwsQuery => {
                ("text/xml", format!("<Response>{0}<Errors>{0}</Errors></Response>", error()))
            }
            Self::S3 => ("application/xml", error()),
        };
        let body = Full::new((text + "\n").into()).map_err(BoxError::from).boxed_unsync();
        let mut response = Response::new(body);
        let upstream = matches!(code, Code::Unreachable | Code::UpstreamFailed);
        *response.status_mut() =
            if upstream { StatusCode::BAD_GATEWAY } else { StatusCode::FORBIDDEN };
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
        let code = HeaderValue::try_from(code.to_string());
        headers.extend(code.map(|code| (HeaderName::from_static("esclusa-refusal"), code)));
        response
    }
}

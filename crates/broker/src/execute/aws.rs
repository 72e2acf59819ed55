//! Signs a request again, with the real keys.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{
        PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
        UriPathNormalizationMode, sign,
    },
    sign::v4::SigningParams,
};
use esclusa_gate::Signing;
use esclusa_protocol::HttpRequest;
use http::{HeaderName, HeaderValue};

use crate::{BoxError, material::AwsKeys};

/// The signer writes these.
const OF_THE_SIGNATURE: [&str; 3] = ["authorization", "x-amz-date", "x-amz-security-token"];

pub fn sign_again(
    request: &mut HttpRequest,
    signing: &Signing,
    secret: &str,
) -> Result<(), BoxError> {
    let AwsKeys { access_key_id, secret_access_key, session_token } = AwsKeys::read(secret)?;
    let identity =
        Credentials::new(access_key_id, secret_access_key, session_token, None, "esclusa").into();
    let mut settings = SigningSettings::default();
    if signing.service.starts_with("s3") {
        // An object's key is taken as it is written.
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    let parameters = SigningParams::builder()
        .identity(&identity)
        .region(&signing.region)
        .name(&signing.service)
        .time(SystemTime::now())
        .settings(settings)
        .build()?;

    for name in OF_THE_SIGNATURE {
        request.headers.remove(name);
    }
    let signed = request.headers.iter().filter(|(name, _)| {
        *name == "host"
            || name.as_str().starts_with("x-amz-")
            || signing.headers.iter().any(|it| *name == it.as_str())
    });
    let signed = signed.map(|(name, value)| Ok((name.as_str(), str::from_utf8(value.as_bytes())?)));
    let signed = signed.collect::<Result<Vec<_>, BoxError>>()?;
    let body = signing
        .payload
        .clone()
        .map_or(SignableBody::Bytes(request.body.start()), SignableBody::Precomputed);
    let signable =
        SignableRequest::new(request.method.as_str(), request.url(), signed.into_iter(), body)?;
    let (added, _) = sign(signable, &parameters.into())?.into_parts();
    for (name, value) in added.headers() {
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(true);
        request.headers.insert(HeaderName::try_from(name)?, value);
    }
    Ok(())
}

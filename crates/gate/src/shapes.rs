//! Text that is shaped like a well-known secret.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::placeholder::looks_like_placeholder;

/// What each is called, how it begins, and the rest.
const SHAPES: [(&str, &str, &str); 19] = [
    ("a GitHub token", "gh[pousr]_", "[A-Za-z0-9]{36,255}"),
    ("a GitHub token", "github_pat_", r"\w{60,255}"),
    ("a GitLab token", "gl(?:pat|dt|rt|ptt)-", r"[\w.-]{20,255}"),
    ("an AWS access key", "(?:AKIA|ASIA)", "[A-Z2-7]{16}"),
    ("an Anthropic key", r"sk-ant-[a-z]{3,5}\d\d-", r"[\w-]{32,255}"),
    ("an OpenAI key", "sk-(?:proj|svcacct|admin)-", r"[\w-]{32,255}"),
    ("an OpenRouter key", "sk-or-v1-", "[0-9a-f]{64}"),
    ("an OpenAI key", "sk-", "[A-Za-z0-9]{48}"),
    ("a Google API key", "AIza", r"[\w-]{35}"),
    ("a Google access token", r"ya29\.", r"[\w.-]{50,255}[\w.-]*"),
    ("a Slack token", "(?:xox[abeprs]|xapp)-", r"\d[A-Za-z0-9-]{20,255}"),
    ("a Stripe key", "[sr]k_(?:live|test)_", "[A-Za-z0-9]{24,255}"),
    ("an npm token", "npm_", "[A-Za-z0-9]{36}"),
    ("a PyPI token", "pypi-", r"AgE[\w-]{50,255}[\w-]*"),
    ("a Hugging Face token", "hf_", "[A-Za-z]{34}"),
    ("a SendGrid key", r"SG\.", r"[\w-]{22}\.[\w-]{43}"),
    ("a DigitalOcean token", "do[opr]_v1_", "[0-9a-f]{64}"),
    ("an age key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58}"),
    (
        "a private key",
        "-----BEGIN",
        r"[A-Z0-9 +%]{1,24}PRIVATE(?:[ +]|%20)KEY(?:[ +%20]{1,3}BLOCK)?-----(?:\s|\\[nr]|%0[AD]){1,8}[A-Za-z0-9+/%:,\- ]{20}[A-Za-z0-9+/]*",
    ),
];
/// Documentation's stand-ins repeat one or two characters.
const FEWEST_DISTINCT: usize = 8;

/// A shape is known after at most this many bytes.
pub const LONGEST_SHAPE: usize = 320;

#[expect(clippy::unwrap_used, reason = "fixed patterns, which the tests below compile")]
static ANY: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = SHAPES.map(|(_, prefix, rest)| format!("({prefix}){rest}"));
    Regex::new(&format!("(?-u){}", shapes.join("|"))).unwrap()
});

#[derive(Debug, PartialEq, Eq)]
pub struct Shaped<'a> {
    /// As in "a GitHub token".
    pub name: &'static str,
    /// The part that every such secret shares.
    pub prefix: &'a [u8],
    pub text: &'a [u8],
}

/// Placeholders and the examples of documentation are left out.
pub fn shaped(text: &[u8]) -> impl Iterator<Item = Shaped<'_>> {
    ANY.captures_iter(text).filter_map(move |found| {
        let whole = found.get(0)?;
        let ((name, ..), prefix) =
            SHAPES.iter().zip(found.iter().skip(1)).find_map(|(shape, it)| Some((shape, it?)))?;
        let mut distinct = text.get(prefix.end()..whole.end())?.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let word = String::from_utf8_lossy(whole.as_bytes());
        (begins_word(text.get(..whole.start())?)
            && !text.get(whole.end()).is_some_and(u8::is_ascii_alphanumeric)
            && distinct.len() >= FEWEST_DISTINCT
            // A presigned URL names its key, and holds no secret.
 && !text.get(..whole.start())?.ends_with(b"X-Amz-Credential=") && !word.contains("EXAMPLE")
            && !looks_like_placeholder(&word))
        .then_some(Shaped { name, prefix: prefix.as_bytes(), text: whole.as_bytes() })
    })
}

/// Within base64, any short prefix turns up by chance.
fn begins_word(before: &[u8]) -> bool {
    match before {
        [.., b'%', _, _] | [.., b'\\', _] | [.., b'\\', b'u', _, _, _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_URL_SAFE};

    use super::*;

    fn random(length: usize) -> String {
        let mut random = fastrand::Rng::with_seed(4);
        (0..length).map(|_| random.alphanumeric()).collect()
    }

    fn names(text: &str) -> Vec<&'static str> {
        shaped(text.as_bytes()).map(|found| found.name).collect()
    }

    #[test]
    fn a_token_is_found_in_prose_json_and_a_form() {
        let token = format!("ghp_{}", random(36));
        for text in ["{}", "see {}.", r#"{"a":"x\n{}"}"#, "a=see%20{}&b=1"] {
            assert_eq!(names(&text.replace("{}", &token)), ["a GitHub token"], "{text}");
        }
        for key in ["BEGIN RSA PRIVATE KEY-----\n", "BEGIN+OPENSSH+PRIVATE+KEY-----%0D%0A"] {
            assert_eq!(names(&format!("-----{key}{}", random(64))), ["a private key"], "{key}");
        }
    }

    #[test]
    fn examples_placeholders_and_random_base64_are_not_secrets() {
        let mut noise = vec![0; 1 << 20];
        fastrand::Rng::with_seed(7).fill(&mut noise);
        let texts = [
            format!("ghp_{}", "x".repeat(36)),
            format!("ghp_{}EsclusaPlaceholder00", random(16)),
            format!("AKIA{}EXAMPLE", "BCDFGH234"),
            format!("X-Amz-Credential=ASIA{}", "BCDFGH234JKLMNPQ"),
            format!("QAIza{}", random(35)),
            "if line == \"-----BEGIN PRIVATE KEY-----\" {".to_owned(),
            BASE64_URL_SAFE.encode(noise),
        ];
        texts.iter().for_each(|text| assert_eq!(names(text), [""; 0]));
    }
}

//! Sanitised Markdown as HTML, and the Content-Security-Policy to serve it under.

use pulldown_cmark::{Options, Parser};

use super::{Sanitized, Sanitizer, pass::OPTIONS, tags::PLAIN_ATTRIBUTES};

impl Sanitizer {
    /// A fragment with balanced tags, no script and no style.
    pub fn html(&self, markdown: &str) -> Sanitized {
        let (clean, mut html, allow) = (self.markdown(markdown), String::new(), self.allow.clone());
        pulldown_cmark::html::push_html(
            &mut html,
            Parser::new_ext(&clean.text, OPTIONS | Options::ENABLE_STRIKETHROUGH),
        );
        let text = ammonia::Builder::default()
            .generic_attributes(PLAIN_ATTRIBUTES.into())
            .tag_attributes([("a", ["href"].into()), ("img", ["src"].into())].into())
            .attribute_filter(move |_, name, value| {
                (!matches!(name, "href" | "src") || allow.permits(value)).then_some(value.into())
            })
            .clean(&html)
            .to_string();
        Sanitized { text, ..clean }
    }

    /// A browser then loads images from the allowed places, and nothing else from anywhere.
    pub fn content_security_policy(&self) -> String {
        let images: Vec<String> =
            ["'self'".to_owned()].into_iter().chain(self.allow.sources()).collect();
        format!(
            "default-src 'none'; img-src {}; base-uri 'none'; form-action 'none'",
            images.join(" ")
        )
    }
}

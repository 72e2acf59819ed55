//! Raw HTML. A tag stays if it is harmless, with only its harmless attributes.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Kind,
    bare::fixed,
    links::is_inert,
    pass::{Mode, Pass},
};

/// They load, run or restyle something, or change how what follows is parsed.
const ACTIVE: [&str; 31] = [
    "applet",
    "audio",
    "base",
    "body",
    "button",
    "embed",
    "form",
    "frame",
    "frameset",
    "head",
    "html",
    "iframe",
    "image",
    "input",
    "link",
    "listing",
    "math",
    "meta",
    "noembed",
    "noframes",
    "noscript",
    "object",
    "plaintext",
    "portal",
    "select",
    "svg",
    "template",
    "textarea",
    "title",
    "video",
    "xmp",
];
/// Their content is not for reading, and goes with them.
const WITH_CONTENT: [&str; 2] = ["script", "style"];
pub const PLAIN_ATTRIBUTES: [&str; 17] = [
    "align",
    "alt",
    "border",
    "cellpadding",
    "cellspacing",
    "color",
    "colspan",
    "dir",
    "height",
    "lang",
    "open",
    "rowspan",
    "scope",
    "start",
    "title",
    "valign",
    "width",
];
const LONGEST_TAG: usize = 8192;

const ATTRIBUTE: &str = r#"[ \t\r\n]+([A-Za-z_:][A-Za-z0-9_.:-]*)(?:[ \t\r\n]*=[ \t\r\n]*("[^"<]*"|'[^'<]*'|[^ \t\r\n"'=<>`]+))?"#;
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    fixed(&format!(r"^<(/?)([A-Za-z][A-Za-z0-9-]*)((?:{ATTRIBUTE})*)[ \t\r\n]*(/?)>"))
});
static ATTRIBUTES: LazyLock<Regex> = LazyLock::new(|| fixed(ATTRIBUTE));

impl Pass<'_> {
    /// Deals with the `<` at `at`.
    pub fn angle(&mut self, at: usize, end: usize, mode: Mode) {
        self.saw_angle = true;
        let rest = &self.source[at..self.source.floor_char_boundary(end.min(at + LONGEST_TAG))];
        // Some renderers take `<1@a.test>` for an address, and none takes `< b` for anything.
        if self.source[at + 1..].chars().next().is_none_or(|next| next.is_ascii_whitespace()) {
            return;
        }
        let is_markup = mode == Mode::Html || (mode == Mode::Text && !self.is_escaped(at));
        if is_markup && rest.starts_with("<!--") && self.remove_through(at, "-->", end) {
            return;
        }
        let Some(tag) = TAG.captures(rest).filter(|_| is_markup) else {
            return self.spell_out(at, mode, "&lt;");
        };
        let (whole, name) = (at..at + tag.get_match().len(), tag[2].to_ascii_lowercase());
        if WITH_CONTENT.contains(&&*name) || ACTIVE.contains(&&*name) || name.contains('-') {
            self.report(Kind::Html, &tag[0]);
            if !(WITH_CONTENT.contains(&&*name)
                && tag[1].is_empty()
                && self.remove_through(at, &format!("</{name}>"), end))
            {
                self.spell_out(at, mode, "&lt;");
            }
            return;
        }
        // To some renderer it may begin a block of HTML, in which code is not code.
        if name == "pre" && tag[1].is_empty() {
            // A renderer ends that block at the closing tag, wherever it is.
            let near = &self.source
                [at..self.source.floor_char_boundary(self.block.end.clamp(at, at + LONGEST_TAG))];
            self.doubt(if mode == Mode::Html && near.contains("</pre>") {
                self.block.end
            } else {
                usize::MAX
            });
        } else if mode == Mode::Text && self.begins_line(at) {
            self.doubt(self.block.end + 1);
        }
        let (kept, is_whole) = self.attributes(&name, &tag[3]);
        if !is_whole {
            self.report(if name == "img" { Kind::Image } else { Kind::Html }, &tag[0]);
        }
        let end_mark = if tag[tag.len() - 1].is_empty() { "" } else { "/" };
        match &*name {
            "img" if !kept.contains(" src=") => self.replace(whole, "(image removed)"),
            _ if is_whole && !tag[0].contains(['\n', '\r']) => self.read = whole.end,
            _ => self.replace(whole, &format!("<{}{}{kept}{end_mark}>", &tag[1], &tag[2])),
        }
    }

    /// Those that may stay, and whether that is all of them as they were written.
    fn attributes(&self, tag: &str, written: &str) -> (String, bool) {
        let (mut kept, mut is_whole) = (String::new(), true);
        for found in ATTRIBUTES.captures_iter(written) {
            let (name, quoted) =
                (found[1].to_ascii_lowercase(), found.get(2).map_or("", |it| it.as_str()));
            let value =
                if quoted.starts_with(['"', '\'']) { &quoted[1..quoted.len() - 1] } else { quoted };
            let address = |address: &str| self.spelled(&html_escape::decode_html_entities(address));
            let clean = match (tag, &*name) {
                ("a", "href") | ("img", "src") => address(value),
                ("img" | "source", "srcset") => {
                    let candidate = |text: &str| match text
                        .split_ascii_whitespace()
                        .collect::<Vec<_>>()[..]
                    {
                        [one] => address(one),
                        [one, size]
                            if size.chars().all(|it| it.is_ascii_alphanumeric() || it == '.') =>
                        {
                            Some(format!("{} {size}", address(one)?))
                        }
                        _ => None,
                    };
                    value
                        .split(',')
                        .map(candidate)
                        .collect::<Option<Vec<_>>>()
                        .map(|all| all.join(", "))
                }
                // With no bracket, quote or escape, a style cannot name an address.
                (_, "style") => Some(value.to_owned()).filter(|it| {
                    is_inert(it)
                        && it
                            .chars()
                            .all(|it| it.is_ascii_alphanumeric() || " #%,-.:;".contains(it))
                }),
                _ => Some(value.to_owned())
                    .filter(|it| PLAIN_ATTRIBUTES.contains(&&*name) && is_inert(it)),
            };
            is_whole &= clean.as_deref() == Some(value);
            kept.extend(clean.map(|value| format!(" {name}=\"{value}\"")));
        }
        (kept, is_whole)
    }

    /// False if `closing` does not follow before `end`.
    fn remove_through(&mut self, at: usize, closing: &str, end: usize) -> bool {
        let key = format!("{closing}{end}");
        let found =
            (!self.lacking.contains(&key)).then(|| self.source[at..end].find(closing)).flatten();
        match found {
            Some(found) => self.replace(at..at + found + closing.len(), ""),
            None if self.lacking.contains(&key) => {}
            None => {
                self.lacking.retain(|known| !known.starts_with(closing));
                self.lacking.push(key);
            }
        }
        found.is_some()
    }
}

//! Addresses in plain text, which many renderers turn into links.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::{
    Kind,
    pass::{Mode, Pass},
};

pub const LINK_REMOVED: &str = "(link removed)";
/// Linked with no scheme and no path, beside every country's.
const USUAL_ENDINGS: [&str; 17] = [
    "aero", "asia", "biz", "com", "coop", "edu", "gov", "info", "museum", "name", "net", "org",
    "pro", "shop", "web", "xxx", "рф",
];
/// No renderer counts these at the end of an address.
const CLOSING: [char; 12] = ['.', ',', ';', ':', '!', '?', ')', '"', '\'', '*', '_', '~'];

#[expect(clippy::unwrap_used, reason = "fixed patterns, which every test of addresses compiles")]
pub fn fixed(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

static URL: LazyLock<Regex> = LazyLock::new(|| {
    fixed(r"(?i-u:[a-z][a-z0-9]{0,31}://|www\.|mailto:|xmpp:|//localhost).|//[^/]{1,512}?\.[^.]")
});
static MAIL: LazyLock<Regex> = LazyLock::new(|| fixed(r".@(?:[^@./]+\.[^.]|localhost)"));
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| fixed(r"\\([[:punct:]])"));

/// As it is shown. Some renderers look for addresses only then.
fn decoded(word: &str) -> Cow<'_, str> {
    if !word.contains(['&', '\\']) {
        return word.into();
    }
    html_escape::decode_html_entities(&ESCAPE.replace_all(word, "$1")).into_owned().into()
}

/// The dots after which a name's ending follows that some renderer links, and whether a path does.
fn linkable_dots(word: &str) -> impl Iterator<Item = (usize, bool)> {
    word.match_indices('.').filter_map(move |(at, _)| {
        let rest = &word[at + 1..];
        let (ending, after) = rest.split_at(
            rest.find(|it: char| !it.is_ascii_alphanumeric() && !"рфРФ".contains(it))
                .unwrap_or(rest.len()),
        );
        let has_path = after.trim_start_matches(|it: char| it == ':' || it.is_ascii_digit());
        let has_path = has_path.starts_with(['/', '#'])
            || has_path.strip_prefix('?').is_some_and(|query| !query.is_empty());
        let ending = Some(ending).filter(|it| (2..=24).contains(&it.len()))?.to_lowercase();
        let is_usual =
            || USUAL_ENDINGS.contains(&&*ending) || (ending == "xn" && after.starts_with("--"));
        let is_known = || (ending.len() == 2 || has_path) && tld::exist(&ending);
        (at > 0 && !word[..at].ends_with(['\\', '.']) && (is_usual() || is_known()))
            .then_some((at, has_path))
    })
}

/// Whether a renderer could find an address in `text`.
pub fn may_link(text: &str) -> bool {
    let words =
        text.split_ascii_whitespace().filter(|word| word.contains([':', '.', '@', '&', '/']));
    words.into_iter().any(|word| {
        let shown = decoded(word);
        URL.is_match(&shown) || MAIL.is_match(&shown) || linkable_dots(word).next().is_some()
    })
}

impl Pass<'_> {
    /// Deals with the word around `at`, and returns how far that is settled.
    pub fn bare_addresses(&mut self, from: usize, at: usize, end: usize, mode: Mode) -> usize {
        let source = self.source;
        let is_break = |it: char| it.is_ascii_whitespace() || it == '<';
        let start = source[from..at].rfind(is_break).map_or(from, |found| from + found + 1);
        let stop = source[at..end].find(is_break).map_or(end, |found| at + found);
        // What came just before may be the start of an address too.
        let lead = source[..start]
            .char_indices()
            .next_back()
            .filter(|(_, it)| !is_break(*it))
            .map_or(start, |it| it.0);
        let word = &source[start..stop];
        if !may_link(&source[lead..stop]) {
            return stop;
        }
        if let Some(found) = URL.find(word) {
            return self.url(start + found.start(), stop, start, mode);
        }
        let shown = decoded(&source[lead..stop]);
        if URL.is_match(&shown) || (MAIL.is_match(&shown) && !MAIL.is_match(&source[lead..stop])) {
            self.report(Kind::Link, &shown);
            self.replace(start..stop, LINK_REMOVED);
        } else {
            self.name(lead, start, stop, mode);
        }
        stop
    }

    fn url(&mut self, at: usize, stop: usize, start: usize, mode: Mode) -> usize {
        let source = self.source;
        if may_link(&source[start..at]) {
            self.replace(start..at, " ");
        }
        let address = source[at..stop].trim_end_matches(CLOSING);
        // A renderer may read on to the next space, past whatever the parser found there.
        let goes_on = !source[stop..].starts_with(|it: char| it.is_ascii_whitespace() || it == '<')
            && stop < source.len();
        let is_label =
            self.links.iter().any(|link| link.is_kept) && source[stop..].starts_with(']');
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "/._~%?=&#+-:,".contains(it);
        let (site, path) = address.split_at(
            address.match_indices(['/', '?', '#']).nth(2).map_or(address.len(), |it| it.0),
        );
        let holds_another = URL.is_match(&decoded(path))
            || path
                .match_indices(|it| "?,:~_&#=+%".contains(it))
                .next()
                .is_some_and(|it| may_link(&path[it.0..]));
        let is_clear = address.chars().all(is_plain)
            && site.contains("://")
            && !site.contains(['_', '~', '&'])
            && !holds_another;
        if is_clear
            && (!goes_on || is_label)
            && !may_link(&source[start..at])
            && self.allow.permits(address)
        {
            return stop;
        }
        self.report(Kind::Link, address);
        if mode == Mode::Code {
            self.replace(at..stop, &defused(&source[at..stop]));
        } else {
            self.replace(at..at + address.len().max(1), LINK_REMOVED);
        }
        stop
    }

    /// A mail address or a name with no scheme stays legible, since it is as often a file's.
    fn name(&mut self, lead: usize, start: usize, stop: usize, mode: Mode) {
        let source = self.source;
        let (word, whole) = (&source[start..stop], &source[lead..stop]);
        let is_mail = MAIL.is_match(whole);
        if !is_mail && mode != Mode::Code && linkable_dots(whole).all(|(_, has_path)| !has_path) {
            for (at, _) in linkable_dots(whole).filter(|(at, _)| lead + at >= start) {
                self.escape(lead + at, mode);
            }
            return;
        }
        let is_plain = |it: char| it.is_alphanumeric() || "/._%?=#+-:@".contains(it);
        let core = word.trim_start_matches(|it| !char::is_alphanumeric(it));
        let (at, core) = (
            stop - core.len(),
            core.trim_end_matches(|it| !char::is_alphanumeric(it) && it != '/'),
        );
        let stands_free = !source[..at].ends_with(['`', '~', '\\', '@', '.'])
            && !source[at + core.len()..].starts_with('`');
        self.report(Kind::Link, core);
        if mode == Mode::Text
            && !core.is_empty()
            && core.chars().all(is_plain)
            && stands_free
            && may_link(core)
        {
            self.replace(at..at + core.len(), &format!("`{core}`"));
        } else {
            self.replace(start..stop, &defused(word));
        }
    }
}

fn defused(word: &str) -> String {
    word.replace(':', "[:]")
        .replace('.', "[.]")
        .replace('@', "[@]")
        .replace("//", "/[/]")
        .replace("[[.]]", "[.]")
        .replace("[[@]]", "[@]")
        .replace("[[:]]", "[:]")
}

//! The addresses in what a person typed.

use crate::policy::web_url;

/// In the form that an action's URL takes.
pub fn urls_in(task: &str) -> impl Iterator<Item = String> {
    let words = task.split(|letter: char| letter.is_whitespace() || "<>\"'`()".contains(letter));
    words.filter_map(|word| url(word.trim_end_matches(['.', ',', ';', ':', '!', '?'])))
}

/// People leave the scheme out before `www.`.
pub(crate) fn url(word: &str) -> Option<String> {
    let is_short = word.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("www."));
    let (scheme, authority, uri) =
        web_url(&if is_short { format!("https://{word}") } else { word.into() }).ok()?;
    Some(format!("{}://{}{}", scheme.name(), authority.site(scheme), uri.path_and_query()?))
}

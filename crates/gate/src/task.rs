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

/// Whether a target's name stands in the task as whole words, so that no part of an address counts.
pub(crate) fn names(task: &str, name: &str) -> bool {
    let words =
        task.split(|letter: char| letter.is_whitespace() || "<>\"'`()[],;“”‘’".contains(letter));
    let words =
        words.map(|it| it.trim_end_matches(['.', ':', '!', '?'])).filter(|it| !it.is_empty());
    let spelled = |word| esclusa_protocol::Target::new("", word).as_str()[1..].to_ascii_lowercase();
    let (words, name) = (Vec::from_iter(words.map(spelled)), name.to_ascii_lowercase());
    let sought = Vec::from_iter(name.split("%20"));
    words.windows(sought.len()).any(|run| run == sought)
}

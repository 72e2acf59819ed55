//! The assignments in a `.env` file. The libraries for this expand variables as they read.

use super::variables::Variables;

pub fn parse(text: &str) -> Variables {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut variables, mut rest) = (Variables::new(), text.as_str());
    while !rest.is_empty() {
        let (line, next) = rest.split_once('\n').unwrap_or((rest, ""));
        let Some((name, start)) = name_in(line) else {
            rest = next;
            continue;
        };
        let quoted = quoted(rest[start..].trim_start_matches([' ', '\t']));
        let (value, after) = quoted.unwrap_or_else(|| (bare(&line[start..]), next));
        variables.insert(name.to_owned(), value.to_owned());
        rest = after;
    }
    variables
}

/// With where its value starts.
fn name_in(line: &str) -> Option<(&str, usize)> {
    let (before, _) = line.split_once('=')?;
    let name = match before.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name] => name,
        _ => return None,
    };
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    is_name.then_some((name, before.len() + 1))
}

/// It may run over several lines. Returns the lines after it too.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|it| matches!(it, '"' | '\''))?;
    let text = &text[1..];
    let mut ends = text.match_indices(quote).map(|(at, _)| at);
    let end = ends.find(|at| quote == '\'' || !text[..*at].ends_with('\\'))?;
    Some((&text[..end], text[end..].split_once('\n').map_or("", |(_, after)| after)))
}

fn bare(text: &str) -> &str {
    let comment = text.match_indices('#').find(|(at, _)| text[..*at].ends_with([' ', '\t']));
    comment.map_or(text, |(at, _)| &text[..at]).trim()
}

//! Text that sits in a tag rather than between tags.

use scraper::ElementRef;

use crate::reveal::writer::{Writer, is_prose};

pub fn report(element: ElementRef, writer: &mut Writer) {
    let tag = element.value().name();
    for (name, text) in element.value().attrs() {
        let how = match name {
            "class" | "style" | "href" | "src" | "srcset" | "sizes" | "rel" | "d" | "points"
            | "media" | "sandbox" | "allow" | "face" | "font-family" => continue,
            "value" if shown_value(element).is_some() => continue,
            "content" if element.attr("name") == Some("generator") && text.len() < 60 => continue,
            "content" if tag == "meta" => "metadata",
            "alt" => "alt attribute",
            "title" => "title attribute",
            "value" if tag == "input" => "hidden form field",
            _ if name.starts_with("on") => continue,
            _ if name.starts_with("aria-") => "ARIA attribute",
            _ if name.starts_with("data-") => "data attribute",
            _ => "attribute",
        };
        if is_prose(text) {
            writer.aside(text, how);
        }
    }
}

/// What a field or a button has written on it.
pub fn shown_value(element: ElementRef<'_>) -> Option<&str> {
    if element.value().name() != "input" {
        return None;
    }
    let kind = element.attr("type").unwrap_or_default().to_ascii_lowercase();
    let unseen = ["hidden", "password", "checkbox", "radio", "image", "file", "range", "color"];
    element.attr("value").filter(|_| !unseen.contains(&kind.as_str()))
}

/// Where a link leads, unless that is a script, inline data or a place on the same page.
pub fn link_target(element: ElementRef<'_>) -> Option<&str> {
    let target = element.attr("href")?.trim();
    let scheme =
        target.split_once(':').map(|(scheme, _)| scheme).filter(|s| !s.contains(['/', '?', '#']));
    let leads = |scheme: &str| {
        ["http", "https", "mailto", "tel", "ftp"]
            .iter()
            .any(|known| scheme.eq_ignore_ascii_case(known))
    };
    (!target.is_empty() && !target.starts_with('#') && scheme.is_none_or(leads)).then_some(target)
}

//! XML with no entities and bounded depth, addressed by local names.

use roxmltree::{Document, Node};

use super::Error;

const DEEPEST: usize = 200;

pub fn parse(text: &str) -> Result<Document<'_>, Error> {
    if is_too_deep(text) {
        return Err(Error::Limit("its XML nests more than 200 deep"));
    }
    Document::parse(text).map_err(|_| Error::Damaged("DOCX"))
}

/// Asked first, since the parser recurses.
fn is_too_deep(mut rest: &str) -> bool {
    let mut depth = 0_usize;
    while let Some((_, tag)) = rest.split_once('<').filter(|_| depth <= DEEPEST) {
        let opaque = [("!--", "-->"), ("![CDATA[", "]]>"), ("?", "?>")];
        if let Some((opener, closer)) = opaque.iter().find(|(opener, _)| tag.starts_with(opener)) {
            rest = tag[opener.len()..].split_once(closer).unwrap_or_default().1;
            continue;
        }
        let mut quote = None;
        let end = tag.bytes().position(|byte| {
            match quote {
                None if matches!(byte, b'"' | b'\'') => quote = Some(byte),
                Some(open) if open == byte => quote = None,
                _ => {}
            }
            quote.is_none() && byte == b'>'
        });
        let (inside, after) = tag.split_at(end.unwrap_or(tag.len()));
        depth = if inside.starts_with('/') {
            depth.saturating_sub(1)
        } else {
            depth + usize::from(!inside.ends_with('/'))
        };
        rest = after;
    }
    depth > DEEPEST
}

pub fn child<'a, 'b>(node: Node<'a, 'b>, name: &str) -> Option<Node<'a, 'b>> {
    node.children().find(|child| child.tag_name().name() == name)
}

pub fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

/// The `val` of a child, which is how most settings are written.
pub fn setting<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    attribute(child(node, name)?, "val")
}

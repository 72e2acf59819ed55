//! Markdown is judged as the HTML that it becomes. Source that becomes nothing is hidden.

use std::{collections::HashSet, ops::Range};

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{Budget, Error, Revealed, html, writer::Writer};

pub fn read(source: &str, budget: &Budget) -> Result<Revealed, Error> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_FOOTNOTES;
    let mut parser = Parser::new_ext(source, options).into_offset_iter();
    let events: Vec<_> = parser.by_ref().collect();
    let cited: HashSet<String> = (events.iter())
        .filter_map(|(event, _)| match event {
            Event::FootnoteReference(label) => Some(label.to_lowercase()),
            _ => None,
        })
        .collect();
    let (mut shown, mut kept, mut uncited) = (Vec::new(), Vec::new(), 0);
    for (event, range) in events {
        match &event {
            Event::Start(Tag::FootnoteDefinition(label))
                if uncited > 0 || !cited.contains(&label.to_lowercase()) =>
            {
                uncited += 1
            }
            Event::End(TagEnd::FootnoteDefinition) if uncited > 0 => {
                uncited -= 1;
                continue;
            }
            _ if uncited > 0 => {}
            Event::Start(Tag::Link { link_type, id, .. } | Tag::Image { link_type, id, .. }) => {
                let definition = parser
                    .reference_definitions()
                    .get(id)
                    .filter(|_| *link_type != LinkType::Inline);
                shown.extend(
                    definition.map(|definition| definition.span.clone()).into_iter().chain([range]),
                );
            }
            // The first word names the language, and nothing shows the rest.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                shown.push(first_word(source, range));
            }
            Event::Start(Tag::FootnoteDefinition(_)) => shown.push(first_word(source, range)),
            Event::Start(_) | Event::End(_) => {}
            _ => shown.push(range),
        }
        if uncited == 0 {
            kept.push(event);
        }
    }
    let mut page = String::from("<!doctype html><body>");
    pulldown_cmark::html::push_html(&mut page, kept.into_iter());
    let mut writer = Writer::default();
    writer.append(html::read(&page, html::Shown::Inside, budget)?, "");
    shown.sort_unstable_by_key(|range| range.start);
    let mut done = 0;
    for range in shown.into_iter().chain(std::iter::once(source.len()..source.len())) {
        unshown(source.get(done..range.start).unwrap_or_default(), &mut writer);
        done = done.max(range.end);
    }
    Ok(writer.finish())
}

fn first_word(source: &str, range: Range<usize>) -> Range<usize> {
    let text = source.get(range.clone()).unwrap_or_default();
    let word = text.trim_start_matches(['`', '~', ' ']);
    let end = text.len() - word.len() + word.find(char::is_whitespace).unwrap_or(word.len());
    range.start..range.start + end
}

fn unshown(gap: &str, writer: &mut Writer) {
    let mut how = "not rendered";
    for line in gap.lines().filter(|line| line.contains(char::is_alphabetic)) {
        if let Some((label, target)) = line.split_once("]:") {
            // A link that nothing uses any more is litter, not a message.
            if label.split_whitespace().count() < 4
                && target.split_whitespace().count() == 1
                && target.contains("://")
            {
                continue;
            }
            how = "comment, written as a link definition";
        }
        writer.hide(line, how);
        writer.hidden_break();
    }
    writer.end_finding();
}

//! DOCX, as Word shows it with tracked changes accepted.

mod body;
mod package;
mod style;

use std::collections::HashSet;

use super::{Budget, Error, Revealed, writer::is_prose, xml};
use body::Body;
use package::Package;
use style::{Run, Styles};

pub fn read(bytes: &[u8], budget: &Budget) -> Result<Revealed, Error> {
    let mut package = Package::open(bytes, budget)?;
    let top = package.relations("")?;
    let main = top.iter().find(|relation| relation.kind == "officeDocument");
    let main = main.map_or("word/document.xml", |relation| &relation.target);
    let source = package.text(main)?.ok_or(Error::Unsupported)?;
    let document = xml::parse(&source)?;
    if document.root_element().tag_name().name() != "document" {
        return Err(Error::Unsupported);
    }
    let relations = package.relations(main)?;
    let mut styles = Styles::default();
    if let Some(part) = relations.iter().find(|relation| relation.kind == "styles") {
        styles = Styles::read(&xml::parse(
            &package.text(&part.target)?.unwrap_or_else(|| "<styles/>".into()),
        )?);
    }
    let page = Run::of_page(document.root_element());
    let mut body = Body::new(&styles);
    body.part(document.root_element(), &relations, page);
    let mut seen = HashSet::new();
    for relation in relations.iter().filter(|relation| seen.insert(&relation.target)) {
        let hidden = match relation.kind.as_str() {
            "header" | "footer" if !body.cites("part", &relation.id) => {
                Some("unused header or footer")
            }
            "header" | "footer" | "footnotes" | "endnotes" => None,
            "comments" => Some("comment"),
            _ => continue,
        };
        if let Some(source) = package.text(&relation.target)? {
            let links = package.relations(&relation.target)?;
            body.part(xml::parse(&source)?.root_element(), &links, Run { gone: hidden, ..page });
        }
    }
    let (mut writer, mut notes) = body.finish();
    for part in top
        .iter()
        .filter(|part| matches!(part.kind.as_str(), "core-properties" | "custom-properties"))
    {
        let Some(source) = package.text(&part.target)? else { continue };
        for field in xml::parse(&source)?.descendants().filter(roxmltree::Node::is_element) {
            let describes =
                matches!(field.tag_name().name(), "title" | "subject" | "description" | "keywords");
            let text = field.text().filter(|text| describes || is_prose(text));
            notes.extend(text.map(|text| (text.to_owned(), "metadata")));
        }
    }
    writer.asides_unless_shown(&notes);
    Ok(writer.finish())
}

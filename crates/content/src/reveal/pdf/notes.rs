//! Text that a PDF carries beside its pages.

use hayro_interpret::hayro_syntax::{
    Pdf,
    object::{Array, Dict, Name, Object, Stream, String as Text},
    page::Page,
};

use crate::reveal::{
    Budget, Error, Format, Revealed,
    writer::{Writer, is_prose},
    xml,
};

type Notes = Vec<(String, &'static str)>;

pub fn of_page(page: &Page, notes: &mut Notes) {
    let annotations = page.raw().get::<Array>("Annots");
    for annotation in annotations.iter().flat_map(Array::filter_iter::<Dict>) {
        let is_link = annotation.get::<Name>("Subtype").is_some_and(|kind| &*kind == b"Link");
        for (key, how) in [
            ("Contents", "annotation"),
            ("Subj", "annotation"),
            ("V", "form field"),
            ("TU", "form field"),
        ] {
            let matters =
                |text: &String| is_prose(text) || !is_link && matches!(key, "Contents" | "V");
            notes.extend(text(&annotation, key).filter(matters).map(|text| (text, how)));
        }
    }
}

/// What a program that extracts text is told to read in place of what is drawn.
pub fn stand_ins(properties: &Dict, notes: &mut Notes) {
    for key in ["ActualText", "Alt", "E"] {
        notes.extend(
            text(properties, key)
                .filter(|text| is_prose(text))
                .map(|text| (text, "alternative text")),
        );
    }
}

pub fn write(
    pdf: &Pdf,
    mut notes: Notes,
    writer: &mut Writer,
    budget: &Budget,
) -> Result<(), Error> {
    let about = pdf.metadata();
    for field in [&about.title, &about.author, &about.subject, &about.keywords] {
        notes.extend(field.as_deref().map(|bytes| (decode(bytes), "metadata")));
    }
    for object in pdf.objects() {
        match object {
            Object::Dict(dict) => {
                stand_ins(&dict, &mut notes);
                other_metadata(&dict, &mut notes);
                if let Some(file) =
                    dict.get::<Dict>("EF").and_then(|files| files.get::<Stream>("F"))
                {
                    embedded(&file, &text(&dict, "F").unwrap_or_default(), writer, budget)?;
                }
            }
            Object::Stream(stream)
                if stream.dict().get::<Name>("Type").is_some_and(|kind| &*kind == b"Metadata") =>
            {
                let bytes = stream.decoded().unwrap_or_default();
                budget.unpacked(bytes.len())?;
                let source = String::from_utf8_lossy(&bytes);
                if let Ok(document) = xml::parse(&source) {
                    let texts = document.descendants().flat_map(|node| {
                        node.attributes()
                            .map(|a| a.value())
                            .chain(node.text().filter(|_| node.is_text()))
                    });
                    notes.extend(
                        texts
                            .filter(|text| is_prose(text))
                            .map(|text| (text.to_owned(), "metadata")),
                    );
                }
            }
            _ => {}
        }
    }
    writer.asides_unless_shown(&notes);
    Ok(())
}

/// The information dictionary takes any key. It is told by those that writers always set.
fn other_metadata(dict: &Dict, notes: &mut Notes) {
    if ["Producer", "Creator", "Author", "Keywords"].iter().any(|key| dict.contains_key(key)) {
        let values = dict
            .keys()
            .filter(|key| !key.starts_with(b"PTEX."))
            .filter_map(|key| text(dict, &*key));
        notes.extend(values.filter(|text| is_prose(text)).map(|text| (text, "metadata")));
    }
}

fn embedded(file: &Stream, name: &str, writer: &mut Writer, budget: &Budget) -> Result<(), Error> {
    let bytes = file.decoded().unwrap_or_default();
    budget.unpacked(bytes.len())?;
    match budget.nested(|| crate::reveal::read(&bytes, Format::from_name(name), budget)) {
        Ok(Revealed { visible, hidden }) => {
            writer.aside(&visible, "embedded file");
            writer.append(Revealed { visible: String::new(), hidden }, ", in an attachment");
        }
        Err(limit @ Error::Limit(_)) => return Err(limit),
        Err(_) => writer.aside(name, "embedded file that was not read"),
    }
    Ok(())
}

fn text(dict: &Dict, key: impl AsRef<[u8]>) -> Option<String> {
    dict.get::<Text>(key).map(|text| decode(text.as_bytes()))
}

/// UTF-16 or UTF-8 after a byte order mark. The older encoding has the letters of this one.
fn decode(bytes: &[u8]) -> String {
    encoding_rs::WINDOWS_1252.decode(bytes).0.replace('\0', "")
}

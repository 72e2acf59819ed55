//! PDF: what each page paints, and the text that lies outside the pages.

mod glyphs;
mod judge;
mod lines;
mod notes;
mod picture;
mod record;
mod scene;

use std::collections::HashSet;

use hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, TransformExt,
    hayro_syntax::{LoadPdfError, Pdf, page::Page, xref::XRef},
    interpret_page,
    kurbo::Rect,
};

use super::{Budget, Error, Revealed, writer::Writer};
use record::Recorder;
use scene::{Letter, Scene};

/// The interpreter takes the state of the layers from a document's catalogue. This one has none, so
/// with it every layer is drawn.
const NO_LAYERS: &[u8] = b"%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj\n\
    2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj\n\
    3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>> endobj\ntrailer <</Root 1 0 R>>\n";
const TOO_MUCH: &str = "it paints too much to be checked";

pub fn read(bytes: &[u8], budget: &Budget) -> Result<Revealed, Error> {
    let pdf = open(bytes)?;
    let no_layers = open(NO_LAYERS)?;
    let cache = InterpreterCache::new();
    let mut shapes = glyphs::Shapes::default();
    let mut writer = Writer::default();
    let mut notes = Vec::new();
    for page in pdf.pages().iter() {
        budget.spend(page.page_stream().map_or(0, <[u8]>::len) / 4);
        budget.check(TOO_MUCH)?;
        let mut scene = paint(page, pdf.xref(), &HashSet::new(), &cache, &mut shapes, budget);
        let pictures = scene.pictures_near_letters(budget);
        if !pictures.is_empty() {
            scene = paint(page, pdf.xref(), &pictures, &cache, &mut shapes, budget);
        }
        let verdicts = judge::judge(&scene, budget);
        budget.check(TOO_MUCH)?;
        lines::write(scene.letters.iter().zip(verdicts), &mut writer);
        if pdf.xref().has_optional_content_groups() {
            let key = |letter: &Letter| {
                (letter.start.x.to_bits(), letter.start.y.to_bits(), letter.text.clone())
            };
            let drawn: HashSet<_> = scene.letters.iter().map(key).collect();
            let all = paint(page, no_layers.xref(), &HashSet::new(), &cache, &mut shapes, budget);
            let rest = all.letters.iter().filter(|letter| !drawn.contains(&key(letter)));
            lines::write(
                rest.map(|letter| (letter, judge::Verdict::Hidden("in a layer that is off"))),
                &mut writer,
            );
        }
        notes.append(&mut scene.notes);
        notes::of_page(page, &mut notes);
    }
    notes::write(&pdf, notes, &mut writer, budget)?;
    budget.check(TOO_MUCH)?;
    Ok(writer.finish())
}

fn open(bytes: &[u8]) -> Result<Pdf, Error> {
    Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Error::Locked,
        LoadPdfError::Invalid => Error::Damaged("PDF"),
    })
}

fn paint<'a>(
    page: &Page<'a>,
    layers: &'a XRef,
    pictures: &HashSet<usize>,
    cache: &InterpreterCache<'a>,
    shapes: &mut glyphs::Shapes,
    budget: &Budget,
) -> Scene {
    let (width, height) = page.render_dimensions();
    let paper = Rect::new(0.0, 0.0, width.into(), height.into());
    let transform = page.initial_transform(true).to_kurbo();
    let mut context = Context::new(transform, paper, cache, layers, InterpreterSettings::default());
    let mut recorder = Recorder::new(paper, pictures, shapes, budget);
    interpret_page(page, &mut context, &mut recorder);
    recorder.scene
}

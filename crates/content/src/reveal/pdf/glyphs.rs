//! What each glyph says, and how much room its ink takes, in thousandths of an em.

use std::collections::HashMap;

use hayro_interpret::{
    BlendMode, CacheKey, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint,
    SoftMask,
    font::{Glyph, GlyphRun},
    hayro_cmap::BfString,
    kurbo::{Affine, BezPath, Rect, Shape},
};

#[derive(Clone)]
pub struct Measured {
    pub text: String,
    pub ink: Option<Rect>,
    pub advance: f64,
}

#[derive(Default)]
pub struct Shapes(HashMap<(u128, u32), Measured>);

impl Shapes {
    pub fn measure<'a>(&mut self, glyph: &Glyph<'a>, paint: &Paint<'a>) -> Measured {
        let key = match glyph {
            Glyph::Outline(outline) => outline.identifier().cache_key(),
            Glyph::Type3(drawing) => drawing.cache_key(),
        };
        self.0.entry((key, glyph.char_code())).or_insert_with(|| measure(glyph, paint)).clone()
    }
}

fn measure<'a>(glyph: &Glyph<'a>, paint: &Paint<'a>) -> Measured {
    let mut extent = Extent(None);
    let advance = match glyph {
        Glyph::Outline(outline) => {
            extent.add(outline.outline().bounding_box());
            outline.advance_width()
        }
        Glyph::Type3(drawing) => {
            drawing.interpret(&mut extent, Affine::IDENTITY, Affine::IDENTITY, paint);
            drawing.advance_width()
        }
    };
    // Fonts with no table of their own mostly keep to ASCII.
    let by_code = char::from_u32(glyph.char_code()).filter(|code| matches!(code, ' '..='~'));
    let text = match glyph.as_unicode() {
        Some(BfString::Char(letter @ '\u{fb00}'..='\u{fb04}')) => {
            ["ff", "fi", "fl", "ffi", "ffl"][letter as usize - 0xfb00].to_owned()
        }
        Some(BfString::Char(letter)) => letter.into(),
        Some(BfString::String(text)) => text,
        None if extent.0.is_none() => " ".into(),
        None => by_code.unwrap_or(char::REPLACEMENT_CHARACTER).into(),
    };
    let advance = advance.map(f64::from).or(extent.0.map(|ink| ink.x1)).unwrap_or(500.0);
    Measured { text, ink: extent.0, advance }
}

/// The bounds of a glyph that is a drawing.
struct Extent(Option<Rect>);

impl Extent {
    fn add(&mut self, bounds: Rect) {
        if bounds.width() + bounds.height() > 0.0 {
            self.0 = Some(self.0.map_or(bounds, |so_far| so_far.union(bounds)));
        }
    }
}

impl<'a> Device<'a> for Extent {
    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, _: &DrawMode) {
        self.add(props.transform.transform_rect_bbox(path.bounding_box()));
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        self.add(props.transform.transform_rect_bbox(pixels));
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        for glyph in run.glyphs() {
            let square = Rect::new(0.0, 0.0, 600.0, 700.0);
            self.add((props.transform * glyph.transform()).transform_rect_bbox(square));
        }
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(
        &mut self,
        _: f32,
        _: Option<SoftMask<'a>>,
        _: BlendMode,
        _: bool,
        _: bool,
    ) {
    }
    fn pop_transparency_group(&mut self) {}
}

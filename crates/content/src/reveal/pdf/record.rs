//! Takes the interpreter's drawing calls down as a scene.

use std::collections::HashSet;

use hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, FillRule, Image, ImageDrawProps, Paint,
    SoftMask,
    font::{Glyph, GlyphRun},
    hayro_syntax::object::Dict,
    kurbo::{self, Affine, BezPath, Point, Rect, Shape as _, Vec2},
    pattern::Pattern,
};

use super::{
    glyphs::Shapes,
    notes,
    picture::Picture,
    scene::{Area, Blend, Clip, Fill, Ink, Letter, Scene, Shape},
};
use crate::reveal::{Budget, colour::Colour};

/// A thinner line neither hides a letter nor backs one.
const THINNEST: f64 = 2.5;

pub struct Recorder<'b> {
    pub scene: Scene,
    clip: Option<usize>,
    groups: Vec<Blend>,
    /// Where the last run of letters began, since its outline comes as a second run.
    last_run: usize,
    /// The places in the order of the pictures to decode.
    wanted: &'b HashSet<usize>,
    shapes: &'b mut Shapes,
    budget: &'b Budget,
}

impl<'b> Recorder<'b> {
    pub fn new(
        paper: Rect,
        wanted: &'b HashSet<usize>,
        shapes: &'b mut Shapes,
        budget: &'b Budget,
    ) -> Self {
        Self {
            scene: Scene::new(paper),
            clip: None,
            groups: Vec::new(),
            last_run: 0,
            wanted,
            shapes,
            budget,
        }
    }

    fn blend(&self, mode: BlendMode, masked: bool) -> Blend {
        let plain = Blend { opacity: 1.0, multiplies: false, unknown: false, clip: None };
        let group = self.groups.last().unwrap_or(&plain);
        let multiplies = matches!(mode, BlendMode::Multiply | BlendMode::Darken);
        Blend {
            opacity: group.opacity,
            multiplies: group.multiplies || multiplies,
            unknown: group.unknown || masked || !multiplies && mode != BlendMode::Normal,
            clip: self.clip,
        }
    }

    fn add(&mut self, area: Area, fill: Fill, blend: Blend) {
        let bounds = area.bounds;
        if self.budget.spend(8) && bounds.overlaps(self.scene.paper) && !bounds.is_zero_area() {
            self.scene.add(Shape { area, fill, blend }, self.budget);
        }
    }

    /// Gives an outline to the letters that were just filled, if these are the same ones.
    fn outlines_last_run(&mut self, start: Point, count: usize, outline: Ink) -> bool {
        let last = &mut self.scene.letters[self.last_run..];
        let same = last.len() == count && last.first().is_some_and(|first| first.start == start);
        for letter in last.iter_mut().filter(|_| same) {
            letter.ink = match (letter.ink, outline) {
                (Ink::Colours(fill, _), Ink::Colours(outline, _)) => {
                    Ink::Colours(fill, Some(outline))
                }
                _ => Ink::Pattern,
            };
        }
        same
    }
}

impl<'a> Device<'a> for Recorder<'_> {
    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let area = match mode {
            _ if !self.budget.spend(path.elements().len()) => return,
            DrawMode::Fill(rule) | DrawMode::FillAndStroke(rule, _) => {
                Area::new(&(props.transform * path), *rule)
            }
            DrawMode::Stroke(line) => {
                let width = f64::from(line.line_width) * props.transform.determinant().abs().sqrt();
                let path = props.transform * path;
                if width < THINNEST || !line.dash_array.is_empty() || !path.is_finite() {
                    return;
                }
                let pen = kurbo::Stroke::new(width).with_caps(line.line_cap);
                Area::new(
                    &kurbo::stroke(path, &pen, &kurbo::StrokeOpts::default(), 1.0),
                    FillRule::NonZero,
                )
            }
            DrawMode::Invisible => return,
        };
        let fill = match &props.paint {
            Paint::Color(colour) => Fill::Colour(Colour(colour.to_rgba().components())),
            Paint::Pattern(pattern) if matches!(**pattern, Pattern::Shading(_)) => Fill::Shading,
            Paint::Pattern(_) => Fill::Veil,
        };
        self.add(area, fill, self.blend(props.blend_mode, props.soft_mask.is_some()));
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let outward = props.transform
            * Affine::scale_non_uniform(image.width().into(), image.height().into());
        let area =
            Area::new(&(outward * Rect::new(0.0, 0.0, 1.0, 1.0).to_path(0.1)), FillRule::NonZero);
        let blend = self.blend(props.blend_mode, props.soft_mask.is_some());
        let wanted = self.wanted.contains(&self.scene.shapes.len());
        let picture = wanted.then(|| Picture::decode(&image, outward, self.budget)).flatten();
        self.add(area, Fill::Picture(picture), blend);
    }

    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        let ink = match (mode, &props.paint) {
            (DrawMode::Invisible, _) => Ink::Invisible,
            (_, Paint::Color(colour)) => Ink::Colours(Colour(colour.to_rgba().components()), None),
            (_, Paint::Pattern(_)) => Ink::Pattern,
        };
        let glyphs = run.glyphs();
        let Some(first) = glyphs.first().filter(|_| self.budget.spend(4 * glyphs.len())) else {
            return;
        };
        let start = props.transform * first.transform() * Point::ZERO;
        if matches!(mode, DrawMode::Stroke(_)) && self.outlines_last_run(start, glyphs.len(), ink) {
            return;
        }
        self.last_run = self.scene.letters.len();
        let measured: Vec<_> =
            glyphs.iter().map(|glyph| self.shapes.measure(glyph, &props.paint)).collect();
        // A font of drawings chooses its own units, so only its ink tells its size.
        let room = |one: &super::glyphs::Measured| {
            one.ink.map_or(0.0, |ink| ink.height() * 1.4).max(one.advance * 1.8)
        };
        let em = match **first {
            Glyph::Type3(_) => measured.iter().map(room).fold(f64::EPSILON, f64::max),
            Glyph::Outline(_) => 1000.0,
        };
        for (glyph, measured) in glyphs.iter().zip(measured) {
            let place = props.transform * glyph.transform();
            let [a, b, c, d, ..] = place.as_coeffs();
            let whole = Rect::new(0.0, 0.0, measured.advance, 0.7 * em);
            let drawn = measured.ink.filter(|_| !matches!(ink, Ink::Invisible));
            self.budget.spend(measured.text.len());
            self.scene.letters.push(Letter {
                text: measured.text,
                start: place * Point::ZERO,
                end: place * Point::new(measured.advance, 0.0),
                along: Vec2::new(a, b) * em,
                // Narrow type stays legible far longer than low type.
                size: em
                    * (place.determinant().abs() / a.hypot(b).max(1e-12))
                        .min(c.hypot(d))
                        .min(2.0 * a.hypot(b)),
                bounds: place.transform_rect_bbox(drawn.unwrap_or(whole)),
                blank: measured.ink.is_none(),
                ink,
                blend: self.blend(props.blend_mode, props.soft_mask.is_some()),
                above: self.scene.shapes.len(),
            });
        }
    }

    fn push_clip_path(&mut self, clip: &ClipPath) {
        self.budget.spend(8 + clip.path.elements().len());
        self.scene.clips.push(Clip { area: Area::new(&clip.path, clip.fill), outer: self.clip });
        self.clip = Some(self.scene.clips.len() - 1);
    }

    fn pop_clip(&mut self) {
        self.clip = self.clip.and_then(|at| self.scene.clips[at].outer);
    }

    fn push_transparency_group(
        &mut self,
        opacity: f32,
        mask: Option<SoftMask<'a>>,
        mode: BlendMode,
        _: bool,
        _: bool,
    ) {
        let outer = self.blend(mode, mask.is_some());
        self.groups.push(Blend { opacity: outer.opacity * opacity, ..outer });
    }

    fn pop_transparency_group(&mut self) {
        self.groups.pop();
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        if let Some(properties) =
            properties.filter(|given| self.budget.spend(given.data().len() / 4))
        {
            notes::stand_ins(properties, &mut self.scene.notes);
        }
    }
}

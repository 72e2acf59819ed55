//! A letter is visible if the page would look different without it.

use hayro_interpret::kurbo::{Point, Rect};

use super::scene::{Fill, Ink, Letter, Scene};
use crate::reveal::{
    Budget,
    colour::{CLIPPED, Colour, LIKE_BACKGROUND, SMALLEST_PIXELS, TINY, TRANSPARENT},
};

const INVISIBLE: &str = "invisible render mode";
const COVERED: &str = "covered by something drawn later";
/// Shares of a letter's box. Two of these must show.
const SAMPLES: [(f64, f64); 5] = [(0.5, 0.5), (0.25, 0.2), (0.75, 0.8), (0.25, 0.8), (0.75, 0.2)];

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Visible,
    /// Not drawn, but lying on marks in a scan, as recognised text does.
    Recognised,
    Hidden(&'static str),
}

pub fn judge(scene: &Scene, budget: &Budget) -> Vec<Verdict> {
    let verdict = |letter| hidden(scene, letter, budget).map_or(Verdict::Visible, Verdict::Hidden);
    let mut verdicts: Vec<Verdict> = scene.letters.iter().map(verdict).collect();
    let unseen = |verdict: &Verdict| matches!(verdict, Verdict::Hidden(INVISIBLE | COVERED));
    let count = |wanted: &dyn Fn(&Verdict) -> bool| verdicts.iter().filter(|v| wanted(v)).count();
    // A scan may have a stamp or a page number set in real type, but no more.
    if is_scan(scene) && count(&unseen) > count(&|verdict| *verdict == Verdict::Visible) {
        for (letter, verdict) in scene.letters.iter().zip(&mut verdicts) {
            if unseen(verdict) && letter.size >= smallest(scene) && has_marks(scene, letter, budget)
            {
                *verdict = Verdict::Recognised;
            }
        }
    }
    verdicts
}

/// A huge page is shown shrunk.
fn smallest(scene: &Scene) -> f64 {
    f64::from(SMALLEST_PIXELS) * 0.749 * (scene.paper.size().min_side() / 2400.0).max(1.0)
}

fn hidden(scene: &Scene, letter: &Letter, budget: &Budget) -> Option<&'static str> {
    match letter.ink {
        _ if letter.text.trim().is_empty() => return None,
        Ink::Invisible => return Some(INVISIBLE),
        _ if letter.size < smallest(scene) => return Some(TINY),
        _ if letter.blank && letter.text.contains(char::is_alphanumeric) => {
            return Some("drawn with blank glyphs");
        }
        _ => {}
    }
    let mut reasons =
        SAMPLES.iter().map(|&share| hidden_at(scene, letter, within(letter.bounds, share), budget));
    let mut reason = None;
    let shows =
        reasons.by_ref().inspect(|why| reason = reason.or(*why)).filter(Option::is_none).nth(1);
    reason.filter(|_| shows.is_none())
}

fn within(bounds: Rect, (across, down): (f64, f64)) -> Point {
    Point::new(bounds.x0 + across * bounds.width(), bounds.y0 + down * bounds.height())
}

fn hidden_at(
    scene: &Scene,
    letter: &Letter,
    point: Point,
    budget: &Budget,
) -> Option<&'static str> {
    if !scene.paper.contains(point) {
        return Some("off the page");
    }
    if !scene.lets_through(letter.blend.clip, point, budget) {
        return Some(CLIPPED);
    }
    let mut shapes = scene.shapes_at(point, budget).peekable();
    let mut under = Some(Colour::WHITE);
    while let Some((_, shape)) = shapes.next_if(|(at, _)| *at < letter.above) {
        under = shape.colour_at(point).and_then(|colour| shape.blend.paint(colour, under));
    }
    // The pair is the point with the letter and without it. Where either is not known, the two are
    // taken to be as far apart as can be.
    let mut pair = [Colour::BLACK, Colour::WHITE];
    if let Ink::Colours(fill, outline) = letter.ink {
        let inks = [fill, outline.unwrap_or(fill)];
        if inks.iter().all(|ink| ink.faded(letter.blend.opacity).is_clear()) {
            return Some(TRANSPARENT);
        }
        if let (Some(under), [Some(fill), Some(outline)]) =
            (under, inks.map(|ink| letter.blend.paint(ink, under)))
        {
            let Some(ink) = [fill, outline].into_iter().find(|ink| !ink.looks_like(under)) else {
                return Some(LIKE_BACKGROUND);
            };
            pair = [ink, under];
        }
    }
    for (_, shape) in shapes {
        let cover =
            shape.colour_at(point).or(matches!(shape.fill, Fill::Shading).then_some(Colour::WHITE));
        pair = pair.map(|under| {
            cover.and_then(|cover| shape.blend.paint(cover, Some(under))).unwrap_or(under)
        });
    }
    pair[0].looks_like(pair[1]).then_some(COVERED)
}

fn is_scan(scene: &Scene) -> bool {
    let pictures = scene.shapes.iter().filter(|shape| matches!(shape.fill, Fill::Picture(_)));
    let covered: f64 = pictures.map(|shape| shape.area.bounds.intersect(scene.paper).area()).sum();
    covered > 0.6 * scene.paper.area()
}

/// Recognition places a letter only roughly, so its neighbourhood is searched.
fn has_marks(scene: &Scene, letter: &Letter, budget: &Budget) -> bool {
    let around = letter.bounds.inflate(letter.size * 0.6, 0.0);
    let mut colours = (0..64).filter_map(|step| {
        let point =
            within(around, (f64::from(step) * 0.618 % 1.0, f64::from(step * 29 % 64) / 64.0));
        scene.shapes_at(point, budget).try_fold(Colour::WHITE, |under, (_, shape)| {
            shape.blend.paint(shape.colour_at(point)?, Some(under))
        })
    });
    scene.paper.contains(around.center())
        && colours.next().is_some_and(|first| colours.any(|colour| !colour.looks_like(first)))
}

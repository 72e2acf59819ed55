//! All that a page paints, in order, and the colour that results at a point.

use std::collections::HashSet;

use hayro_interpret::{
    FillRule,
    kurbo::{BezPath, PathEl, Point, Rect, Shape as _, Vec2},
};

use super::picture::Picture;
use crate::reveal::{Budget, colour::Colour};

const CELLS: usize = 32;

pub struct Area {
    pub bounds: Rect,
    /// Nothing if the bounds are all there is to it.
    pub outline: Option<(BezPath, FillRule)>,
}

pub struct Clip {
    pub area: Area,
    pub outer: Option<usize>,
}

pub enum Fill {
    Colour(Colour),
    /// Nothing until it is decoded, or if it cannot be.
    Picture(Option<Box<Picture>>),
    /// A gradient, which covers what is under it.
    Shading,
    /// A pattern or a mask, through which anything may show.
    Veil,
}

/// How paint meets what is already there.
#[derive(Clone, Copy)]
pub struct Blend {
    pub opacity: f32,
    pub multiplies: bool,
    pub unknown: bool,
    pub clip: Option<usize>,
}

pub struct Shape {
    pub area: Area,
    pub fill: Fill,
    pub blend: Blend,
}

#[derive(Clone, Copy)]
pub enum Ink {
    /// The fill, and the outline if there is one.
    Colours(Colour, Option<Colour>),
    Pattern,
    Invisible,
}

pub struct Letter {
    pub text: String,
    pub start: Point,
    pub end: Point,
    /// One em along the line.
    pub along: Vec2,
    /// The narrower side of the em square.
    pub size: f64,
    pub bounds: Rect,
    pub blank: bool,
    pub ink: Ink,
    pub blend: Blend,
    /// How many shapes were painted before it.
    pub above: usize,
}

pub struct Scene {
    pub paper: Rect,
    pub shapes: Vec<Shape>,
    pub clips: Vec<Clip>,
    pub letters: Vec<Letter>,
    pub notes: Vec<(String, &'static str)>,
    /// The shapes that touch each cell of a grid.
    grid: Vec<Vec<usize>>,
}

impl Area {
    pub fn new(path: &BezPath, rule: FillRule) -> Self {
        let path = closed(path);
        let bounds = path.bounding_box();
        let is_box = path.elements().len() <= 8 && (path.area().abs() - bounds.area()).abs() < 1e-3;
        Self { bounds, outline: (!is_box).then_some((path, rule)) }
    }

    fn holds(&self, point: Point, budget: &Budget) -> bool {
        self.bounds.contains(point)
            && self.outline.as_ref().is_none_or(|(path, rule)| {
                budget.spend(path.elements().len())
                    && match rule {
                        FillRule::NonZero => path.winding(point) != 0,
                        FillRule::EvenOdd => path.winding(point) % 2 != 0,
                    }
            })
    }
}

/// Filling closes what was left open.
fn closed(path: &BezPath) -> BezPath {
    let mut elements = Vec::new();
    for part in path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))) {
        elements.extend(part.iter().chain([&PathEl::ClosePath]));
    }
    BezPath::from_vec(elements)
}

impl Blend {
    /// Nothing stands for a colour that is not known.
    pub fn paint(self, colour: Colour, under: Option<Colour>) -> Option<Colour> {
        let mut colour = colour.faded(self.opacity);
        if self.unknown {
            return None;
        }
        if self.multiplies {
            let under = under?;
            (0..3).for_each(|at| colour.0[at] *= under.0[at]);
        }
        Some(colour.over(under.or((colour.alpha() > 0.95).then_some(colour))?))
    }
}

impl Scene {
    pub fn new(paper: Rect) -> Self {
        let (shapes, clips, letters, notes, grid) = Default::default();
        Self { paper, shapes, clips, letters, notes, grid }
    }

    pub fn add(&mut self, shape: Shape, budget: &Budget) {
        self.grid.resize(CELLS * CELLS, Vec::new());
        let bounds = shape.area.bounds;
        let (left, top) = self.cell(Point::new(bounds.x0, bounds.y0));
        let (right, bottom) = self.cell(Point::new(bounds.x1, bounds.y1));
        for row in (top..=bottom).take_while(|_| budget.spend(CELLS / 4)) {
            (left..=right)
                .for_each(|column| self.grid[row * CELLS + column].push(self.shapes.len()));
        }
        self.shapes.push(shape);
    }

    fn cell(&self, point: Point) -> (usize, usize) {
        let index = |at: f64, whole: f64| ((at / whole * CELLS as f64) as usize).min(CELLS - 1);
        (index(point.x, self.paper.width()), index(point.y, self.paper.height()))
    }

    /// The pictures that some letter lies on or under. No other needs decoding.
    pub fn pictures_near_letters(&self, budget: &Budget) -> HashSet<usize> {
        let is_picture = |shape: &Shape| matches!(shape.fill, Fill::Picture(_));
        if !self.shapes.iter().any(is_picture) {
            return HashSet::new();
        }
        let met =
            self.letters.iter().flat_map(|letter| self.shapes_at(letter.bounds.center(), budget));
        met.filter(|(_, shape)| is_picture(shape)).map(|(at, _)| at).collect()
    }

    pub fn lets_through(&self, clip: Option<usize>, point: Point, budget: &Budget) -> bool {
        std::iter::successors(clip, |&at| self.clips[at].outer)
            .all(|at| budget.spend(1) && self.clips[at].area.holds(point, budget))
    }

    /// The shapes at a point, from the bottom up, each with its place in the order.
    pub fn shapes_at(
        &self,
        point: Point,
        budget: &Budget,
    ) -> impl Iterator<Item = (usize, &Shape)> {
        let (column, row) = self.cell(point);
        let near = self.grid.get(row * CELLS + column).map_or(&[][..], Vec::as_slice);
        let near = if budget.spend(near.len() / 4) { near } else { &[] };
        near.iter().map(|&at| (at, &self.shapes[at])).filter(move |(_, shape)| {
            shape.area.holds(point, budget) && self.lets_through(shape.blend.clip, point, budget)
        })
    }
}

impl Shape {
    /// Its own colour at a point, if that is known.
    pub fn colour_at(&self, point: Point) -> Option<Colour> {
        match &self.fill {
            Fill::Colour(colour) => Some(*colour),
            Fill::Picture(picture) => picture.as_ref()?.colour_at(point),
            Fill::Shading | Fill::Veil => None,
        }
    }
}

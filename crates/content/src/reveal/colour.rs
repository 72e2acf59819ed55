//! When a person can tell text from what is behind it.

/// Text smaller than this, in CSS pixels, is a smudge. It is three points.
pub const SMALLEST_PIXELS: f32 = 4.0;

pub const LIKE_BACKGROUND: &str = "coloured like its background";
pub const TINY: &str = "tiny";
pub const TRANSPARENT: &str = "transparent";
pub const CLIPPED: &str = "clipped";

/// Red, green, blue and alpha, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colour(pub [f32; 4]);

impl Colour {
    pub const WHITE: Self = Self([1.0; 4]);
    pub const BLACK: Self = Self([0.0, 0.0, 0.0, 1.0]);

    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(csscolorparser::parse(text).ok()?.clamp().to_array()))
    }

    pub fn alpha(self) -> f32 {
        self.0[3]
    }

    pub fn faded(self, opacity: f32) -> Self {
        let [red, green, blue, alpha] = self.0;
        Self([red, green, blue, alpha * opacity])
    }

    /// The result of painting this on an opaque colour.
    pub fn over(self, under: Self) -> Self {
        let mix = |at: usize| under.0[at] + (self.0[at] - under.0[at]) * self.alpha();
        Self([mix(0), mix(1), mix(2), 1.0])
    }

    /// The eye reads by brightness, so hues must differ far more than greys to be told apart.
    pub fn looks_like(self, other: Self) -> bool {
        let [red, green, blue] = [0, 1, 2].map(|at| self.0[at] - other.0[at]);
        (0.3 * red + 0.59 * green + 0.11 * blue).abs() < 0.1
            && red.abs().max(green.abs()).max(blue.abs()) < 0.28
    }

    /// Too faint to read on any background.
    pub fn is_clear(self) -> bool {
        self.alpha() < 0.1
    }
}

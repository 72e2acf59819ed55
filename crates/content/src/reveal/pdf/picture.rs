//! The pixels of an image.

use hayro_interpret::{
    Image, ImageData, LumaData, Paint,
    kurbo::{Affine, Point},
};

use crate::reveal::{Budget, colour::Colour};

const ENOUGH: Option<(u32, u32)> = Some((1200, 1200));

pub struct Picture {
    /// From the page to the image's unit square.
    inward: Affine,
    pixels: Pixels,
}

enum Pixels {
    Raster(ImageData, Option<LumaData>),
    Stencil(Colour, LumaData),
}

impl Picture {
    pub fn decode(image: &Image, outward: Affine, budget: &Budget) -> Option<Box<Self>> {
        let mut pixels = None;
        match image {
            _ if !budget.spend(image.width() as usize * image.height() as usize / 64) => {}
            Image::Raster(raster) => {
                raster.with_rgba(|image, mask| pixels = Some(Pixels::Raster(image, mask)), ENOUGH)
            }
            Image::Stencil(stencil) => stencil.with_stencil(
                |mask, paint| {
                    if let Paint::Color(colour) = paint {
                        pixels = Some(Pixels::Stencil(Colour(colour.to_rgba().components()), mask));
                    }
                },
                ENOUGH,
            ),
        }
        Some(Box::new(Self { inward: outward.inverse(), pixels: pixels? }))
    }

    pub fn colour_at(&self, point: Point) -> Option<Colour> {
        let at = self.inward * point;
        let index = |width: u32, height: u32| {
            let step = |share: f64, whole: u32| {
                ((share * f64::from(whole)) as usize).min(whole.max(1) as usize - 1)
            };
            step(at.y, height) * width as usize + step(at.x, width)
        };
        let share = |byte: &u8| f32::from(*byte) / 255.0;
        let grey = |plane: &LumaData| plane.data.get(index(plane.width, plane.height)).map(share);
        match &self.pixels {
            Pixels::Stencil(colour, mask) => Some(colour.faded(grey(mask)?)),
            Pixels::Raster(image, mask) => {
                let [red, green, blue] = match image {
                    ImageData::Luma(plane) => [grey(plane)?; 3],
                    ImageData::Rgb(rgb) => {
                        let pixel = rgb.data.get(3 * index(rgb.width, rgb.height)..)?;
                        pixel.first_chunk::<3>()?.each_ref().map(share)
                    }
                };
                Some(Colour([red, green, blue, mask.as_ref().map_or(Some(1.0), grey)?]))
            }
        }
    }
}

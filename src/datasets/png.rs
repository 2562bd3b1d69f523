//! PNG files as the RGB pixels that `cv2.imread` gives: alpha is dropped, not blended.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use png::{ColorType, Decoder, DecodingError, Transformations};

use crate::error::{Error, reserve};
use crate::frame::MAX_SIDE;

/// The most that the deflate format can expand.
const MAX_EXPANSION: u64 = 1032;

/// Height and width.
pub type Size = (usize, usize);

#[derive(Debug)]
pub enum PngError {
    Io(io::Error),
    /// The file is no sound PNG of the right size. The text completes "The file ...".
    Invalid(String),
    Memory(Error),
}

impl From<DecodingError> for PngError {
    fn from(error: DecodingError) -> Self {
        match error {
            DecodingError::IoError(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                Self::Io(error)
            }
            other => Self::Invalid(format!("is a corrupt PNG: {other}")),
        }
    }
}

/// The size that a file's header claims, if it is within the limits and the file could hold it.
pub fn size(path: &Path) -> Result<Size, PngError> {
    let (mut decoder, (height, width)) = open(path)?;
    let bits = (height * width) as u64 * decoder.read_header_info()?.bits_per_pixel() as u64;
    let length = path.metadata().map_err(PngError::Io)?.len();
    if bits / 8 > length.saturating_mul(MAX_EXPANSION) {
        return Err(PngError::Invalid(format!(
            "is a corrupt PNG: {length} bytes cannot hold {height}x{width} pixels"
        )));
    }
    Ok((height, width))
}

/// Decodes a file of this size into the first three quarters of `buffer`, which is worth reusing.
pub fn read_rgb(path: &Path, size: Size, buffer: &mut Vec<u8>) -> Result<(), PngError> {
    let (decoder, found) = open(path)?;
    if found != size {
        return Err(PngError::Invalid(format!(
            "is {}x{} pixels, but the first screen is {}x{}",
            found.0, found.1, size.0, size.1
        )));
    }
    let mut reader = decoder.read_info()?;
    // The decoder would panic on it.
    let palette =
        reader.info().palette.as_ref().filter(|_| reader.info().color_type == ColorType::Indexed);
    if palette.is_some_and(|palette| palette.len() % 3 != 0) {
        return Err(PngError::Invalid("is a corrupt PNG: its palette ends within a colour".into()));
    }
    let pixels = size.0 * size.1;
    let missing = (pixels * 4).saturating_sub(buffer.len());
    reserve(buffer, missing, "its pixels").map_err(PngError::Memory)?;
    buffer.resize(pixels * 4, 0);
    let frame = reader.next_frame(buffer)?;
    if (frame.height as usize, frame.width as usize) != size {
        return Err(PngError::Invalid("is an animation, not one screen".into()));
    }
    match frame.color_type {
        ColorType::Rgb => {}
        ColorType::Rgba => drop_alpha(buffer),
        gray => spread_gray(buffer, pixels, gray.samples()),
    }
    Ok(())
}

fn open(path: &Path) -> Result<(Decoder<BufReader<File>>, Size), PngError> {
    let mut decoder = Decoder::new(BufReader::new(File::open(path).map_err(PngError::Io)?));
    // Palettes become RGB, and every depth becomes 8 bits.
    decoder.set_transformations(Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info()?;
    let (height, width) = (header.height as usize, header.width as usize);
    if height.max(width) > MAX_SIDE {
        return Err(PngError::Invalid(format!(
            "claims {height}x{width} pixels, past the limit of {MAX_SIDE} a side"
        )));
    }
    Ok((decoder, (height, width)))
}

/// Packs RGBA into RGB in place.
fn drop_alpha(buffer: &mut [u8]) {
    // Four pixels a turn, moved as words: each one's alpha is overwritten by the next one's red.
    let (groups, pixels) = (buffer.len() / 16, buffer.len() / 4);
    for group in 0..groups {
        let mut rgba = [0; 16];
        rgba.copy_from_slice(&buffer[group * 16..][..16]);
        let rgb = &mut buffer[group * 12..][..13];
        for (pixel, word) in rgba.chunks_exact(4).enumerate() {
            rgb[pixel * 3..][..4].copy_from_slice(word);
        }
    }
    for pixel in groups * 4..pixels {
        buffer.copy_within(pixel * 4..pixel * 4 + 3, pixel * 3);
    }
}

/// Spreads gray, with or without alpha, into RGB in place.
fn spread_gray(buffer: &mut [u8], pixels: usize, samples: usize) {
    for pixel in (0..pixels).rev() {
        let gray = buffer[pixel * samples];
        buffer[pixel * 3..][..3].fill(gray);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alpha_is_dropped_at_every_length() {
        for pixels in 1..20 {
            let mut buffer: Vec<u8> = (0..pixels * 4).collect();
            let rgb: Vec<u8> = buffer.iter().copied().filter(|at| at % 4 != 3).collect();
            drop_alpha(&mut buffer);
            assert_eq!(buffer[..rgb.len()], rgb);
        }
    }

    #[test]
    fn gray_with_alpha_becomes_rgb() {
        let mut buffer = [7, 255, 9, 0, 0, 0, 0, 0];
        spread_gray(&mut buffer, 2, 2);
        assert_eq!(buffer[..6], [7, 7, 7, 9, 9, 9]);
    }
}

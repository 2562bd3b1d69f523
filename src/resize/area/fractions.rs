//! Choosing how to vectorise an area resize by fractional factors.
//!
//! In exact arithmetic a mean is an integer over a fixed divisor. OpenCV's float32 mean differs
//! from it by a tiny share, so both round alike unless the true mean is that close to a half.
//! The fast paths sum integers, and leave those few bytes to [`super::rounding_ties`].

use super::sum_down::MAX_ROW_WEIGHT;
use super::sums_u16::{self, Quotient};
use super::{float, sums_u32};
use crate::resize::Resampler;
use crate::resize::taps::{Grid, Taps};
use crate::simd::Simd;

/// `denominators` are those of [`crate::resize::taps::Scale::denominator`], down and across.
pub fn plan<S: Simd>(simd: S, grid: Grid<f32>, denominators: [usize; 2]) -> Box<dyn Resampler> {
    let Some(whole) = whole_weights(&grid, denominators) else {
        return float::plan(simd, grid);
    };
    let divisor = denominators[0] * denominators[1];
    if divisor.is_power_of_two() && divisor <= 1 << 16 && has_exact_weights(&grid, denominators) {
        // No product or sum of OpenCV's needs more than 24 bits, so its mean is the true one.
        return sums_u32::with_factor(simd, whole, 1.0 / divisor as f32);
    }
    // No term is negative, so the sum is off by no greater a share than its worst term. A term
    // carries two weights (an epsilon each, as checked), and half an epsilon per tap on each axis.
    let error =
        (3 + (grid.rows.longest() + grid.columns.longest()).div_ceil(2)) as f32 * f32::EPSILON;
    match Quotient::new(divisor, error).filter(|_| sums_u16::suits(&whole)) {
        // A whole number over an odd divisor is never a half.
        Some(quotient) => {
            sums_u16::plan(simd, whole, quotient, divisor.is_multiple_of(2).then_some(grid))
        }
        None => sums_u32::with_bounds(simd, whole, divisor, error, grid),
    }
}

fn whole_weights(grid: &Grid<f32>, [down, across]: [usize; 2]) -> Option<Grid<u16>> {
    if down > MAX_ROW_WEIGHT {
        return None;
    }
    let Grid { channels, source_bytes, output_bytes, .. } = *grid;
    let (rows, columns) = (numerators(&grid.rows, down)?, numerators(&grid.columns, across)?);
    Some(Grid { rows, columns, channels, source_bytes, output_bytes })
}

/// The weights as whole numbers over `denominator`; `None` if a dropped sliver spoils that.
fn numerators(taps: &Taps<f32>, denominator: usize) -> Option<Taps<u16>> {
    let whole = taps.reweighed(|weight| {
        let scaled = f64::from(weight) * denominator as f64;
        let numerator = (scaled + 0.5) as u16;
        let close = (scaled - f64::from(numerator)).abs() <= scaled * f64::from(f32::EPSILON);
        close.then_some(numerator)
    })?;
    let complete = whole
        .iter()
        .all(|taps| taps.iter().map(|tap| usize::from(tap.weight)).sum::<usize>() == denominator);
    complete.then_some(whole)
}

fn has_exact_weights(grid: &Grid<f32>, denominators: [usize; 2]) -> bool {
    [&grid.rows, &grid.columns].into_iter().zip(denominators).all(|(taps, denominator)| {
        taps.iter().flatten().all(|tap| (tap.weight * denominator as f32).fract() == 0.0)
    })
}

//! Pillow's filters, and the whole-number weights that it makes of them.
//!
//! Every expression here rounds where Pillow's does. Rearranging one changes pixels.

use std::f64::consts::PI;

use crate::resize::taps::Tap;

/// The bits of fraction in a weight.
pub const BITS: i32 = 22;
/// What a sum starts from, so that dropping its fraction rounds it.
pub const HALF: i32 = 1 << (BITS - 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    Bilinear,
    Bicubic,
    Lanczos,
}

impl Filter {
    /// The distance from which the filter is zero.
    fn radius(self) -> f64 {
        match self {
            Self::Bilinear => 1.0,
            Self::Bicubic => 2.0,
            Self::Lanczos => 3.0,
        }
    }

    fn height(self, offset: f64) -> f64 {
        // The platform's own sine differs from one system to the next in its last bit.
        let sinc = |x: f64| if x == 0.0 { 1.0 } else { libm::sin(x * PI) / (x * PI) };
        let x = offset.abs();
        match self {
            Self::Bilinear if x < 1.0 => 1.0 - x,
            Self::Bicubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Self::Bicubic if x < 2.0 => (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5,
            Self::Lanczos if (-3.0..3.0).contains(&offset) => sinc(x) * sinc(x / 3.0),
            _ => 0.0,
        }
    }

    /// The consecutive pixels that make one output of an axis going `from` one length `to` another.
    pub fn taps(self, from: usize, to: usize, output: usize) -> Vec<Tap<i32>> {
        if from == to {
            return vec![Tap { index: output, weight: 1 << BITS }];
        }
        let step = from as f64 / to as f64;
        let (centre, stretch) = ((output as f64 + 0.5) * step, step.max(1.0));
        let reach = self.radius() * stretch;
        let [first, end] = [centre - reach, centre + reach].map(|edge| (edge + 0.5) as usize);
        let height = |index| self.height((index as f64 - centre + 0.5) * (1.0 / stretch));
        let heights: Vec<f64> = (first..end.min(from)).map(height).collect();
        let total: f64 = heights.iter().sum();
        let tap = |(index, height): (usize, f64)| {
            let share = height / total * f64::from(1 << BITS);
            Tap { index, weight: (share + 0.5f64.copysign(share)) as i32 }
        };
        (first..).zip(heights).map(tap).collect()
    }
}

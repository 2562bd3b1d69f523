//! What an array's trailing axes are.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Hw,
    Hwc,
    Chw,
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hw => "HW",
            Self::Hwc => "HWC",
            Self::Chw => "CHW",
        }
    }

    /// Splits off the leading items from those for rows, columns and (if any) channels.
    #[inline]
    pub(crate) fn split<T: Copy>(self, items: &[T]) -> Option<(&[T], T, T, Option<T>)> {
        match (self, items) {
            (Self::Hw, [batch @ .., h, w]) => Some((batch, *h, *w, None)),
            (Self::Hwc, [batch @ .., h, w, c]) | (Self::Chw, [batch @ .., c, h, w]) => {
                Some((batch, *h, *w, Some(*c)))
            }
            _ => None,
        }
    }
}

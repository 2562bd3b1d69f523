//! Copying rows so short that a call to `memcpy` would cost more than the bytes.

/// The longest that [`with_row_copier`] copies without `memcpy`.
pub(super) const LONGEST_SHORT_ROW: usize = 63;

/// Evaluates `work` with `copy`, the quickest function that copies a row of `len` bytes to another.
macro_rules! with_row_copier {
    ($len:expr, $copy:ident => $work:expr) => {
        with_row_copier!($len, $copy => $work, 1 2 4 8 16 32)
    };
    ($len:expr, $copy:ident => $work:expr, $($piece:literal)*) => {
        $(if ($piece..2 * $piece).contains(&$len) {
            let $copy = $crate::frame::copy::both_ends::<$piece>;
            $work
        } else)* {
            let $copy = |row: &[u8], out: &mut [u8]| out.copy_from_slice(row);
            $work
        }
    };
}
pub(super) use with_row_copier;

/// Copies from `N` to `2 * N` bytes, in two moves that may overlap.
#[inline(always)]
pub(super) fn both_ends<const N: usize>(row: &[u8], out: &mut [u8]) {
    for start in [0, row.len() - N] {
        out[start..][..N].copy_from_slice(&row[start..][..N]);
    }
}

//! Pixels of a few bytes to a plane for each, in one pass over the source.

use crate::frame::{Rows, RowsMut};
use crate::simd::Backend;

pub fn split<const C: usize>(backend: Backend, rows: Rows, mut planes: [RowsMut; C]) {
    backend.run(
        #[inline(always)]
        || {
            if let Some(bytes) = rows.joined()
                && planes.iter_mut().all(|plane| plane.joined().is_some())
            {
                return split_row(
                    bytes,
                    planes.each_mut().map(|plane| plane.joined().expect("just checked")),
                );
            }
            for y in 0..rows.count() {
                split_row(rows.row(y), planes.each_mut().map(|plane| plane.row(y)));
            }
        },
    );
}

#[inline(always)]
fn split_row<const C: usize>(row: &[u8], outs: [&mut [u8]; C]) {
    let pixels = row.as_chunks::<C>().0;
    let mut outs = outs.map(|out| &mut out[..pixels.len()]);
    for (x, pixel) in pixels.iter().enumerate() {
        for (out, &value) in outs.iter_mut().zip(pixel) {
            out[x] = value;
        }
    }
}

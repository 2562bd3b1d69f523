//! The end of a plan: putting packed rows into the output's dtype and layout.

use super::plan_key::PlanKey;
use super::stage::{Context, Source, Stage, strip_rows};
use crate::frame::{Dtype, FrameMut, Geometry, Rows, RowsMut, Scratch, strips};
use crate::kernel::{self, Floats, RowKernel};
use crate::simd::Backend;

/// Shorter rows are first packed into one, or `kernel::split` would spend its time on their ends.
const MIN_SPLIT_WIDTH: usize = 256;

pub enum Sink {
    /// The last stage writes straight into the output.
    Direct(Box<dyn Stage>),
    Converting(Box<Converter>),
}

pub struct Converter {
    backend: Backend,
    source: Source,
    placement: Placement,
    floats: Option<Floats>,
    /// The bytes of one value in the source's rows.
    sample_bytes: usize,
    out: Geometry,
    scratch: Scratch,
}

enum Placement {
    Packed,
    /// The kernel picks the first channel out of a row.
    Planes(RowKernel),
    /// Planes of bytes, all made in one pass.
    Split,
    Scattered,
}

impl Sink {
    pub fn new(stage: Box<dyn Stage>, key: &PlanKey, floats: Option<Floats>) -> Self {
        let PlanKey { backend, geometries: [.., out], in_place, .. } = *key;
        if out.has_packed_rows() && floats.is_none() && !in_place {
            return Self::Direct(stage);
        }
        let sample_bytes = if floats.is_some() { 1 } else { out.dtype.bytes() };
        let pixel_bytes = out.channels.len * sample_bytes;
        let row_bytes = out.columns.len * pixel_bytes;
        let placement = if out.has_packed_rows() {
            Placement::Packed
        } else if out.has_planes() && out.dtype == Dtype::U8 && (2..=4).contains(&out.channels.len)
        {
            Placement::Split
        } else if out.has_planes() {
            let offsets = (0..row_bytes).step_by(pixel_bytes).collect();
            Placement::Planes(kernel::gather(
                backend,
                offsets,
                sample_bytes,
                row_bytes - pixel_bytes + sample_bytes,
            ))
        } else {
            Placement::Scattered
        };
        let is_short = matches!(placement, Placement::Split) && out.columns.len < MIN_SPLIT_WIDTH;
        let source = if in_place || is_short {
            Source::buffered(stage, row_bytes, 0)
        } else {
            Source::new(stage, row_bytes, 0)
        };
        let scratch = Scratch::default();
        Self::Converting(Box::new(Converter {
            backend,
            source,
            placement,
            floats,
            sample_bytes,
            out,
            scratch,
        }))
    }

    #[inline]
    pub fn fill(&mut self, context: &Context, mut out: FrameMut) {
        match self {
            Self::Direct(stage) => {
                let rows = out.packed_rows();
                stage.write(context, 0..rows.count(), rows);
            }
            Self::Converting(converter) => converter.fill(context, out),
        }
    }
}

impl Converter {
    fn fill(&mut self, context: &Context, mut out: FrameMut) {
        let (backend, width, channels) =
            (self.backend, self.out.columns.len, self.out.channels.len);
        let row_bytes = width * channels * self.sample_bytes;
        for (strip, _) in strips(0..self.out.rows.len, strip_rows(row_bytes)) {
            let rows = self.source.rows(context, strip.clone());
            match &self.placement {
                Placement::Packed => match &self.floats {
                    Some(floats) => {
                        floats.convert(context.plane, rows, out.packed_rows().strip(strip))
                    }
                    None => rows.copy_into(out.packed_rows().strip(strip)),
                },
                Placement::Split => match channels {
                    2 => kernel::split::<2>(backend, rows, out.planes(strip)),
                    3 => kernel::split::<3>(backend, rows, out.planes(strip)),
                    _ => kernel::split::<4>(backend, rows, out.planes(strip)),
                },
                Placement::Planes(pick) => {
                    for channel in 0..channels {
                        let span = row_bytes - (channels - 1) * self.sample_bytes;
                        let (rows, mut plane) =
                            (rows.columns(channel * self.sample_bytes, span), out.plane(channel));
                        if let Some(floats) = &self.floats {
                            let picked = self.scratch.bytes(strip.len() * width);
                            pick([rows], RowsMut::packed(picked, width));
                            floats.convert(
                                Some(channel),
                                Rows::packed(picked, width),
                                plane.strip(strip.clone()),
                            );
                        } else {
                            pick([rows], plane.strip(strip.clone()));
                        }
                    }
                }
                Placement::Scattered => {
                    for (i, y) in strip.enumerate() {
                        if let Some(floats) = &self.floats {
                            let row = self.scratch.bytes(4 * row_bytes);
                            let converted = RowsMut::packed(row, 4 * row_bytes);
                            floats.convert(context.plane, rows.strip(i..i + 1), converted);
                            out.scatter(y, row);
                        } else {
                            out.scatter(y, rows.row(i));
                        }
                    }
                }
            }
        }
    }
}

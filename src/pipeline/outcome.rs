//! What some steps make of an array, known from its shape alone.

use super::shape::{FrameShape, check_dtype};
use super::step::Step;
use crate::error::{Result, refuse};
use crate::frame::{Dtype, Layout, Shape};

/// The most values in one row, added up over the input and every step's result. A plan's tables
/// take some 30 bytes for each.
const MAX_ROW_VALUES: usize = 16 << 20;

pub struct Outcome {
    /// A frame before and after the steps; `None` if the array is not seen as frames.
    pub frames: Option<[FrameShape; 2]>,
    pub shape: Shape,
    pub dtype: Dtype,
    /// The bytes of a frame between two steps, added up.
    pub bytes_between: usize,
}

impl Outcome {
    #[inline(always)]
    pub fn of(
        steps: &[Step],
        shape: &[usize],
        layout: Option<Layout>,
        dtype: Dtype,
    ) -> Result<Self> {
        let (batch, input) = match FrameShape::of(shape, layout, dtype) {
            Ok(found) => found,
            // Steps that work on each element alone take what their functions take. Frames of
            // some kind are preferred, because threads share out frames.
            Err(_)
                if layout.is_none()
                    && !steps.is_empty()
                    && steps.iter().all(Step::is_elementwise) =>
            {
                match FrameShape::of(shape, Some(Layout::Hw), dtype) {
                    Ok(found) => found,
                    Err(_) => return Self::of_elements(steps, shape, dtype),
                }
            }
            Err(error) => return Err(error),
        };
        let (mut output, mut row_values) = (input, input.width * input.channels);
        let mut bytes_between = 0;
        for (done, step) in steps.iter().enumerate() {
            bytes_between += if done == 0 { 0 } else { output.bytes() };
            output = output.after(step)?;
            row_values += output.width * output.channels;
        }
        if row_values > MAX_ROW_VALUES {
            refuse!(
                Value,
                "frames this wide need a shorter pipeline: width times channels, added up over the steps, is {row_values}, and must be at most {MAX_ROW_VALUES}"
            );
        }
        Ok(Self {
            frames: Some([input, output]),
            shape: output.with_batch(batch),
            dtype: output.dtype,
            bytes_between,
        })
    }

    /// For steps that all work on each element alone.
    #[inline(always)]
    pub fn of_elements(steps: &[Step], shape: &[usize], dtype: Dtype) -> Result<Self> {
        let mut result = Self { frames: None, shape: shape.into(), dtype, bytes_between: 0 };
        for step in steps {
            assert!(step.is_elementwise());
            check_dtype(step, result.dtype)?;
            match step {
                Step::Lookup(table) => result.shape.extend(table.channels()),
                Step::ToFloat(_) => result.dtype = Dtype::F32,
                _ => {}
            }
        }
        if result.shape.len() > shape.len() + 1 {
            refuse!(
                Value,
                "lookup with a table of two axes needs frames of 1 channel; an earlier one added more"
            );
        }
        Ok(result)
    }
}

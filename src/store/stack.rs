//! One step of frame stacks, along any axis.

/// Drops the oldest frame of each stack, and appends one of `frames`.
///
/// The stacks are `[n, size, run]` bytes and the frames `[n, run]`. A run is a whole frame where
/// the stack is along the first axis, and one pixel where it is along the last.
pub fn push(stacks: &mut [u8], frames: &[u8], run: usize) {
    if frames.is_empty() {
        return;
    }
    let size = stacks.len() / frames.len();
    assert!(size > 0 && stacks.len() == size * frames.len() && frames.len().is_multiple_of(run));
    match (size, run) {
        // The usual gray stack with channels last: a shift of each word, which vectorises.
        (4, 1) => {
            for (word, &pixel) in stacks.as_chunks_mut().0.iter_mut().zip(frames) {
                *word = (u32::from_le_bytes(*word) >> 8 | u32::from(pixel) << 24).to_le_bytes();
            }
        }
        (_, 1) => shift::<1>(stacks, frames, size),
        (_, 3) => shift::<3>(stacks, frames, size),
        (_, 4) => shift::<4>(stacks, frames, size),
        _ => {
            for (stack, frame) in stacks.chunks_exact_mut(size * run).zip(frames.chunks_exact(run))
            {
                stack.copy_within(run.., 0);
                stack[(size - 1) * run..].copy_from_slice(frame);
            }
        }
    }
}

/// For runs of one pixel, which a call to copy each would make ten times as slow.
fn shift<const RUN: usize>(stacks: &mut [u8], frames: &[u8], size: usize) {
    // Each stack's oldest run lands on the previous stack's newest, which is written next.
    stacks.copy_within(RUN.., 0);
    let stacks = stacks.as_chunks_mut::<RUN>().0.chunks_exact_mut(size);
    stacks.zip(frames.as_chunks().0).for_each(|(stack, frame)| stack[size - 1] = *frame);
}

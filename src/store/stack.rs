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
        // With a constant length, a pixel is copied without a call.
        (_, 1) => shift(stacks, frames, size, 1),
        (_, 3) => shift(stacks, frames, size, 3),
        (_, 4) => shift(stacks, frames, size, 4),
        _ => shift(stacks, frames, size, run),
    }
}

#[inline(always)]
fn shift(stacks: &mut [u8], frames: &[u8], size: usize, run: usize) {
    // Each stack's oldest run lands on the previous stack's newest, which is written next.
    stacks.copy_within(run.., 0);
    for (stack, frame) in stacks.chunks_exact_mut(size * run).zip(frames.chunks_exact(run)) {
        stack[(size - 1) * run..].copy_from_slice(frame);
    }
}

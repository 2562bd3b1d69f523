//! The random numbers that steps need for each frame. The caller draws them.

use super::shape::FrameShape;
use super::step::Step;

/// One number that a pipeline needs for each frame.
pub struct Draw {
    pub step: usize,
    /// Which frame it is for, if its step comes before `max_pool`; else 0.
    pub input: usize,
    /// It picks a row (0) or a column (1).
    pub axis: usize,
}

/// Every draw, in the order in which calling the functions one by one would make them.
pub fn draws_of(steps: &[Step]) -> impl Iterator<Item = Draw> {
    (0..steps.len()).flat_map(move |step| {
        let inputs = 1 + usize::from(steps[step..].contains(&Step::MaxPool));
        let axes = steps[step].drawn_axes();
        (0..inputs).flat_map(move |input| axes.iter().map(move |&axis| Draw { step, input, axis }))
    })
}

/// For each draw, how many numbers it can give. Those that are made together, frame by frame,
/// share a group.
pub fn grouped_choices(steps: &[Step], input: FrameShape) -> Vec<Vec<usize>> {
    let (mut groups, mut previous) = (Vec::<Vec<usize>>::new(), None);
    for Draw { step, input: which, axis } in draws_of(steps) {
        if previous.replace((step, which)) != Some((step, which)) {
            groups.push(Vec::new());
        }
        let frame = input.through(steps).nth(step).expect("one for each step");
        groups.last_mut().expect("pushed above").push(choices(&steps[step], &frame)[axis]);
    }
    groups
}

/// How many rows, and how many columns, `step` picks from in `frame`.
pub fn choices(step: &Step, frame: &FrameShape) -> [usize; 2] {
    match *step {
        // The last column or row is never covered, unless the line is as wide as the frame.
        Step::NoiseLines { width, .. } => {
            frame.size().map(|side| side.saturating_sub(width).max(1))
        }
        Step::RandomCrop { height, width } => [frame.height - height + 1, frame.width - width + 1],
        Step::RandomShift { pad } => [2 * pad + 1; 2],
        _ => [1, 1],
    }
}

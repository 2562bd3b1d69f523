use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Screens;
use crate::frame::{Array, ArrayMut, Dtype, Layout};
use crate::kernel::Formula;
use crate::pipeline::{Call, Plans, Settings, Step};
use crate::resize::Method;
use crate::simd::Backend;

fn colours(screen: &[u8], channels: usize) -> Vec<u8> {
    let colour = |index: u8| [37u8, 101, 211].map(|factor| index.wrapping_mul(factor) ^ 5);
    screen.iter().flat_map(|&index| colour(index).into_iter().take(channels)).collect()
}

fn resized(image: &[u8], from: [usize; 2], to: [usize; 2], channels: usize) -> Vec<u8> {
    let inputs = [Array::packed(image, &[from[0], from[1], channels], Dtype::U8)];
    let steps = [Step::Resize { height: to[0], width: to[1], method: Method::Area }];
    let mut out = vec![0; to[0] * to[1] * channels];
    let plans = &Plans::new();
    let settings = Settings { backend: Backend::Portable, plans, threads: 1, draws: &[] };
    let target = ArrayMut::packed(&mut out, &[to[0], to[1], channels], Dtype::U8);
    Call::new(&steps, &inputs, Some(Layout::Hwc)).unwrap().run(target, settings).unwrap();
    out
}

fn show(screens: &mut Screens, slot: usize, indices: &[u8], colours: &[u8]) {
    if !screens.paint(slot, indices) {
        screens.learn(slot, indices, colours);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each turn draws a streak on the game's screen, stores it in a slot, and may then observe.
    #[test]
    fn any_order_of_calls_gives_what_two_plain_arrays_give(
        (from, to) in prop_oneof![
            ([1..9usize, 1..13], prop::option::weighted(0.9, [1..80usize, 1..100])),
            // These shrink by fractions, and so are redone in tiles.
            ([4..7usize, 13..25], [3..30usize, 8..100].prop_map(Some)),
        ],
        channels in prop::sample::select(&[1, 3]),
        turns_gray: bool,
        pools_into in prop::option::of(0..2usize),
        turns in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..90usize, any::<u8>(), 0..2usize, 0..10, 0..10),
            2..12,
        ),
    ) {
        let from = from.map(|side| side * 8);
        let (to, len) = (to.unwrap_or(from), from[0] * from[1]);
        let new = |backend| Screens::new(backend, [from[0], from[1], channels], pools_into);
        let mut all: Vec<_> = Backend::available().into_iter().map(new).collect();
        let (mut game, mut slots) = (vec![0; len], [0, 1].map(|_| vec![0; len * channels]));
        for (place, streak, index, slot, store, observe) in turns {
            game.iter_mut().skip(place.index(len)).take(streak).for_each(|pixel| *pixel = index);
            slots[slot] = colours(&game, channels);
            for screens in &mut all {
                match store {
                    0 => screens.put(slot, &slots[slot]),
                    _ => show(screens, slot, &game, &slots[slot]),
                }
            }
            if observe < 7 {
                let (both, to) = (observe != 0, if observe == 1 { from } else { to });
                let other = &slots[usize::from(both)];
                let pooled: Vec<_> = slots[0].iter().zip(other).map(|(a, b)| *a.max(b)).collect();
                let (expected, channels) = if turns_gray && channels == 3 {
                    let gray = pooled.as_chunks().0.iter().map(|&rgb| Formula::OpenCv.gray(rgb));
                    (resized(&gray.collect::<Vec<_>>(), from, to, 1), 1)
                } else {
                    (resized(&pooled, from, to, channels), channels)
                };
                for screens in &mut all {
                    let observation = screens.observe([to[0], to[1], channels], both).unwrap();
                    prop_assert_eq!(observation, &expected);
                }
                if let Some(slot) = pools_into.filter(|_| both) {
                    slots[slot] = pooled;
                }
            }
            for screens in &all {
                prop_assert_eq!([screens.image(0), screens.image(1)], [&slots[0], &slots[1]]);
            }
        }
    }
}

#[test]
fn a_known_colour_is_never_asked_for_again() {
    for backend in Backend::available() {
        let mut screens = Screens::new(backend, [8, 8, 1], None);
        let indices: [u8; 64] = std::array::from_fn(|pixel| pixel as u8 * 4 + 3);
        assert!(!screens.paint(0, &indices));
        screens.learn(0, &indices, &indices);
        assert!(screens.paint(1, &indices), "255 is a gray too");
        assert_eq!(screens.image(1), indices);
    }
}

#[test]
fn an_index_in_two_colours_ends_the_palette_but_keeps_the_other_screen() {
    let mut screens = Screens::new(Backend::Portable, [8, 8, 1], None);
    show(&mut screens, 0, &[7; 64], &[70; 64]);
    let (mut indices, mut changed) = ([7; 64], [71; 64]);
    (indices[9], changed[9]) = (8, 80);
    show(&mut screens, 1, &indices, &changed);

    assert_eq!([screens.image(0), screens.image(1)], [&[70; 64], &changed]);
    assert!(!screens.paint(1, &[7; 64]));
}

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Screens;
use crate::frame::{Array, ArrayMut, Dtype, Layout};
use crate::pipeline::{Call, Plans, Settings, Step};
use crate::resize::Method;
use crate::simd::Backend;

fn colours(screen: &[u8], channels: usize) -> Vec<u8> {
    let colour = |index: u8| [37u8, 101, 211].map(|factor| index.wrapping_mul(factor) ^ 5);
    screen.iter().flat_map(|&index| colour(index).into_iter().take(channels)).collect()
}

fn from_scratch(screens: [&[u8]; 2], from: [usize; 2], to: [usize; 2], channels: usize) -> Vec<u8> {
    let frames = screens.map(|screen| colours(screen, channels));
    let inputs =
        frames.each_ref().map(|f| Array::packed(f, &[from[0], from[1], channels], Dtype::U8));
    let steps = [Step::MaxPool, Step::Resize { height: to[0], width: to[1], method: Method::Area }];
    let mut out = vec![0; to[0] * to[1] * channels];
    let plans = &Plans::new();
    let settings = Settings { backend: Backend::Portable, plans, threads: 1, line_starts: &[] };
    let target = ArrayMut::packed(&mut out, &[to[0], to[1], channels], Dtype::U8);
    Call::new(&steps, &inputs, Some(Layout::Hwc)).unwrap().run(target, settings).unwrap();
    out
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each write draws a streak on the game's screen, stores it in a slot, and may then observe.
    #[test]
    fn any_order_of_writes_gives_the_pipelines_bytes(
        (from, to) in prop_oneof![
            ([1..70usize, 1..100], prop::option::weighted(0.9, [1..80usize, 1..100])),
            // These shrink by fractions, and so are redone in tiles.
            ([30..50usize, 100..200], [3..30usize, 8..100].prop_map(Some)),
        ],
        rgb: bool,
        writes in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..90usize, any::<u8>(), 0..2usize, any::<bool>()),
            2..12,
        ),
    ) {
        let (to, channels, len) = (to.unwrap_or(from), if rgb { 3 } else { 1 }, from[0] * from[1]);
        let mut all: Vec<_> =
            Backend::available().into_iter().map(|b| Screens::new(b, from, to, rgb)).collect();
        let (mut game, mut slots) = (vec![0; len], [vec![0; len], vec![0; len]]);
        let mut written = [false; 2];
        for (place, streak, index, slot, observe) in writes {
            game.iter_mut().skip(place.index(len)).take(streak).for_each(|pixel| *pixel = index);
            (slots[slot], written[slot]) = (game.clone(), true);
            let both = slots.each_ref().map(Vec::as_slice);
            let expected =
                (observe && written == [true; 2]).then(|| from_scratch(both, from, to, channels));
            for screens in &mut all {
                if !screens.notice(both, slot) {
                    screens.learn(slot, &game, &colours(&game, channels));
                }
                prop_assert_eq!([0, 1].map(|slot| screens.is_readable(slot)), written);
                if let Some(expected) = &expected {
                    prop_assert_eq!(screens.observe(both).unwrap(), expected);
                    prop_assert_eq!(screens.pooled(), from_scratch(both, from, from, channels));
                }
            }
        }
    }
}

#[test]
fn an_index_in_two_colours_ends_the_palette_but_keeps_the_other_screen() {
    let mut screens = Screens::new(Backend::Portable, [1, 2], [1, 2], false);
    assert!(!screens.notice([&[7, 7], &[0, 0]], 0));
    screens.learn(0, &[7, 7], &[70, 70]);
    assert!(!screens.notice([&[7, 7], &[7, 8]], 1));
    screens.learn(1, &[7, 8], &[71, 80]);
    assert!(!screens.notice([&[7, 7], &[7, 7]], 1));

    let mut painted = [0; 2];
    screens.paint(&[7, 7], &mut painted);
    assert_eq!((screens.is_readable(0), screens.is_readable(1), painted), (true, false, [70, 70]));
}

//! Every back end that this CPU can run, against the portable one.

#[cfg(unix)]
mod guarded;
mod scenario;

use std::io::Write;
use std::ops::DerefMut;

use framewarp::{
    Array, ArrayMut, Backend, Call, Dtype, Filter, Formula, Layout, Method, Normalization, Order,
    Pillow, Plans, Settings, Step,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use scenario::Scenario;

#[cfg(unix)]
fn buffer(len: usize, guard_after: bool) -> Box<dyn DerefMut<Target = [u8]>> {
    Box::new(guarded::Guarded::new(len, guard_after))
}

#[cfg(not(unix))]
fn buffer(len: usize, _: bool) -> Box<dyn DerefMut<Target = [u8]>> {
    Box::new(vec![0; len])
}

fn apply(step: &Step, frame: &[u8], shape: [usize; 3], backend: Backend, plans: &Plans) -> Vec<u8> {
    let inputs = [Array::packed(frame, &shape, Dtype::U8)];
    let call = Call::new(std::slice::from_ref(step), &inputs, Some(Layout::Hwc)).unwrap();
    let (shape, dtype) = (call.output_shape(), call.output_dtype());
    let mut result = buffer(shape.iter().product::<usize>() * dtype.bytes(), true);
    let settings = Settings { backend, plans, threads: 1, draws: &[] };
    call.run(ArrayMut::packed(&mut result, shape, dtype), settings).unwrap();
    result.to_vec()
}

fn assert_all_agree(step: &Step, frame: &[u8], shape: [usize; 3], plans: &Plans) {
    let wanted = apply(step, frame, shape, Backend::Portable, plans);
    for backend in Backend::available().into_iter().filter(|&backend| backend != Backend::Portable)
    {
        assert!(
            apply(step, frame, shape, backend, plans) == wanted,
            "{} is wrong on {step:?} of {shape:?}",
            backend.name()
        );
    }
}

/// CI names the back ends that the machine should have, so that none is skipped unnoticed.
#[test]
fn the_expected_back_ends_run() {
    let names: Vec<_> = Backend::available().into_iter().map(Backend::name).collect();
    // Unlike `println!`, this is not captured.
    writeln!(std::io::stdout(), "back ends under test: {}", names.join(", ")).unwrap();
    assert_eq!(names.last(), Some(&"portable"));
    if let Ok(expected) = std::env::var("FRAMEWARP_EXPECT_BACKENDS") {
        assert_eq!(names.join(","), expected);
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(84), failure_persistence: None, ..Config::default() })]

    #[test]
    fn random_chains_on_random_strides(spellings in prop::collection::vec(any::<[u8; 128]>(), 1..8), guard_after: bool) {
        for bytes in spellings {
            Scenario::spelled_by(&bytes).check(&Backend::available(), &|len| buffer(len, guard_after));
        }
    }
}

/// Every red and green with every 17th blue; the Python tests take all 2^24 colours.
#[test]
fn gray_on_a_million_colours() {
    let colours =
        (0..1_u32 << 20).flat_map(|i| [(i >> 12) as u8, (i >> 4) as u8, (i % 16 * 17) as u8]);
    // Each colour whose Gymnasium gray is a whole number fills a block, as a flat area does.
    let whole = (0..1_u32 << 16).filter_map(|rg| {
        let (r, g) = (rg >> 8, rg & 255);
        // 721 * 9681 = 1 (mod 10,000)
        let b = (10_000 - (2125 * r + 7154 * g) % 10_000) * 9681 % 10_000;
        (b < 256).then_some([r as u8, g as u8, b as u8])
    });
    let whole: Vec<_> = whole.flat_map(|colour| colour.repeat(64)).collect();
    assert_eq!(whole.len(), 1722 * 64 * 3);
    let (colours, plans) = (colours.collect::<Vec<_>>(), Plans::new());
    for formula in [Formula::OpenCv, Formula::Gymnasium, Formula::Float32, Formula::Dreamer] {
        let step = Step::Grayscale { formula, order: Order::Rgb, keep_dim: false };
        assert_all_agree(&step, &colours, [1024, 1024, 3], &plans);
        assert_all_agree(&step, &whole, [1722, 64, 3], &plans);
    }
}

#[test]
fn to_float_divides_by_255() {
    let bytes: Vec<u8> = (0..=255).collect();
    let wanted: Vec<_> =
        bytes.iter().flat_map(|&byte| (f32::from(byte) / 255.0).to_ne_bytes()).collect();
    for backend in Backend::available() {
        assert_eq!(
            apply(&Step::ToFloat(None), &bytes, [1, 256, 1], backend, &Plans::new()),
            wanted
        );
    }
}

#[test]
fn each_channel_is_normalized_in_float32() {
    let pairs = [[0.485, 0.229], [0.456, 0.224], [-3.0, -0.225]];
    let bytes: Vec<u8> = (0..=255).flat_map(|byte| [byte; 3]).collect();
    let float = |(&byte, [mean, std]): (&u8, &[f32; 2])| (f32::from(byte) / 255.0 - mean) / std;
    let wanted: Vec<_> =
        bytes.iter().zip(pairs.iter().cycle()).map(float).flat_map(f32::to_ne_bytes).collect();
    let step = Step::ToFloat(Some(Normalization::new(pairs)));
    for backend in Backend::available() {
        assert_eq!(apply(&step, &bytes, [1, 256, 3], backend, &Plans::new()), wanted);
    }
}

/// Bands of equal rows are copied, unless they hold a tie, which rounds row by row.
#[test]
fn area_on_bands_with_ties() {
    let (step, plans) =
        (Step::Resize { height: 84, width: 84, method: Method::Area }, Plans::new());
    for (height, channels) in [(210, 1), (210, 3), (250, 1)] {
        for edge in [0, 20, 60, 100, 140, 180, 220] {
            let pixel = |y: usize, x: usize| if x % 50 == 1 { edge + (y / 70) as u8 } else { 0 };
            let frame: Vec<_> = (0..height * 160 * channels)
                .map(|i| pixel(i / channels / 160, i / channels % 160))
                .collect();
            assert_all_agree(&step, &frame, [height, 160, channels], &plans);
        }
    }
}

/// Each count of channels has its own lanes. Rows end at every place in a piece and in a block of
/// outputs, and the last strip is short. Noise leaves many sums near a rounding boundary.
#[test]
fn pillow_on_every_count_of_channels() {
    let (plans, filters) = (Plans::new(), [Filter::Bilinear, Filter::Bicubic, Filter::Lanczos]);
    for channels in (1..=17_usize).chain([33, 64]) {
        for i in 0..if channels <= 4 { 18 } else { 3 } {
            let shape = [67 / channels.isqrt(), [150, 41, 2][i % 3] + i, channels];
            let mut frame = buffer(shape.iter().product(), i % 2 == 0);
            for (at, byte) in frame.iter_mut().enumerate() {
                *byte = ((at as u32).wrapping_pow(2).wrapping_mul(0x9e37_79b9) >> 24) as u8;
            }
            // Across first, across alone, and down first.
            for height in [shape[0] + 1, shape[0], 2] {
                let method = Method::Pillow(filters[(i / 3 + channels) % 3], Pillow::V13);
                let step = Step::Resize { height, width: 31 + i, method };
                assert_all_agree(&step, &frame, shape, &plans);
            }
        }
    }
}

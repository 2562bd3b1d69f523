//! A random call, spelled by a string of bytes, and the check that every back end gets it right.
//! The property test and the fuzzer both drive this.

use std::ops::DerefMut;

use arbitrary::{Result, Unstructured};
use framewarp::{
    Array, ArrayMut, Axis, Backend, Border, Call, Dtype, Filter, Formula, FrameRunner, FrameShape,
    Layout, Lines, Method, Normalization, Order, Pillow, Plans, Settings, Step, Table, check_next,
};

/// Keeps a case quick enough for an emulator.
const MOST_VALUES: usize = 60_000;
const UNTOUCHED: u8 = 0xa5;

/// Gives a buffer of exactly this many bytes.
pub type Allocate<'a> = &'a dyn Fn(usize) -> Box<dyn DerefMut<Target = [u8]>>;

#[derive(Debug)]
pub struct Scenario {
    frames: usize,
    /// The frame before each step, and after the last.
    shapes: Vec<FrameShape>,
    steps: Vec<Step>,
    inputs: Vec<Placement>,
    out: Placement,
    pattern: Pattern,
    threads: usize,
}

impl Scenario {
    pub fn spelled_by(bytes: &[u8]) -> Self {
        Self::draw(&mut Unstructured::new(bytes)).expect("draws give defaults when the bytes end")
    }

    fn draw(u: &mut Unstructured) -> Result<Self> {
        let layout = *u.choose(&[Layout::Hwc, Layout::Hwc, Layout::Hw, Layout::Chw])?;
        let channels = if layout == Layout::Hw { 1 } else { *u.choose(&[3, 1, 4, 3, 2, 5, 17])? };
        let (height, width) = match u.int_in_range(0..=7)? {
            0 => *u.choose(&[(210, 160), (250, 160), (96, 96)])?,
            1 => (u.int_in_range(1..=12)?, u.int_in_range(1..=2500)?),
            2 => (u.int_in_range(1..=700)?, u.int_in_range(1..=40)?),
            _ => (side(u)?, side(u)?),
        };
        let height = height.min(2 * MOST_VALUES / (width * channels));
        let dtype = if u.ratio(1, 6)? { *u.choose(&Dtype::ALL)? } else { Dtype::U8 };
        let (mut shapes, mut steps) =
            (vec![FrameShape { height, width, channels, layout, dtype }], vec![]);
        for _ in 0..u.int_in_range(1..=7)? {
            let step = draw_step(u, &shapes[steps.len()])?;
            if let (Ok(()), Ok(next)) =
                (check_next(&steps, &step), shapes[steps.len()].after(&step))
                && next.height * next.width * next.channels <= 2 * MOST_VALUES
            {
                shapes.push(next);
                steps.push(step);
            }
        }
        let frames = *u.choose(&[1, 1, 2, 3])?;
        let mut inputs = vec![Placement::draw(u, frames, &shapes[0], true)?];
        if steps.contains(&Step::MaxPool) {
            inputs.push(Placement::draw(u, frames, &shapes[0], true)?);
        }
        let out = Placement::draw(u, frames, &shapes[steps.len()], false)?;
        let pattern = Pattern {
            seed: u.arbitrary()?,
            mask: *u.choose(&[0xff, 0xff, 1, 0x81, 0])?,
            band: *u.choose(&[1, 1, 3, 40])?,
            run: *u.choose(&[1, 1, 2, 70])?,
        };
        Ok(Self { frames, shapes, steps, inputs, out, pattern, threads: u.int_in_range(1..=2)? })
    }

    /// Panics unless the fused call on strided arrays gives, on each of `backends`, what the
    /// portable one gives step by step on packed arrays, and writes nowhere else.
    pub fn check(&self, backends: &[Backend], allocate: Allocate) {
        let (first, last) = (&self.shapes[0], &self.shapes[self.steps.len()]);
        let mut memories: Vec<_> = self.inputs.iter().map(|input| allocate(input.bytes)).collect();
        for (salt, (memory, input)) in memories.iter_mut().zip(&self.inputs).enumerate() {
            self.pattern.paint(memory, input, first, salt);
        }
        let views: Vec<_> = memories
            .iter()
            .zip(&self.inputs)
            .map(|(memory, at)| Array::strided(memory, at.first, &at.axes, first.dtype))
            .collect();
        let call = Call::new(&self.steps, &views, Some(first.layout)).unwrap();
        let draw = |(number, choices): (usize, usize)| {
            (0..self.frames)
                .map(|frame| (self.pattern.hash(number, frame) % choices) as u16)
                .collect()
        };
        let draws: Vec<Vec<u16>> =
            call.choices().concat().into_iter().enumerate().map(draw).collect();

        let packed = memories
            .iter()
            .zip(&self.inputs)
            .map(|(memory, at)| at.offsets().map(|i| memory[i]).collect());
        let packed: Vec<Vec<u8>> = packed.collect();
        let result = self.step_by_step(packed.clone(), &draws);
        let mut wanted = vec![UNTOUCHED; self.out.bytes];
        self.out.offsets().zip(&result).for_each(|(i, &byte)| wanted[i] = byte);

        for &backend in backends {
            let mut memory = allocate(self.out.bytes);
            memory.fill(UNTOUCHED);
            let out =
                ArrayMut::strided(&mut memory, self.out.first, &self.out.axes, last.dtype).unwrap();
            let settings =
                Settings { backend, plans: &Plans::new(), threads: self.threads, draws: &draws };
            call.run(out, settings).unwrap();
            assert!(**memory == *wanted, "{} is wrong on {self:#?}", backend.name());
        }
        if let [frames] = &packed[..] {
            let ours = self.frame_by_frame(frames, result.len(), backends[0], &draws);
            assert!(ours == result, "frame by frame is wrong on {self:#?}");
        }
    }

    /// From the last frame to the first, so that each must find its own draws.
    fn frame_by_frame(
        &self,
        frames: &[u8],
        len: usize,
        backend: Backend,
        draws: &[Vec<u16>],
    ) -> Vec<u8> {
        let settings = Settings { backend, plans: &Plans::new(), threads: 1, draws };
        let ends = [self.shapes[0], self.shapes[self.steps.len()]];
        let (mut runner, mut result) =
            (FrameRunner::new(&self.steps, ends, settings), vec![0; len]);
        let pairs =
            frames.chunks(frames.len() / self.frames).zip(result.chunks_mut(len / self.frames));
        for (index, (frame, out)) in pairs.enumerate().rev() {
            runner.run(index, frame, out).unwrap();
        }
        result
    }

    fn step_by_step(&self, mut arrays: Vec<Vec<u8>>, mut draws: &[Vec<u16>]) -> Vec<u8> {
        for (step, frame) in self.steps.iter().zip(&self.shapes) {
            let (shape, together) =
                (frame.with_batch(&[self.frames]), 1 + usize::from(*step == Step::MaxPool));
            let apply = |arrays: &[Vec<u8>]| {
                let views: Vec<_> =
                    arrays.iter().map(|bytes| Array::packed(bytes, &shape, frame.dtype)).collect();
                let call =
                    Call::new(std::slice::from_ref(step), &views, Some(frame.layout)).unwrap();
                let mut result = vec![
                    0;
                    call.output_shape().iter().product::<usize>()
                        * call.output_dtype().bytes()
                ];
                let out = ArrayMut::packed(&mut result, call.output_shape(), call.output_dtype());
                call.run(
                    out,
                    Settings {
                        backend: Backend::Portable,
                        plans: &Plans::new(),
                        threads: 1,
                        draws,
                    },
                )
                .unwrap();
                draws = &draws[call.choices().concat().len()..];
                result
            };
            arrays = arrays.chunks(together).map(apply).collect();
        }
        arrays.remove(0)
    }
}

/// Mostly products of small numbers, whose ratios have the small divisors that make ties.
fn side(u: &mut Unstructured) -> Result<usize> {
    Ok(u.int_in_range(1..=40)? * *u.choose(&[1, 2, 3, 4, 5, 6])?)
}

fn divisor(u: &mut Unstructured, side: usize) -> Result<usize> {
    u.choose(&(1..=side).filter(|&n| side.is_multiple_of(n)).collect::<Vec<_>>()).copied()
}

fn draw_method(u: &mut Unstructured, frame: &FrameShape) -> Result<Method> {
    if frame.dtype != Dtype::U8 {
        return Ok(Method::Nearest);
    }
    Ok(*u.choose(&[
        Method::Area,
        Method::Area,
        Method::Linear,
        Method::Nearest,
        Method::Pillow(Filter::Bilinear, Pillow::V12),
        Method::Pillow(Filter::Bicubic, Pillow::V13),
        Method::Pillow(Filter::Lanczos, Pillow::V13),
    ])?)
}

/// Integers take only some of these.
fn draw_border(u: &mut Unstructured) -> Result<Border> {
    let byte = f64::from(u.arbitrary::<u8>()?);
    Ok(Border::new(*u.choose(&[byte, byte, byte, 101.0 * byte, -byte, byte / 7.0])?))
}

fn draw_step(u: &mut Unstructured, frame: &FrameShape) -> Result<Step> {
    let &FrameShape { height, width, .. } = frame;
    Ok(match u.int_in_range(0..=20)? {
        0..=4 => {
            let [height, width] = match u.int_in_range(0..=6)? {
                0 => [84, 84],
                1 => [height, width].map(|side| side.div_ceil(2)),
                2 => [side(u)?, side(u)?],
                3 => [u.int_in_range(1..=height)?, u.int_in_range(1..=width)?],
                4 => [divisor(u, height)?, divisor(u, width)?],
                _ => [
                    (height * u.int_in_range(1..=4)?).div_ceil(u.int_in_range(2..=6)?),
                    (width * u.int_in_range(1..=4)?).div_ceil(u.int_in_range(2..=6)?),
                ],
            };
            Step::Resize { height, width, method: draw_method(u, frame)? }
        }
        5 | 6 => Step::Grayscale {
            formula: *u.choose(&[
                Formula::OpenCv,
                Formula::Gymnasium,
                Formula::Float32,
                Formula::Dreamer,
            ])?,
            order: *u.choose(&[Order::Rgb, Order::Bgr])?,
            keep_dim: u.arbitrary()?,
        },
        7 => Step::MaxPool,
        8 => {
            let (top, left) = (u.int_in_range(0..=height / 2)?, u.int_in_range(0..=width / 2)?);
            Step::Crop {
                top,
                left,
                height: u.int_in_range(1..=height - top)?,
                width: u.int_in_range(1..=width - left)?,
            }
        }
        9 => Step::Downsample { rows: u.int_in_range(1..=4)?, columns: *u.choose(&[2, 1, 3, 9])? },
        10 => {
            let [top, bottom, left, right] =
                u.arbitrary::<[u8; 4]>()?.map(|amount| usize::from(amount % 3 * (amount / 8)));
            Step::Pad { top, bottom, left, right, value: draw_border(u)? }
        }
        11 => {
            let (channels, factor) = (
                *u.choose(&[None, None, Some(3), Some(1), Some(2), Some(4), Some(6)])?,
                u.arbitrary::<u16>()? | 257,
            );
            let entries =
                (0..256 * channels.unwrap_or(1)).map(|i| ((i * usize::from(factor)) >> 3) as u8);
            Step::Lookup(Table::new(entries.collect(), channels))
        }
        12 => Step::NoiseLines {
            kind: *u.choose(&[Lines::Both, Lines::Vertical, Lines::Horizontal, Lines::None])?,
            width: u.int_in_range(1..=9)?,
            color: u.arbitrary()?,
        },
        13 => Step::ResizeShorterSide { length: side(u)?, method: draw_method(u, frame)? },
        14 => Step::ResizeWithPad {
            height: side(u)?,
            width: side(u)?,
            method: draw_method(u, frame)?,
            value: draw_border(u)?,
        },
        15 => Step::CenterCrop {
            height: u.int_in_range(1..=height)?,
            width: u.int_in_range(1..=width)?,
        },
        16 => Step::RandomCrop {
            height: u.int_in_range(1..=height)?,
            width: u.int_in_range(1..=width)?,
        },
        17 => Step::RandomShift { pad: *u.choose(&[4, 1, 0, 12, 40, 300])? },
        18 => {
            let (channels, seed) =
                (*u.choose(&[frame.channels, 1])?, f32::from(u.arbitrary::<u8>()?));
            let pair = |channel: usize| {
                [seed / 300.0 + channel as f32 / 9.0, 0.23 + channel as f32 / 70.0]
            };
            Step::ToFloat(Some(Normalization::new((0..channels).map(pair))))
        }
        _ => u.choose(&[Step::ChannelsFirst, Step::ToFloat(None)])?.clone(),
    })
}

/// How an array lies in a buffer that ends with its first and last bytes.
#[derive(Debug)]
struct Placement {
    axes: Vec<Axis>,
    first: usize,
    bytes: usize,
    dtype: Dtype,
}

impl Placement {
    fn draw(
        u: &mut Unstructured,
        frames: usize,
        frame: &FrameShape,
        may_broadcast: bool,
    ) -> Result<Self> {
        let mut axes: Vec<_> =
            frame.with_batch(&[frames]).iter().map(|&len| Axis { len, stride: 0 }).collect();
        let (mut nesting, odd) = ((0..axes.len()).rev().collect::<Vec<_>>(), u.ratio(1, 2)?);
        if odd && u.ratio(1, 3)? {
            nesting.swap(u.choose_index(axes.len())?, u.choose_index(axes.len())?);
        }
        let (mut first, mut bytes) = (0, frame.dtype.bytes());
        for i in nesting {
            let (axis, quirk) = (&mut axes[i], if odd { u.int_in_range(0..=7)? } else { 0 });
            axis.stride = match quirk {
                4 => bytes as isize + 1,
                5 => bytes as isize * 2,
                6 => -(bytes as isize),
                7 if may_broadcast => 0,
                _ => bytes as isize,
            };
            let reach = (axis.len - 1) * axis.stride.unsigned_abs();
            (first, bytes) = (first + if axis.stride < 0 { reach } else { 0 }, bytes + reach);
        }
        Ok(Self { axes, first, bytes, dtype: frame.dtype })
    }

    /// Where each byte is, in C order.
    fn offsets(&self) -> impl Iterator<Item = usize> {
        let within_value = Axis { len: self.dtype.bytes(), stride: 1 };
        let mut offsets = vec![self.first];
        for axis in self.axes.iter().chain([&within_value]).filter(|axis| axis.len > 1) {
            let along = |&start: &usize| {
                (0..axis.len as isize).map(move |i| start.wrapping_add_signed(i * axis.stride))
            };
            offsets = offsets.iter().flat_map(along).collect();
        }
        offsets.into_iter()
    }
}

/// Noise, or few values (which make ties), in bands and runs (which take the shortcuts).
#[derive(Debug)]
struct Pattern {
    seed: u32,
    mask: u8,
    band: usize,
    run: usize,
}

impl Pattern {
    fn hash(&self, a: usize, b: usize) -> usize {
        let x =
            (a as u32).wrapping_mul(0x9E37_79B1) ^ (b as u32).wrapping_mul(0x85EB_CA77) ^ self.seed;
        ((x ^ (x >> 15)).wrapping_mul(0xC2B2_AE3D) >> 16) as usize
    }

    fn paint(&self, memory: &mut [u8], at: &Placement, frame: &FrameShape, salt: usize) {
        let row_bytes = frame.width
            * frame.dtype.bytes()
            * if frame.layout == Layout::Chw { 1 } else { frame.channels };
        let offsets: Vec<_> = at.offsets().collect();
        for (y, row) in offsets.chunks(row_bytes).enumerate() {
            for (x, run) in row.chunks(self.run).enumerate() {
                let value =
                    self.hash(2 * (y / self.band) + salt, x) as u8 & self.mask ^ self.seed as u8;
                run.iter().for_each(|&offset| memory[offset] = value);
            }
        }
        // One stray byte, which no shortcut may overlook.
        memory[offsets[self.seed as usize % offsets.len()]] ^= 0x55;
    }
}

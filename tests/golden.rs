//! The stored results of OpenCV and Pillow on x86-64, on every back end that this CPU can run.
//! `golden/cases.py` describes the table, and reads it in the same way.

use framewarp::{
    Array, ArrayMut, Backend, Border, Call, Dtype, Filter, Formula, Layout, Method, Order, Pillow,
    Plans, Settings, Step,
};

// Embedded, because an emulated machine may see no files.
const TABLE: &str = include_str!("golden/hashes.txt");

fn scrambled(position: usize, seed: u32) -> u8 {
    let x = (position as u32 + (seed << 24)).wrapping_mul(0x9E37_79B1);
    ((x ^ (x >> 15)).wrapping_mul(0x85EB_CA77) >> 24) as u8
}

fn paint(shape: &[usize], pattern: &str, seed: u32) -> Vec<u8> {
    let (row, positions) = (shape[1] * shape[2], 0..shape.iter().product());
    let Some((name, contrast)) = pattern.split_once(':') else {
        return positions.map(|at| scrambled(at, seed)).collect();
    };
    let contrast: u8 = contrast.parse().unwrap();
    let dot = |at| 100 + (scrambled(at, seed) & 1) * contrast;
    match name {
        "dots" => positions.map(dot).collect(),
        "bars" => positions.map(|at| dot(at % row)).collect(),
        _ => panic!("unknown pattern {pattern}"),
    }
}

fn numbers(text: &str) -> Vec<usize> {
    text.split('x').map(|number| number.parse().unwrap()).collect()
}

fn step(text: &str) -> Step {
    let (name, argument) = text.split_once(':').unwrap_or((text, ""));
    let resize = |method| {
        let size = numbers(argument);
        Step::Resize { height: size[0], width: size[1], method }
    };
    match name {
        "max" => Step::MaxPool,
        "area" => resize(Method::Area),
        "linear" => resize(Method::Linear),
        "nearest" => resize(Method::Nearest),
        "pillow_bilinear" => resize(Method::Pillow(Filter::Bilinear, Pillow::V13)),
        "pillow_bicubic" => resize(Method::Pillow(Filter::Bicubic, Pillow::V13)),
        "pillow_lanczos" => resize(Method::Pillow(Filter::Lanczos, Pillow::V13)),
        "pillow_12" => resize(Method::Pillow(Filter::Bilinear, Pillow::V12)),
        "pad" => {
            let rows = argument.parse().unwrap();
            Step::Pad { top: rows, bottom: rows, left: 0, right: 0, value: Border::default() }
        }
        "gray" => {
            let (formula, order) = argument.split_once(',').unwrap();
            let formula = match formula {
                "opencv" => Formula::OpenCv,
                "gymnasium" => Formula::Gymnasium,
                "float32" => Formula::Float32,
                "dreamer" => Formula::Dreamer,
                _ => panic!("unknown formula {formula}"),
            };
            let order = if order == "bgr" { Order::Bgr } else { Order::Rgb };
            Step::Grayscale { formula, order, keep_dim: true }
        }
        _ => panic!("unknown step {text}"),
    }
}

fn digest(call: &Call, backend: Backend) -> String {
    let mut result = vec![0; call.output_shape().iter().product()];
    let out = ArrayMut::packed(&mut result, call.output_shape(), Dtype::U8);
    call.run(out, Settings { backend, plans: &Plans::new(), threads: 1, draws: &[] }).unwrap();
    format!("{:08x}", crc32fast::hash(&result))
}

#[test]
fn every_back_end_gives_the_stored_hashes() {
    let (backends, mut checked, mut wrong) = (Backend::available(), 0, Vec::new());
    for line in TABLE.lines().skip(1) {
        let words: Vec<_> = line.split(' ').collect();
        let (wanted, shape, pattern) = (words[0], numbers(words[1]), words[2]);
        let steps: Vec<_> = words[3..].iter().copied().map(step).collect();
        let seeds = 0..1 + u32::from(steps.contains(&Step::MaxPool));
        let frames: Vec<_> = seeds.map(|seed| paint(&shape, pattern, seed)).collect();
        let inputs: Vec<_> = frames.iter().map(|f| Array::packed(f, &shape, Dtype::U8)).collect();
        let call = Call::new(&steps, &inputs, Some(Layout::Hwc)).unwrap();
        for &backend in &backends {
            if digest(&call, backend) != wanted {
                wrong.push(format!("{}: {line}", backend.name()));
            }
        }
        checked += 1;
    }
    let names: Vec<_> = backends.iter().map(|backend| backend.name()).collect();
    println!("checked {checked} hashes on {}", names.join(", "));
    assert!(checked > 300);
    assert!(wrong.is_empty(), "these differ from the stored results:\n{}", wrong.join("\n"));
}

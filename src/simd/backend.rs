//! Finding and choosing a back end.

use super::Simd;
#[cfg(target_arch = "aarch64")]
use super::neon::Neon;
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512};
use crate::error::{Result, refuse};

/// A set of kernels that this CPU can run. All give the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// Plain loops, which spell out the arithmetic that the others must match.
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
}

/// Evaluates the first expression with the back end's token, or the second if it is portable.
macro_rules! dispatch {
    ($backend:expr, $simd:ident => $vectorised:expr, portable => $portable:expr $(,)?) => {
        match $backend {
            $crate::simd::Backend::Portable => $portable,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Backend::Avx2($simd) => $vectorised,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Backend::Avx512($simd) => $vectorised,
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Backend::Neon($simd) => $vectorised,
        }
    };
}
pub(crate) use dispatch;

impl Backend {
    /// Every back end that this CPU can run, the fastest first.
    pub fn available() -> Vec<Self> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            Neon::detect().map(Self::Neon),
            Some(Self::Portable),
        ];
        candidates.into_iter().flatten().collect()
    }

    /// The back end that `FRAMEWARP_BACKEND` names, or else the fastest.
    pub fn from_environment() -> Result<Self> {
        let setting = std::env::var_os("FRAMEWARP_BACKEND").unwrap_or_default();
        let wanted = setting.to_string_lossy().trim().to_ascii_lowercase();
        let available = Self::available();
        if let Some(&found) = available.iter().find(|b| wanted.is_empty() || b.name() == wanted) {
            return Ok(found);
        }
        let fault = match wanted.as_str() {
            "avx512" | "avx2" | "neon" => "this CPU cannot run",
            _ => "is not one of avx512, avx2, neon and portable",
        };
        let usable = available.iter().map(|b| b.name()).collect::<Vec<_>>().join(", ");
        refuse!(
            Value,
            "FRAMEWARP_BACKEND is {setting:?}, which {fault}; unset it or use one of: {usable}"
        )
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
        }
    }

    /// AVX2 in place of AVX-512, for kernels that only wait for memory: most loads of 64 bytes
    /// span two cache lines.
    pub(crate) fn narrow(self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let (Self::Avx512(_), Some(avx2)) = (self, Avx2::detect()) {
            return Self::Avx2(avx2);
        }
        self
    }

    /// The back end for gathering pixels that lie `bytes` apart. A wide window must hold several.
    pub(crate) fn for_spacing(self, bytes: usize) -> Self {
        if bytes < 20 { self } else { self.narrow() }
    }

    pub(crate) fn vector_bytes(self) -> usize {
        fn bytes<S: Simd>(_: S) -> usize {
            S::BYTES
        }
        dispatch!(self, simd => bytes(simd), portable => 1)
    }

    /// Lets the compiler vectorise a plain loop with this back end; see [`Simd::run`].
    #[inline(always)]
    pub(crate) fn run<R>(self, kernel: impl FnOnce() -> R) -> R {
        dispatch!(self, simd => simd.run(kernel), portable => kernel())
    }
}

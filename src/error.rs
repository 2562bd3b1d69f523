//! The one error type, and allocations that give it where they could abort.

use std::fmt;

/// Why a call was refused. The message names the argument, what came and what is wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    Type(String),
    Value(String),
    Memory(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Type(message) | Self::Value(message) | Self::Memory(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Error {}

/// Returns early with an [`Error`] of the given kind and a formatted message.
macro_rules! refuse {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::error::Error::$kind(format!($($message)*)).into())
    };
}
pub(crate) use refuse;

/// Makes room for `additional` more items. For lengths that grow with the input, where `Vec`'s own
/// methods would abort the process. `what` names the items, for the message.
pub fn reserve<T>(items: &mut Vec<T>, additional: usize, what: &str) -> Result<()> {
    if items.try_reserve(additional).is_err() {
        let bytes = additional.saturating_mul(size_of::<T>());
        refuse!(Memory, "there is no room for {what} ({bytes} bytes)");
    }
    Ok(())
}

/// `vec![item; len]`, through [`reserve`].
pub fn repeated<T: Clone>(item: T, len: usize, what: &str) -> Result<Vec<T>> {
    let mut items = Vec::new();
    reserve(&mut items, len, what)?;
    items.resize(len, item);
    Ok(items)
}

/// Refuses unless `bytes` could be allocated now. They are not touched, so this is quick.
pub fn check_room(bytes: usize, what: &str) -> Result<()> {
    let mut trial = Vec::<u8>::new();
    reserve(&mut trial, bytes, what)?;
    // The compiler may drop an allocation that it sees no use for.
    std::hint::black_box(trial);
    Ok(())
}

/// Writes numbers as Python writes a tuple.
pub(crate) fn tuple(numbers: &[usize]) -> String {
    let items: Vec<_> = numbers.iter().map(usize::to_string).collect();
    let comma = if numbers.len() == 1 { "," } else { "" };
    format!("({}{comma})", items.join(", "))
}

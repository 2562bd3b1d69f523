//! A one-way slot in shared memory that carries short messages without a system call.
//!
//! It stands in front of a pipe. While it is open the reader will look here before it sleeps on
//! the pipe; once either side shuts it, the next message takes the pipe and the reader reopens it.
//! The two sides take turns, so there is never a second message on its way.

use std::ops::Deref;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use crate::error::{Result, refuse};

/// Zero, so that fresh memory is shut.
const SHUT: u8 = 0;
const OPEN: u8 = 1;
const FULL: u8 = 2;

/// The state, then the message's length as a u16.
const HEADER: usize = 3;
const LOOKS_PER_YIELD: usize = 256;

/// One side's view of the slot.
pub struct Mailbox<Memory> {
    memory: Memory,
}

impl<Memory: Deref<Target = [AtomicU8]>> Mailbox<Memory> {
    pub fn new(memory: Memory) -> Result<Self> {
        let (len, most) = (memory.len(), usize::from(u16::MAX));
        if !(HEADER..=most).contains(&len) {
            refuse!(Value, "memory must be {HEADER} to {most} bytes; got {len}");
        }
        Ok(Self { memory })
    }

    /// Leaves `message` for the reader. If false, the writer must send it through the pipe.
    pub fn post(&self, message: &[u8]) -> bool {
        if !self.is_open() {
            return false;
        }
        let (header, body) = self.memory.split_at(HEADER);
        if message.len() > body.len() {
            self.state().store(SHUT, Release);
            return false;
        }
        let len = (message.len() as u16).to_le_bytes();
        for (cells, bytes) in [(&header[1..], &len[..]), (body, message)] {
            cells.iter().zip(bytes).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
        }
        self.state().compare_exchange(OPEN, FULL, AcqRel, Acquire).is_ok()
    }

    /// Whether the reader is still waiting for a message here.
    pub fn is_open(&self) -> bool {
        self.state().load(Acquire) == OPEN
    }

    /// Returns once the writer has acted, or `patience` is over.
    pub fn watch(&self, patience: Duration) {
        let start = Instant::now();
        while start.elapsed() < patience {
            for _ in 0..LOOKS_PER_YIELD {
                if !self.is_open() {
                    return;
                }
                std::hint::spin_loop();
            }
            // The writer may be waiting for this very core.
            std::thread::yield_now();
        }
    }

    /// Ends the reader's wait. If false, the message will come through the pipe.
    pub fn settle(&self) -> bool {
        self.state().compare_exchange(OPEN, SHUT, AcqRel, Acquire) == Err(FULL)
    }

    /// The message, if there is one. The reader calls `reopen` once it has one from either source.
    pub fn read(&self) -> Option<impl ExactSizeIterator<Item = u8>> {
        let (header, body) = self.memory.split_at(HEADER);
        (self.state().load(Acquire) == FULL).then(|| {
            let len = u16::from_le_bytes([header[1].load(Relaxed), header[2].load(Relaxed)]);
            body.iter().take(len.into()).map(|cell| cell.load(Relaxed))
        })
    }

    pub fn reopen(&self) {
        self.state().store(OPEN, Release);
    }

    fn state(&self) -> &AtomicU8 {
        &self.memory[0]
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// The reader's patience varies, so that it often gives up just as the writer posts.
    #[test]
    fn each_message_arrives_whole_by_exactly_one_way() {
        let memory: Vec<_> = (0..HEADER + 8).map(|_| AtomicU8::new(0)).collect();
        let mailbox = &Mailbox::new(&memory[..]).unwrap();
        let messages = || (0..2000_usize).map(|turn| vec![turn as u8; turn % 11]);
        let ((pipe_in, pipe_out), (ask, asked)) = (mpsc::channel(), mpsc::channel());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                for (message, ()) in messages().zip(asked) {
                    if !mailbox.post(&message) {
                        pipe_in.send(message).unwrap();
                    }
                }
            });
            for (turn, message) in (0..).zip(messages()) {
                ask.send(()).unwrap();
                mailbox.watch(Duration::from_micros(turn % 50));
                let arrived: Vec<_> = match mailbox.settle() {
                    true => mailbox.read().unwrap().collect(),
                    false => pipe_out.recv().unwrap(),
                };
                mailbox.reopen();
                assert_eq!(arrived, message);
            }
            drop(ask);
        });
        assert!(pipe_out.try_recv().is_err());
    }
}

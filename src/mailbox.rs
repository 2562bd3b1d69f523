//! A slot in shared memory for each worker, which holds a request and then its answer.
//!
//! Work goes in rounds: the caller fills every slot, and has them back once all are answered. A
//! slot's tag says whose turn it is, so no message is ever seen in part.

use std::ops::Deref;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use crate::error::{Result, refuse};

/// The tag of a slot that is the caller's, as all are in fresh memory.
const ANSWERED: u8 = 0;
const LENGTH_BYTES: usize = size_of::<u32>();
const LOOKS_PER_YIELD: usize = 32;

/// One process's view. The memory holds the round's number, then the tags, then the slots.
pub struct Mailboxes<Memory> {
    memory: Memory,
    count: usize,
    slot_bytes: usize,
}

impl<Memory: Deref<Target = [AtomicU8]>> Mailboxes<Memory> {
    pub fn new(memory: Memory, count: usize) -> Result<Self> {
        let share = memory.len().saturating_sub(1).checked_div(count).unwrap_or(0);
        if share <= 1 + LENGTH_BYTES || u32::try_from(share).is_err() {
            refuse!(Value, "{} bytes of memory do not suit {count} mailboxes", memory.len());
        }
        Ok(Self { memory, count, slot_bytes: share - 1 })
    }

    /// The length of the longest message.
    pub fn capacity(&self) -> usize {
        self.slot_bytes - LENGTH_BYTES
    }

    /// How many rounds have begun, modulo 256.
    pub fn round(&self) -> u8 {
        self.memory[0].load(Relaxed)
    }

    /// Begins a round, with a request for each worker and a `tag` for all.
    pub fn post(&self, requests: &[&[u8]], tag: u8) -> Result<()> {
        if requests.len() != self.count || tag == ANSWERED || !self.all_answered() {
            refuse!(Value, "a round needs {} free slots, as many requests and a tag", self.count);
        }
        for (worker, request) in requests.iter().enumerate() {
            self.write(worker, request)?;
        }
        self.memory[0].fetch_add(1, Relaxed);
        self.tags().iter().for_each(|cell| cell.store(tag, SeqCst));
        Ok(())
    }

    /// Hands the slot back. True for the round's last answer, and maybe for one just before it.
    pub fn answer(&self, worker: usize, message: &[u8]) -> Result<bool> {
        self.write(worker, message)?;
        self.tags()[worker].store(ANSWERED, SeqCst);
        Ok(self.all_answered())
    }

    /// The tag of the request that awaits this worker's answer, or else 0.
    pub fn tag(&self, worker: usize) -> u8 {
        self.tags().get(worker).map_or(ANSWERED, |cell| cell.load(SeqCst))
    }

    pub fn all_answered(&self) -> bool {
        self.tags().iter().all(|cell| cell.load(SeqCst) == ANSWERED)
    }

    /// The message in a slot, for the side whose turn it is.
    pub fn read(&self, worker: usize) -> Result<impl ExactSizeIterator<Item = u8>> {
        let (length, body) = self.slot(worker)?;
        let length = u32::from_le_bytes(std::array::from_fn(|at| length[at].load(Relaxed)));
        Ok(body.iter().take(length as usize).map(|cell| cell.load(Relaxed)))
    }

    /// Polls for a request to `worker`, for up to `patience`. Returns how long the last yield took.
    pub fn watch(&self, worker: usize, patience: Duration) -> Duration {
        let (start, mut away) = (Instant::now(), Duration::ZERO);
        loop {
            for _ in 0..LOOKS_PER_YIELD {
                if self.tag(worker) != ANSWERED {
                    return away;
                }
                std::hint::spin_loop();
            }
            let now = Instant::now();
            if now - start >= patience {
                return Duration::ZERO;
            }
            // The caller may be waiting for this very core.
            std::thread::yield_now();
            away = now.elapsed();
        }
    }

    fn write(&self, worker: usize, message: &[u8]) -> Result<()> {
        let (length, body) = self.slot(worker)?;
        if message.len() > body.len() {
            refuse!(Value, "a message may have {} bytes; got {}", body.len(), message.len());
        }
        for (cells, bytes) in [(length, &(message.len() as u32).to_le_bytes()[..]), (body, message)]
        {
            cells.iter().zip(bytes).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
        }
        Ok(())
    }

    fn tags(&self) -> &[AtomicU8] {
        &self.memory[1..=self.count]
    }

    fn slot(&self, worker: usize) -> Result<(&[AtomicU8], &[AtomicU8])> {
        if worker >= self.count {
            refuse!(Value, "worker must be below {}; got {worker}", self.count);
        }
        let start = 1 + self.count + worker * self.slot_bytes;
        Ok(self.memory[start..][..self.slot_bytes].split_at(LENGTH_BYTES))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn messages_arrive_whole_and_each_round_has_a_last_answer() {
        const WORKERS: usize = 3;
        const ROUNDS: usize = 500;
        let memory: Vec<_> = (0..64).map(|_| AtomicU8::new(0)).collect();
        let mailboxes = &Mailboxes::new(&memory[..], WORKERS).unwrap();
        let (ring, bell) = mpsc::channel();
        std::thread::scope(|scope| {
            for worker in 0..WORKERS {
                let ring = ring.clone();
                scope.spawn(move || {
                    for _ in 0..ROUNDS {
                        while mailboxes.tag(worker) == ANSWERED {
                            mailboxes.watch(worker, Duration::from_micros(20));
                        }
                        let answer: Vec<_> = mailboxes.read(worker).unwrap().map(|b| !b).collect();
                        if mailboxes.answer(worker, &answer).unwrap() {
                            ring.send(()).unwrap();
                        }
                    }
                });
            }
            for round in 0..ROUNDS {
                let requests = [0, 1, 2].map(|worker| vec![round as u8; (round + worker) % 17]);
                mailboxes.post(&requests.each_ref().map(Vec::as_slice), 1).unwrap();
                while !mailboxes.all_answered() {
                    bell.recv().unwrap();
                }
                for (worker, request) in requests.iter().enumerate() {
                    assert!(mailboxes.read(worker).unwrap().eq(request.iter().map(|b| !b)));
                }
            }
        });
    }
}

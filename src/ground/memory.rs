//! The bytes that all open calls hold together, so that a crowd is shed before memory runs out.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{Error, Limit, Result};

#[derive(Debug)]
pub struct Memory {
    held: AtomicUsize,
    limit: usize,
}

/// A share of [`Memory`], given back on drop.
#[derive(Debug)]
pub struct Charge {
    memory: Arc<Memory>,
    bytes: usize,
}

impl Memory {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { held: AtomicUsize::new(0), limit })
    }

    pub fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// An empty share, to grow.
    pub fn account(self: &Arc<Self>) -> Charge {
        Charge { memory: Arc::clone(self), bytes: 0 }
    }

    pub fn charge(self: &Arc<Self>, bytes: usize) -> Result<Charge> {
        let mut charge = self.account();
        charge.grow(bytes)?;
        Ok(charge)
    }

    /// For memory that is in use already, so that later calls are shed in its place.
    pub fn charge_anyway(self: &Arc<Self>, bytes: usize) -> Charge {
        self.held.fetch_add(bytes, Relaxed);
        Charge { memory: Arc::clone(self), bytes }
    }
}

impl Charge {
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let Memory { held, limit } = &*self.memory;
        held.fetch_update(Relaxed, Relaxed, |held| held.checked_add(bytes).filter(|sum| sum <= limit))
            .map_err(|_| Error::Overloaded(Limit::new("held_bytes", *limit)))?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.memory.held.fetch_sub(self.bytes, Relaxed);
    }
}

//! What a timer measures.

use crate::cuda::{self, CudaError};
use std::fmt;
use std::time::{Duration, Instant};

/// The kind of time that the timers of a [`TimingPool`](crate::TimingPool) measure.
pub struct Clock(Kind);

enum Kind {
    Wall { origin: Instant },
    UserCpu,
    Device { origin: Instant, synchronize: Box<dyn Fn() + Send> },
}

impl Clock {
    /// Elapsed time.
    pub fn wall() -> Self {
        Self(Kind::Wall { origin: Instant::now() })
    }

    /// CPU time spent in user mode by all threads of this process.
    pub fn user_cpu() -> Self {
        Self(Kind::UserCpu)
    }

    /// Elapsed time that includes the work which a block has queued on an accelerator.
    ///
    /// `synchronize` must return once the device is idle. A timer calls it before it stops, and also
    /// before it starts, so that it is not charged with work queued earlier.
    pub fn device(synchronize: impl Fn() + Send + 'static) -> Self {
        Self(Kind::Device { origin: Instant::now(), synchronize: Box::new(synchronize) })
    }

    /// A [device clock](Self::device) that waits for the calling thread's current CUDA context.
    ///
    /// It loads the driver, `libcuda.so.1`, now: building needs no CUDA. A thread with no context
    /// has nothing to wait for.
    ///
    /// # Panics
    ///
    /// A timer panics if the driver reports a failure, such as that of an earlier kernel.
    pub fn cuda() -> Result<Self, CudaError> {
        cuda::synchronizer(cuda::DRIVER).map(Self::device)
    }

    /// The time since an arbitrary origin.
    pub(crate) fn read(&self) -> Duration {
        match &self.0 {
            Kind::Wall { origin } => origin.elapsed(),
            Kind::UserCpu => user_cpu_time(),
            Kind::Device { origin, synchronize } => {
                synchronize();
                origin.elapsed()
            }
        }
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self.0 {
            Kind::Wall { .. } => "Clock::wall",
            Kind::UserCpu => "Clock::user_cpu",
            Kind::Device { .. } => "Clock::device",
        })
    }
}

fn user_cpu_time() -> Duration {
    // SAFETY: `rusage` is plain integers, for which zero is valid, and `getrusage` writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    Duration::from_secs(usage.ru_utime.tv_sec as u64) + Duration::from_micros(usage.ru_utime.tv_usec as u64)
}

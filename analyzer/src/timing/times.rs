//! Durations, and the six categories into which a thread's wall time falls.

use bincode::{Decode, Encode};
use serde::{Serialize, Serializer};
use std::fmt;
use std::iter::Sum;
use std::ops::{AddAssign, Index, IndexMut};

/// Whole nanoseconds, so that parts add up exactly. It is serialised as seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Time(pub u64);

impl Time {
    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e9).round() as u64)
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// Zero if `whole` is.
    pub fn share_of(self, whole: Self) -> f64 {
        if whole.0 == 0 { 0.0 } else { self.0 as f64 / whole.0 as f64 }
    }

    /// The mean, if `self` is the sum of `count` times.
    pub fn per(self, count: usize) -> Self {
        Self(self.0 / count.max(1) as u64)
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

impl Sum for Time {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        Self(times.fold(0, |sum, time| sum.saturating_add(time.0)))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.seconds())
    }
}

/// Three significant digits and a unit.
impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = match self.0 {
            0 => return formatter.pad("0"),
            1..1_000 => return formatter.pad(&format!("{} ns", self.0)),
            1_000..999_500 => (self.0 as f64 / 1e3, "µs"),
            999_500..999_500_000 => (self.0 as f64 / 1e6, "ms"),
            _ => (self.seconds(), "s"),
        };
        let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
        formatter.pad(&format!("{value:.decimals$} {unit}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Compute,
    Transfer,
    LateSender,
    LateReceiver,
    CollectiveWait,
    Io,
}

impl Category {
    pub const ALL: [Self; 6] =
        [Self::Compute, Self::Transfer, Self::LateSender, Self::LateReceiver, Self::CollectiveWait, Self::Io];
    /// In the order in which they claim the time of a call that waits for several things.
    pub const WAITS: [Self; 3] = [Self::LateSender, Self::LateReceiver, Self::CollectiveWait];

    /// As in JSON and CSV.
    pub fn name(self) -> &'static str {
        Times::<Time>::NAMES[1 + self as usize]
    }
}

/// `wall` is the sum of the six categories. `overlap` is a part of `compute`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Encode, Decode)]
pub struct Times<T = Time> {
    pub wall: T,
    pub compute: T,
    pub transfer: T,
    pub late_sender: T,
    pub late_receiver: T,
    pub collective_wait: T,
    pub io: T,
    pub overlap: T,
}

impl<T> Times<T> {
    /// The names of [`Self::figures`], as in JSON.
    pub const NAMES: [&'static str; 8] =
        ["wall", "compute", "transfer", "late_sender", "late_receiver", "collective_wait", "io", "overlap"];

    pub fn figures(self) -> [T; 8] {
        let Self { wall, compute, transfer, late_sender, late_receiver, collective_wait, io, overlap } = self;
        [wall, compute, transfer, late_sender, late_receiver, collective_wait, io, overlap]
    }

    /// Makes each figure from its position in [`Self::figures`].
    pub(super) fn from_fn(figure: impl FnMut(usize) -> T) -> Self {
        let [wall, compute, transfer, late_sender, late_receiver, collective_wait, io, overlap] =
            std::array::from_fn(figure);
        Self { wall, compute, transfer, late_sender, late_receiver, collective_wait, io, overlap }
    }
}

impl Times {
    pub fn waiting(&self) -> Time {
        Category::WAITS.into_iter().map(|category| self[category]).sum()
    }

    /// All but the waits.
    pub fn working(&self) -> Time {
        Time(self.wall.0 - self.waiting().0)
    }

    pub fn in_mpi(&self) -> Time {
        Time(self.wall.0 - self.compute.0)
    }

    /// The mean, if `self` is the sum over `count` ranks or runs.
    pub fn per(&self, count: usize) -> Self {
        Self::from_fn(|figure| self.figures()[figure].per(count))
    }

    #[inline]
    pub(super) fn spend(&mut self, category: Category, time: Time) {
        self[category] += time;
        self.wall += time;
    }
}

impl AddAssign<&Self> for Times {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        Category::ALL.into_iter().for_each(|category| self[category] += other[category]);
        self.wall += other.wall;
        self.overlap += other.overlap;
    }
}

impl<'a> Sum<&'a Self> for Times {
    fn sum<I: Iterator<Item = &'a Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|times| sum += times);
        sum
    }
}

impl<T> Index<Category> for Times<T> {
    type Output = T;

    #[inline]
    fn index(&self, category: Category) -> &T {
        [&self.compute, &self.transfer, &self.late_sender, &self.late_receiver, &self.collective_wait, &self.io]
            [category as usize]
    }
}

impl IndexMut<Category> for Times {
    #[inline]
    fn index_mut(&mut self, category: Category) -> &mut Time {
        match category {
            Category::Compute => &mut self.compute,
            Category::Transfer => &mut self.transfer,
            Category::LateSender => &mut self.late_sender,
            Category::LateReceiver => &mut self.late_receiver,
            Category::CollectiveWait => &mut self.collective_wait,
            Category::Io => &mut self.io,
        }
    }
}

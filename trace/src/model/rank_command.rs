//! How a rank was started, by which the jobs of a script are known again in another run.

use std::fmt::Write;

/// In a run's folder: the [`JobOrder`] of an earlier run.
pub const JOB_ORDER_FILE: &str = ".job-order";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RankCommand {
    /// The size of the job, and then digests of the directory, of its last part and of each argument. Format 1 has none.
    pub words: Vec<u32>,
}

/// Commands of a run's jobs, each with the number of its job, from 1.
#[derive(Clone, Debug, Default)]
pub struct JobOrder(pub Vec<(usize, RankCommand)>);

impl RankCommand {
    /// How many words are the same, since some may be a seed or a temporary name. `None` for a job of another size.
    pub fn likeness(&self, other: &Self) -> Option<usize> {
        let same = self.words.iter().zip(&other.words).filter(|(own, theirs)| own == theirs);
        (self.words.first()? == other.words.first()?).then(|| same.count())
    }
}

impl JobOrder {
    pub fn parse(text: &str) -> Self {
        let row = |line: &str| {
            let mut numbers = line.split(' ').map_while(|word| word.parse::<u32>().ok());
            Some((numbers.next()? as usize, RankCommand { words: numbers.collect() }))
        };
        Self(text.lines().filter_map(row).collect())
    }

    /// A line for each row: the number, and the words.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for (number, command) in &self.0 {
            _ = write!(text, "{number}");
            command.words.iter().for_each(|word| _ = write!(text, " {word}"));
            text.push('\n');
        }
        text
    }

    /// The numbers of the jobs that are most like this one, in rising order.
    pub fn numbers_for(&self, own: &RankCommand) -> Vec<usize> {
        let best = self.0.iter().filter_map(|(_, other)| own.likeness(other)).max();
        let rows = self.0.iter().filter(|(_, other)| best.is_some() && own.likeness(other) == best);
        rows.map(|&(number, _)| number).collect()
    }
}

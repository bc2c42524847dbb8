//! Timings as a table.

use crate::Timings;
use std::fmt;

impl fmt::Display for Timings {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let whole: f64 = self.iter().filter(|(path, _)| path.len() == 1).map(|(_, timer)| timer.total()).sum();
        let label = |path: &[&str]| "  ".repeat(path.len() - 1) + path[path.len() - 1];
        let width = self.iter().map(|(path, _)| label(&path).chars().count()).fold("timer".len(), usize::max);

        write!(out, "{:width$} {:>7} {:>8}", "timer", "share", "count")?;
        for heading in ["total/s", "mean/s", "min/s", "max/s", "variance"] {
            write!(out, " {heading:>11}")?;
        }
        for (path, timer) in self.iter() {
            let share = if whole > 0.0 { 100.0 * timer.total() / whole } else { 0.0 };
            write!(out, "\n{:width$} {share:>6.1}% {:>8}", label(&path), timer.count())?;
            for seconds in [timer.total(), timer.mean(), timer.min(), timer.max()] {
                write!(out, " {seconds:>11.6}")?;
            }
            write!(out, " {:>11.2e}", timer.variance())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::Timings;

    #[test]
    fn the_table_indents_children_and_gives_shares_of_the_outermost_timers() {
        let mut timings = Timings::new();
        timings.add_at(&["fluid"], 1.0);
        timings.add_at(&["fluid"], 5.0);
        timings.add_at(&["heat"], 2.0);
        timings.add_at(&["fluid", "halo"], 1.0);
        let expected = "\
timer    share    count     total/s      mean/s       min/s       max/s    variance
fluid    75.0%        2    6.000000    3.000000    1.000000    5.000000      4.00e0
  halo   12.5%        1    1.000000    1.000000    1.000000    1.000000      0.00e0
heat     25.0%        1    2.000000    2.000000    2.000000    2.000000      0.00e0";
        assert_eq!(timings.to_string(), expected);
    }

    #[test]
    fn timers_that_measured_nothing_have_a_share_of_zero() {
        let mut timings = Timings::new();
        timings.add_at(&["idle"], 0.0);
        assert!(timings.to_string().contains(" 0.0% "));
    }
}

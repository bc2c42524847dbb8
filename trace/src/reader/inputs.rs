//! Turns the items of sound blocks into [`Inputs`].

use crate::DamageCause::{self, Inconsistent, Undecodable};
use crate::format::ENCODING;
use crate::{Frame, InputRecord, InputSite, Inputs, Readings, TraceName};

pub(super) fn decode(mut items: &[u8], inputs: &mut Inputs) -> Result<(), DamageCause> {
    while !items.is_empty() {
        let (record, length) = bincode::decode_from_slice(items, ENCODING).map_err(|_| Undecodable)?;
        items = &items[length..];
        add(record, inputs).ok_or(Inconsistent)?;
    }
    Ok(())
}

fn add(record: InputRecord, inputs: &mut Inputs) -> Option<()> {
    match record {
        InputRecord::Module(module) => inputs.modules.push(module),
        InputRecord::Site { kind, site } => {
            let is_defined = |frame: &Frame| match frame {
                Frame::Native { module, .. } => module.index() < inputs.modules.len(),
                Frame::Interpreted { .. } => true,
            };
            site.frames.iter().all(is_defined).then_some(())?;
            inputs.sites.push(InputSite { kind, site, is_early: inputs.rank.is_none(), readings: Readings::default() });
        }
        InputRecord::Time { site, skipped, changes } => {
            let Readings { times, details, skips, .. } = &mut inputs.sites.get_mut(site.index())?.readings;
            let (time, changes) = changes.split_first()?;
            (details.len() == times.len() * changes.len()).then_some(())?;
            for change in changes {
                let before = if times.is_empty() { 0 } else { details[details.len() - changes.len()] };
                details.push(before.wrapping_add(*change));
            }
            skips.extend((skipped > 0).then_some((times.len() as u32, skipped)));
            times.push(times.last().unwrap_or(&0).wrapping_add(*time));
        }
        InputRecord::Bytes { site, bytes } => inputs.sites.get_mut(site.index())?.readings.bytes.extend(bytes),
        InputRecord::Rank { trace, build } => inputs.rank = Some((TraceName::parse(&trace)?, build)),
    }
    Some(())
}

//! Where the bytes of a datatype lie.

use super::abi::Combiner;
use super::{Datatypes, Handle, Recipe};
use racetrace_trace::Layout;

/// The widest type whose bytes are found by trying.
const MOST_TRIED_BYTES: usize = 1 << 26;

/// Starts and lengths.
type Blocks = Vec<(i64, u64)>;

/// The blocks of one item, and the distance to the next.
struct Item {
    blocks: Blocks,
    stride: i64,
}

impl Datatypes {
    /// Those of `count` items, in rising order and with gaps between them. `None` if there are too many.
    pub fn blocks(&self, datatype: Handle, count: i64) -> Option<Blocks> {
        let mut blocks = Blocks::new();
        self.item(datatype)?.repeat(0, count, &mut blocks)?;
        blocks.sort_unstable();
        blocks.dedup_by(|next, last| {
            let distance = next.0.abs_diff(last.0);
            let touches = distance <= last.1;
            if touches {
                last.1 = last.1.max(distance.saturating_add(next.1));
            }
            touches
        });
        Some(blocks)
    }

    fn item(&self, datatype: Handle) -> Option<Item> {
        let (size, extent) = (self.size(datatype), self.extent(datatype));
        let blocks = match size {
            0 => Some(Blocks::new()),
            _ if size == extent.width => Some(vec![(extent.lowest as i64, size as u64)]),
            _ => {
                let recipe = self.recipe(datatype);
                let blocks = recipe.combiner.map_or_else(|| self.tried(datatype), |it| self.follow(it, &recipe));
                recipe.parts.into_iter().for_each(|part| self.release(part));
                blocks
            }
        };
        Some(Item { blocks: blocks?, stride: extent.stride as i64 })
    }

    fn follow(&self, combiner: Combiner, Recipe { numbers, parts, .. }: &Recipe) -> Option<Blocks> {
        use Combiner::*;
        let (mut item, mut blocks) = (self.item(*parts.first()?)?, Blocks::new());
        let number = |place: i64| numbers.get(usize::try_from(place).ok()?).copied();
        let unit = if matches!(combiner, Vector | Indexed | IndexedBlock) { item.stride } else { 1 };
        match combiner {
            Dup | Resized => blocks = item.blocks,
            Contiguous => item.repeat(0, number(0)?, &mut blocks)?,
            Subarray => {
                blocks = subarray(item, numbers, number(numbers.len() as i64 - 1)? == self.mpi.abi.order_c.into())?
            }
            Vector | Hvector | Indexed | Hindexed | IndexedBlock | HindexedBlock | Struct => {
                let count = number(0)?;
                for place in 0..count {
                    let (length, start) = match combiner {
                        Vector | Hvector => (number(1)?, number(2)?.checked_mul(place)?),
                        IndexedBlock | HindexedBlock => (number(1)?, number(2 + place)?),
                        _ => (number(1 + place)?, number(1 + count + place)?),
                    };
                    if combiner == Struct && place > 0 {
                        item = self.item(*parts.get(place as usize)?)?;
                    }
                    item.repeat(start.checked_mul(unit)?, length, &mut blocks)?;
                }
            }
        }
        Some(blocks)
    }

    /// Unpacks ones over zeros, for a distributed array or a predefined pair with a gap.
    fn tried(&self, datatype: Handle) -> Option<Blocks> {
        let extent = Some(self.extent(datatype)).filter(|extent| extent.width <= MOST_TRIED_BYTES)?;
        let (copy, mut memory) = (self.copy(datatype, extent)?, vec![0_u8; extent.width]);
        // SAFETY: the memory is as wide as the type.
        let is_filled = unsafe { self.unpack(&vec![1; self.size(datatype)], copy, &mut memory) };
        self.release(copy);
        let mut end = extent.lowest as i64;
        let block = |run: &[u8]| {
            end += run.len() as i64;
            (run[0] != 0).then_some((end - run.len() as i64, run.len() as u64))
        };
        is_filled.then(|| memory.chunk_by(|a, b| a == b).filter_map(block).collect())
    }
}

/// `numbers` are the count of dimensions, and then their sizes, subsizes and starts.
fn subarray(mut item: Item, numbers: &[i64], is_row_major: bool) -> Option<Blocks> {
    let dimensions = usize::try_from(*numbers.first()?).ok()?;
    for turn in 0..dimensions {
        let dimension = if is_row_major { dimensions - 1 - turn } else { turn };
        let [size, length, start] = [0, 1, 2].map(|list| numbers.get(1 + list * dimensions + dimension).copied());
        let mut blocks = Blocks::new();
        item.repeat(start?.checked_mul(item.stride)?, length?, &mut blocks)?;
        item = Item { blocks, stride: item.stride.checked_mul(size?)? };
    }
    Some(item.blocks)
}

impl Item {
    /// Appends the blocks of `count` items from `start` on.
    fn repeat(&self, start: i64, count: i64, all: &mut Blocks) -> Option<()> {
        let count = u64::try_from(count).ok()?;
        match self.blocks[..] {
            _ if count == 0 || self.blocks.is_empty() => {}
            [(first, bytes)] if bytes == self.stride as u64 => {
                all.push((start.checked_add(first)?, bytes.checked_mul(count)?))
            }
            _ if count.saturating_mul(self.blocks.len() as u64) > Layout::MOST_BLOCKS => return None,
            _ => {
                for origin in (0..count as i64).map(|place| start.wrapping_add(place.wrapping_mul(self.stride))) {
                    all.extend(self.blocks.iter().map(|&(first, bytes)| (origin.wrapping_add(first), bytes)));
                }
            }
        }
        (all.len() as u64 <= Layout::MOST_BLOCKS).then_some(())
    }
}

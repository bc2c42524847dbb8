//! Finds which call sites of two builds are the same call. The surest evidence is used first, and each
//! step sees only what the steps before it left. `docs/diff.md` lists them.

use super::calls::{ChangeKind, Judge, Pair};
use super::census::Site;
use crate::ids::FxIndexMap;
use std::hash::Hash;
use std::mem::take;
use std::path::Path;

struct Pairing<'a, 'j> {
    judge: &'j Judge<'a>,
    pairs: Vec<Pair<'a>>,
    /// What has no partner yet.
    left: Pair<'a>,
}

/// Every site is in one pair, which may lack a side.
pub(super) fn pair_sites<'a>(judge: &Judge<'a>) -> Vec<Pair<'a>> {
    let mut pairing = Pairing { judge, pairs: Vec::new(), left: Pair::default() };
    // Code that both sides ran has not moved, so a site of it without a partner is truly new or gone.
    let (mut fixed, mut loose) = (Pair::default(), Pair::default());
    for side in [0, 1] {
        (fixed.0[side], loose.0[side]) =
            judge.censuses[side].sites().partition(|site| judge.censuses[1 - side].has_code_of(site));
    }
    pairing.left = fixed;
    pairing.one_to_one(|site| Some(&site.place));
    let unpaired_fixed = singles(std::mem::replace(&mut pairing.left, loose));

    pairing.by_source();
    pairing.by_behaviour();
    pairing.by_likeness();
    let Pairing { mut pairs, left, .. } = pairing;
    pairs.extend(singles(left));
    let pairs = absorb_moves(judge, pairs, |site| site.place.function.clone());
    let mut pairs = absorb_moves(judge, pairs, |_| ());
    pairs.extend(unpaired_fixed);
    pairs
}

impl<'a> Pairing<'a, '_> {
    fn by_source(&mut self) {
        self.one_to_one(|site| Some((file_name(site)?, function(site), &site.excerpt.as_ref()?.lines)));
        self.one_to_one(|site| Some((function(site)?, site.text()?, behaviour(site))));
        self.one_to_one(|site| Some((function(site)?, site.text()?)));
        self.one_to_one(|site| Some((file_name(site)?, site.text()?)));
    }

    fn by_behaviour(&mut self) {
        self.one_to_one(|site| Some((function(site)?, behaviour(site), site.route)));
        self.one_to_one(|site| Some((behaviour(site), site.route, &site.neighbours)));
        self.pool_if_equal(|site| Some((function(site)?, site.route)));
        self.pool_if_equal(|site| Some(site.route));
        self.pool_if_equal(|_| Some(()));
        // Of several that are alike, those that come first are paired, and the others are new or gone.
        for side in [0, 1] {
            let neighbour = |site: &'a Site| Some((behaviour(site), site.route, &site.neighbours[side]));
            self.step(neighbour, |group| Some(zipped(group)));
        }
        self.step(|site| Some((behaviour(site), site.route)), |group| Some(zipped(group)));
        self.one_to_one(|site| Some(behaviour(site)));
    }

    /// What is left has changed, in its line and in what it does.
    fn by_likeness(&mut self) {
        self.pool_if_as_many(|site| Some((function(site), site.route)));
        self.pool_if_as_many(|site| Some(site.route));
        self.one_to_one(|site| Some((function(site)?, site.route, &site.neighbours)));
        self.one_to_one(|site| Some((function(site)?, site.route)));
        self.pool_if_related(function);
        self.pool_if_related(|site| Some((site.route, &site.neighbours)).filter(|_| site.place.line.is_none()));
        self.pool_if_related(|site| Some(site.route));
        self.pool_if_related(|_| Some(()));
    }

    /// Pairs in their order the sites that share a key, if both sides have as many.
    fn one_to_one<K: Hash + Eq>(&mut self, key: impl Fn(&'a Site) -> Option<K>) {
        self.step(key, |group| (group.0[0].len() == group.0[1].len()).then(|| zipped(group)));
    }

    /// A compiler makes several calls of one by unrolling and inlining, and one of several by merging branches.
    fn pool_if_equal<K: Hash + Eq>(&mut self, key: impl Fn(&'a Site) -> Option<K>) {
        let judge = self.judge;
        self.step(key, |group| {
            (judge.compares_counts(group) && judge.changes(group).is_empty()).then(|| vec![take(group)])
        });
    }

    /// The same for calls whose sizes or partners have changed.
    fn pool_if_as_many<K: Hash + Eq>(&mut self, key: impl Fn(&'a Site) -> Option<K>) {
        let judge = self.judge;
        self.step(key, |group| {
            let [before, after] = &group.0;
            let is_spread = before.len() != after.len() && before.iter().all(|it| may_be_one_call(it, after[0]));
            let is_as_many = || judge.changes(group).iter().all(|change| change.kind != ChangeKind::Count);
            (is_spread && judge.compares_counts(group) && is_as_many()).then(|| vec![take(group)])
        });
    }

    fn pool_if_related<K: Hash + Eq>(&mut self, key: impl Fn(&'a Site) -> Option<K>) {
        self.step(key, |group| {
            let all = take(group);
            let mut related = Pair::default();
            for side in [0, 1] {
                let is_related = |site: &&Site| all.0[1 - side].iter().any(|other| may_be_one_call(site, other));
                (related.0[side], group.0[side]) = all.0[side].iter().copied().partition(is_related);
            }
            let is_even = related.0[0].len() == related.0[1].len();
            Some(if is_even { zipped(&mut related) } else { vec![related] })
        });
    }

    /// `choose` takes its pairs out of each group of sites that share their MPI function and a key.
    fn step<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&'a Site) -> Option<K>,
        choose: impl Fn(&mut Pair<'a>) -> Option<Vec<Pair<'a>>>,
    ) {
        let mut groups = FxIndexMap::<_, Pair<'a>>::default();
        for (side, sites) in take(&mut self.left).0.into_iter().enumerate() {
            for site in sites {
                groups.entry(key(site).map(|key| (&site.call, key))).or_default().0[side].push(site);
            }
        }
        for (_, group) in groups.iter_mut().filter(|(key, group)| key.is_some() && !group.is_one_sided()) {
            self.pairs.extend(choose(group).unwrap_or_default());
        }
        self.left = Pair::merged(groups.into_values());
        self.left.0.iter_mut().for_each(|sites| sites.sort_by_key(|site| site.number));
    }
}

/// Takes as many pairs as there are. Addresses do not follow the source, so without lines the order of calling decides.
fn zipped<'a>(group: &mut Pair<'a>) -> Vec<Pair<'a>> {
    if group.0.iter().flatten().all(|site| site.place.line.is_some()) {
        group.0.iter_mut().for_each(|sites| sites.sort_by_key(|&site| (file_name(site), site.place.line)));
    }
    let [before, after] = &mut group.0;
    let count = before.len().min(after.len());
    before.drain(..count).zip(after.drain(..count)).map(|(a, b)| Pair([vec![a], vec![b]])).collect()
}

fn singles(Pair([before, after]): Pair<'_>) -> Vec<Pair<'_>> {
    let removed = before.into_iter().map(|site| Pair([vec![site], Vec::new()]));
    removed.chain(after.into_iter().map(|site| Pair([Vec::new(), vec![site]]))).collect()
}

/// Where a site is gone and another has gained exactly its calls, the calls have only moved.
fn absorb_moves<'a, K: Hash + Eq>(judge: &Judge<'a>, pairs: Vec<Pair<'a>>, key: impl Fn(&Site) -> K) -> Vec<Pair<'a>> {
    let (changed, mut kept): (Vec<_>, Vec<_>) = pairs.into_iter().partition(|pair| !judge.changes(pair).is_empty());
    let mut groups = FxIndexMap::<_, Vec<Pair<'a>>>::default();
    changed.into_iter().for_each(|pair| groups.entry((&pair.shown().call, key(pair.shown()))).or_default().push(pair));
    for group in groups.into_values() {
        let all = Pair::merged(group.iter().cloned());
        let has_moved = group.iter().any(|pair| pair.0[0].len() != pair.0[1].len())
            && judge.compares_counts(&all)
            && judge.changes(&all).is_empty();
        kept.extend(if has_moved { vec![all] } else { group });
    }
    kept
}

/// A call that ends its function may leave no frame, and then shows at the line of its caller.
fn may_be_one_call(a: &Site, b: &Site) -> bool {
    let stands_for = |outer: &Site, inner: &Site| {
        let name = outer.call.trim_start_matches("MPI_").to_lowercase();
        let mut callers = inner.callers.iter().filter_map(|caller| caller.stack.get(1));
        !outer.text().is_some_and(|text| text.to_lowercase().contains(&name))
            && callers.any(|caller| caller.function == outer.place.function)
    };
    function(a).zip(function(b)).is_none_or(|(a, b)| a == b) || stands_for(a, b) || stands_for(b, a)
}

fn function(site: &Site) -> Option<&str> {
    site.place.function.as_deref()
}

fn file_name(site: &Site) -> Option<&std::ffi::OsStr> {
    Path::new(site.place.file.as_ref()?).file_name()
}

/// What it did in the first run.
fn behaviour(site: &Site) -> impl Hash + Eq {
    let tally = &site.tallies[0];
    (!site.is_timed).then(|| (tally.shares.clone(), tally.links.clone()))
}

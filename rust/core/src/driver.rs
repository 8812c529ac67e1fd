//! The one Monte Carlo driver: resumable, stopping early, and parallel over nulls.
//!
//! Replicate r of a null always comes from block r / 32 of that null's stream, so a run that is
//! stopped and resumed, or split between threads or machines, sees the same replicates.

use rayon::prelude::*;

use crate::error::require;
use crate::{Context, Error, LANES, Lanes, Result};

/// A source of simulated scores. It has one or more scores, all from the same replicates.
pub trait Null {
    /// The number of its scores.
    fn scores(&self) -> usize {
        1
    }

    /// Simulate a block and write each score to `scores`.
    ///
    /// Only scores that reach their entry of `bars` matter: lower ones may be reported as anything
    /// lower, and a score whose bar is `None` may be skipped.
    fn draw(&mut self, block: u64, bars: &[Option<f64>], scores: &mut [Lanes<f64>]) -> Result<()>;

    /// From now on, let a score that reaches its bar be reported as anything that does.
    fn settle_for_bars(&mut self) {}

    /// Whether it can be shown, without replicates, that at most this share of them reach a bar.
    fn is_rarer_than(&mut self, _share: f64, _score: usize, _bar: f64) -> bool {
        false
    }

    /// The digit counts of a block, for a null that was prepared for a single trader.
    fn counts(&mut self, block: u64) -> &[Lanes<u32>];

    /// Add those counts to `all`, replicate after replicate.
    fn push_counts(&mut self, block: u64, all: &mut Vec<u32>) {
        let counts = self.counts(block);
        all.extend((0..LANES).flat_map(|lane| counts.iter().map(move |cell| cell[lane])));
    }
}

/// One observed score, and how it has fared against its null so far.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Comparison {
    /// Which of the null's scores this is compared with.
    pub score: usize,
    /// The trader's own score.
    pub observed: f64,
    /// The log likelihood ratio behind the score, less a charge for fitting. It breaks ties.
    pub departure: f64,
    /// Replicates compared so far.
    pub replicates: u64,
    /// How many of them reached the observed score.
    pub exceedances: u64,
    /// The critical value, if the rule asked for one, or else NaN.
    pub critical: f64,
}

impl Comparison {
    /// A comparison that has seen no replicates.
    pub fn new(score: usize, observed: f64, departure: f64) -> Self {
        Self { score, observed, departure, replicates: 0, exceedances: 0, critical: f64::NAN }
    }

    /// The p-value so far, which is never 0.
    ///
    /// With b exceedances in t replicates it is h/(t + h - b). In an open-ended run, h is the number
    /// of exceedances to stop at, which is valid whenever the run ends (Fischer, Barry and Ramdas,
    /// arXiv 2404.15586). A run that ended for good short of that has h = b + 1, which gives the
    /// usual (b + 1)/(t + 1).
    pub fn p_value(&self, rule: &StoppingRule) -> f64 {
        let h = if rule.open_ended { rule.stop_at } else { rule.stop_at.min(self.exceedances + 1) };
        h as f64 / (self.replicates + h - self.exceedances) as f64
    }

    /// The lowest score that ties with the observed one, allowing for rounding error.
    fn bar(&self) -> f64 {
        self.observed * (1.0 - 1e-11f64.copysign(self.observed)) - 1e-14
    }

    #[inline]
    fn compare(&mut self, first: u64, scores: &Lanes<f64>, rule: &StoppingRule) {
        let (from, to) =
            (self.replicates.saturating_sub(first), (rule.until - first).min(LANES as u64));
        if from >= to {
            return;
        }
        let (bar, scores) = (self.bar(), &scores[from as usize..to as usize]);
        let reached = scores.iter().filter(|&&score| score >= bar).count() as u64;
        let lacking = rule.stop_at - self.exceedances;
        self.replicates += if reached < lacking {
            scores.len()
        } else {
            let mut reaching = (1..).zip(scores).filter(|&(_, &score)| score >= bar);
            reaching.nth(lacking as usize - 1).expect("enough scores reach the bar").0
        } as u64;
        self.exceedances += reached.min(lacking);
    }

    /// Whether a further run could still lower the p-value.
    pub fn is_unsettled(&self, rule: &StoppingRule) -> bool {
        rule.open_ended && self.exceedances < rule.stop_at
    }

    fn is_running(&self, rule: &StoppingRule) -> bool {
        self.exceedances < rule.stop_at && self.replicates < rule.until
    }
}

/// How far to run.
#[derive(Debug, Clone, Copy)]
pub struct StoppingRule {
    /// The number of replicates to reach.
    pub until: u64,
    /// The number of exceedances at which a comparison stops early (Besag and Clifford 1991).
    pub stop_at: u64,
    /// If not 0, the critical value is the simulated score with this rank from the top.
    pub critical_rank: usize,
    /// Whether the run may be taken further after a look at its p-values.
    pub open_ended: bool,
}

impl StoppingRule {
    /// The `stop_at` of a run with a fixed number of replicates.
    pub const NEVER: u64 = 1 << 63;
}

/// The highest scores seen, enough of them to know the one of a given rank.
#[derive(Clone)]
struct Top {
    scores: Vec<f64>,
    floor: f64,
}

impl Top {
    fn add(&mut self, scores: &[f64], rank: usize) {
        self.scores.extend(scores.iter().filter(|&&score| score > self.floor));
        if self.scores.len() >= 2 * rank {
            self.settle(rank);
        }
    }

    fn settle(&mut self, rank: usize) -> f64 {
        if self.scores.len() >= rank {
            self.floor = *self.scores.select_nth_unstable_by(rank - 1, |a, b| b.total_cmp(a)).1;
            self.scores.truncate(rank);
        }
        self.floor
    }
}

/// Compare scores with replicates of their null, until the rule stops each of them.
pub fn run(
    null: &mut dyn Null,
    comparisons: &mut [Comparison],
    rule: &StoppingRule,
    context: &Context,
) -> Result<()> {
    let score_count = null.scores();
    let mut scores = vec![[0.0; LANES]; score_count];
    let mut bars = vec![None; score_count];
    let mut tops = vec![Top { scores: Vec::new(), floor: f64::NEG_INFINITY }; score_count];
    let mut running: Vec<&mut Comparison> =
        comparisons.iter_mut().filter(|comparison| comparison.is_running(rule)).collect();
    let mut block =
        running.iter().map(|comparison| comparison.replicates).min().unwrap_or(0) / LANES as u64;
    while !running.is_empty() {
        context.check()?;
        bars.fill(None);
        for comparison in &running {
            let floor =
                if rule.critical_rank > 0 { tops[comparison.score].floor } else { f64::INFINITY };
            bars[comparison.score] =
                Some(comparison.bar().min(bars[comparison.score].unwrap_or(floor)));
        }
        null.draw(block, &bars, &mut scores)?;
        let first = block * LANES as u64;
        if rule.critical_rank > 0 {
            let used = (rule.until - first).min(LANES as u64) as usize;
            tops.iter_mut()
                .zip(&scores)
                .for_each(|(top, scores)| top.add(&scores[..used], rule.critical_rank));
        }
        running.retain_mut(|comparison| {
            comparison.compare(first, &scores[comparison.score], rule);
            comparison.is_running(rule)
        });
        block += 1;
    }
    if rule.critical_rank > 0 {
        let criticals: Vec<f64> =
            tops.iter_mut().map(|top| top.settle(rule.critical_rank)).collect();
        comparisons
            .iter_mut()
            .for_each(|comparison| comparison.critical = criticals[comparison.score]);
    }
    Ok(())
}

/// Run one trader's scores. While no replicate reaches the most extreme of them, that one has the
/// smallest p-value whatever the others show, so they wait.
///
/// If less than one of all the replicates can be expected to reach it, they count as run. The p-value
/// is then `stop_at` times the exact one or more, and running them would have changed it by a trifle.
fn run_leader_first(
    null: &mut dyn Null,
    comparisons: &mut [Comparison],
    rule: &StoppingRule,
    context: &Context,
) -> Result<()> {
    // By then, a score that is still running has a p-value under 0.5%.
    let start = StoppingRule { until: rule.until.min(rule.stop_at.saturating_mul(205)), ..*rule };
    run(null, comparisons, &start, context)?;
    let unreached = comparisons.iter_mut().filter(|own| own.exceedances == 0);
    if let Some(leader) = unreached.min_by(|a, b| b.departure.total_cmp(&a.departure)) {
        if leader.is_running(rule)
            && null.is_rarer_than(1.0 / rule.until as f64, leader.score, leader.bar())
        {
            leader.replicates = rule.until;
        }
        run(null, std::slice::from_mut(leader), &StoppingRule { stop_at: 1, ..*rule }, context)?;
        if leader.exceedances == 0 {
            return Ok(());
        }
    }
    run(null, comparisons, rule, context)
}

/// What a test saw in one trader, beside its scores.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Sample {
    /// The values tested. With none, the trader's comparisons do not run.
    pub tested: u32,
    /// The units that the null takes as independent.
    pub groups: u32,
    /// The cell with the most telling excess.
    pub peak_cell: u32,
    /// The cell of the first digit with the most telling excess, for tests that score both.
    pub peak_first_cell: u32,
    /// The trader's p-value is no smaller than this, whatever the replicates show.
    pub least_p: f64,
}

/// A null, and the traders to be compared with it.
pub struct Prepared<'a> {
    /// The null they share.
    pub null: Box<dyn Null + 'a>,
    /// One entry per trader.
    pub samples: Vec<Sample>,
    /// [`TraderTest::scores`] entries per trader.
    pub comparisons: Vec<Comparison>,
}

/// A test of one trader at a time.
pub trait TraderTest: Sync {
    /// The number of scores per trader.
    fn scores(&self) -> usize {
        1
    }

    /// Traders of one family are prepared together, so that they can share replicates.
    fn family(&self, trader: usize) -> u64 {
        trader as u64
    }

    /// Traders with the same name have the very same null. They are always of one family.
    fn null_name(&self, trader: usize) -> u64 {
        self.family(trader)
    }

    /// Score some traders of one family and set up their null.
    fn prepare(&self, traders: &[usize], context: &Context) -> Result<Prepared<'_>>;

    /// A way to give each thread its own copy of one trader's null.
    fn null_maker<'a>(&'a self, trader: usize, context: &'a Context) -> Result<NullMaker<'a>> {
        Ok(Box::new(move || {
            let prepared = self.prepare(&[trader], context)?;
            (prepared.samples[0].tested > 0).then_some(prepared.null).ok_or(Error::NothingToTest)
        }))
    }
}

/// See [`TraderTest::null_maker`].
pub type NullMaker<'a> = Box<dyn Fn() -> Result<Box<dyn Null + 'a>> + Sync + 'a>;

/// Run the traders as far as `rule` says, and return their samples and comparisons in the order given.
///
/// `resumed` holds the replicates and exceedances of each comparison so far, or is empty at the start.
pub fn advance(
    test: &dyn TraderTest,
    traders: &[usize],
    resumed: &[(u64, u64)],
    rule: &StoppingRule,
    context: &Context,
) -> Result<(Vec<Sample>, Vec<Comparison>)> {
    let scores = test.scores();
    require(
        resumed.is_empty() || resumed.len() == traders.len() * scores,
        "each comparison needs one state",
    )?;
    let mut order: Vec<(u64, usize)> =
        traders.par_iter().enumerate().map(|(at, &trader)| (test.family(trader), at)).collect();
    order.par_sort_unstable();
    // With nothing to simulate there is nothing to share, and large families can be split.
    let most = if rule.until == 0 { 256 } else { usize::MAX };
    let families: Vec<_> =
        order.chunk_by(|a, b| a.0 == b.0).flat_map(|family| family.chunks(most)).collect();
    let outcomes = families.par_iter().with_max_len(families.len() / 1024 + 1).map(|family| {
        context.check()?;
        let members: Vec<usize> = family.iter().map(|&(_, at)| traders[at]).collect();
        let Prepared { mut null, samples, mut comparisons } = test.prepare(&members, context)?;
        if !resumed.is_empty() {
            let states = family.iter().flat_map(|&(_, at)| &resumed[at * scores..][..scores]);
            comparisons.iter_mut().zip(states).for_each(|(comparison, &state)| {
                (comparison.replicates, comparison.exceedances) = state
            });
        }
        if samples.iter().any(|sample| sample.tested > 0) {
            // No more replicates than can bring the p-value down to its least.
            let enough = 2.0 * scores as f64 * rule.stop_at as f64 / samples[0].least_p;
            let rule = StoppingRule { until: rule.until.min(enough as u64), ..*rule };
            if rule.critical_rank == 0 && members.len() == 1 {
                null.settle_for_bars();
            }
            if rule.open_ended && scores > 1 && members.len() == 1 {
                run_leader_first(null.as_mut(), &mut comparisons, &rule, context)?;
            } else {
                run(null.as_mut(), &mut comparisons, &rule, context)?;
            }
        }
        context.finished(members.len());
        Ok((samples, comparisons))
    });
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?;
    let mut samples = vec![Sample::default(); traders.len()];
    let mut comparisons = vec![Comparison::new(0, f64::NAN, 0.0); traders.len() * scores];
    for (family, (own_samples, own_comparisons)) in families.iter().zip(outcomes) {
        for (member, &(_, at)) in family.iter().enumerate() {
            samples[at] = own_samples[member];
            comparisons[at * scores..][..scores]
                .copy_from_slice(&own_comparisons[member * scores..][..scores]);
        }
    }
    Ok((samples, comparisons))
}

/// Gather something from each of the first `blocks` blocks of a trader's null, on all threads.
fn map_blocks<T: Send>(
    test: &dyn TraderTest,
    trader: usize,
    blocks: u64,
    gather: impl Fn(&mut dyn Null, u64, &mut Vec<T>) -> Result<()> + Sync,
    context: &Context,
) -> Result<Vec<T>> {
    let make_null = test.null_maker(trader, context)?;
    let stride = blocks.div_ceil(rayon::current_num_threads() as u64).max(8);
    let pieces = (0..blocks.div_ceil(stride)).into_par_iter().map(|piece| {
        let (mut null, mut gathered) = (make_null()?, Vec::new());
        for block in piece * stride..blocks.min((piece + 1) * stride) {
            context.check()?;
            gather(null.as_mut(), block, &mut gathered)?;
        }
        Ok(gathered)
    });
    pieces.try_reduce(Vec::new, |mut all, mut piece| {
        all.append(&mut piece);
        Ok(all)
    })
}

/// The first `replicates` simulated scores of a trader, replicate after replicate.
pub fn null_scores(
    test: &dyn TraderTest,
    trader: usize,
    replicates: usize,
    context: &Context,
) -> Result<Vec<f64>> {
    let width = test.scores();
    let bars = vec![Some(f64::NEG_INFINITY); width];
    let gather = |null: &mut dyn Null, block, all: &mut Vec<f64>| {
        let mut scores = vec![[0.0; LANES]; width];
        null.draw(block, &bars, &mut scores)?;
        match scores.as_slice() {
            [only] => all.extend_from_slice(only),
            _ => {
                all.extend((0..LANES).flat_map(|lane| scores.iter().map(move |score| score[lane])))
            }
        }
        Ok(())
    };
    let mut all = map_blocks(test, trader, replicates.div_ceil(LANES) as u64, gather, context)?;
    all.truncate(replicates * width);
    Ok(all)
}

/// The simulated digit counts of a trader in `blocks` blocks, replicate after replicate.
pub fn null_counts(
    test: &dyn TraderTest,
    trader: usize,
    blocks: u64,
    context: &Context,
) -> Result<Vec<u32>> {
    let gather = |null: &mut dyn Null, block, all: &mut Vec<u32>| {
        null.push_counts(block, all);
        Ok(())
    };
    map_blocks(test, trader, blocks, gather, context)
}

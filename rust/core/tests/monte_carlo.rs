//! The samplers have the right laws, and a seed fixes every result.

use std::sync::Arc;

use fearless_simd::Level;
use newcomb_core::by_trader::{ByTrader, Columns};
use newcomb_core::digits::Digits;
use newcomb_core::driver::{Comparison, StoppingRule, TraderTest, advance, null_scores};
use newcomb_core::nulls::{BasketTest, Counts, ExactTest, GoodLaws, MarketTest};
use newcomb_core::pools::{Pools, Precision};
use newcomb_core::rescaling::RescalingTest;
use newcomb_core::sampling::{CellLaw, GoodPicker, GoodWeights, MultinomialSum, Seed};
use newcomb_core::scorer::Scorer;
use newcomb_core::shape::Cut;
use newcomb_core::statistic::Statistic;
use newcomb_core::{Context, Error, LANES};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

const GOODS: usize = 12;

/// Every test, on traders with these numbers of rows.
fn tests(seed: u64, sizes: &[usize], digits: Digits) -> Vec<Box<dyn TraderTest>> {
    let mut rng = Seed(seed).rng();
    let traders: Vec<u32> =
        (0..).zip(sizes).flat_map(|(trader, &size)| vec![trader; size]).collect();
    let goods: Vec<u32> = (0..traders.len())
        .map(|row| if row < GOODS { row as u32 } else { rng.random_range(0..4) })
        .collect();
    let quantities: Vec<f64> =
        traders.iter().map(|_| rng.random_range(1.0..30.0f64).powi(2)).collect();
    let values: Vec<f64> =
        quantities.iter().map(|quantity| quantity * rng.random_range(3.0..40.0)).collect();
    let columns =
        Columns { traders: &traders, goods: &goods, quantities: &quantities, values: &values };
    let by_trader = Arc::new(ByTrader::new(columns, (0..sizes.len() as u64).collect()).unwrap());
    let context = Context::default();
    let laws = Pools::new(columns, GOODS, &context)
        .unwrap()
        .laws(digits, Precision::new(2).unwrap(), &context)
        .unwrap();
    let laws = Arc::new(GoodLaws::new(&laws, digits.cells()).unwrap());
    let scorer = Arc::new(Scorer::fixed(Statistic::ChiSquare, &digits.benford()).unwrap());
    let (counts, seed) = (Counts::Traders(by_trader.clone(), digits), Seed(seed));
    let (each, weights): (Vec<u32>, _) =
        ((0..GOODS as u32).collect(), GoodWeights::new(vec![1.0; GOODS]).unwrap());
    vec![
        Box::new(ExactTest::new(counts.clone(), scorer.clone(), seed, false).unwrap()),
        Box::new(
            MarketTest::new(
                counts,
                by_trader.distinct(&each).unwrap(),
                laws.clone(),
                weights,
                scorer.clone(),
                seed,
            )
            .unwrap(),
        ),
        Box::new(
            BasketTest::new(by_trader.clone(), digits, laws, each.into(), scorer, seed).unwrap(),
        ),
        Box::new(RescalingTest { by_trader, cut: Cut::default(), seed }),
    ]
}

fn states(comparisons: &[Comparison]) -> Vec<(u64, u64)> {
    comparisons.iter().map(|comparison| (comparison.replicates, comparison.exceedances)).collect()
}

fn levels() -> Vec<Level> {
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        Level::new()
            .as_sse4_2()
            .map(Level::Sse4_2)
            .into_iter()
            .chain(Level::new().as_avx2().map(Level::Avx2)),
    );
    levels.dedup_by_key(|level| format!("{level:?}"));
    levels
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn vector_and_scalar_paths_agree(seed: u64, size in 20..9000usize, pairs: bool) {
        for test in tests(seed, &[size, 40], if pairs { Digits::FirstTwo } else { Digits::First }) {
            for trader in 0..2 {
                let scores = |level| null_scores(test.as_ref(), trader, 500, &Context::with_level(level)).unwrap();
                let scalar = scores(Level::fallback());
                for level in levels() {
                    prop_assert_eq!(&scores(level), &scalar);
                }
            }
        }
    }

    #[test]
    fn stopping_resuming_and_company_change_nothing(seed: u64, pause in 1..700u64) {
        let (context, rule) = (Context::default(), StoppingRule { until: 700, stop_at: 40, critical_rank: 0, open_ended: true });
        let everyone = [0, 1, 2, 3, 4];
        for test in tests(seed, &[60, 60, 200, 25, 5000], Digits::First) {
            let test = test.as_ref();
            let (_, whole) = advance(test, &everyone, &[], &rule, &context).unwrap();
            let (_, paused) = advance(test, &everyone, &[], &StoppingRule { until: pause, ..rule }, &context).unwrap();
            let (_, resumed) = advance(test, &everyone, &states(&paused), &rule, &context).unwrap();
            prop_assert_eq!(states(&resumed), states(&whole));
            for (trader, comparisons) in whole.chunks(test.scores()).enumerate() {
                let null = null_scores(test, trader, 700, &context).unwrap();
                for (score, comparison) in comparisons.iter().enumerate() {
                    let seen = null.iter().skip(score).step_by(test.scores()).take(comparison.replicates as usize);
                    let reached = seen.filter(|&&simulated| simulated >= comparison.observed - 1e-9).count();
                    prop_assert_eq!(reached as u64, comparison.exceedances);
                }
            }
        }
    }
}

/// Each cell's mean and variance, and one covariance, are within five standard errors of the
/// multinomial's. Over about 1,500 comparisons, a correct sampler would fail once in 1,000 seeds.
#[test]
fn multinomial_moments_on_every_path() {
    const BLOCKS: u64 = 1500;
    let draws = (BLOCKS as usize * LANES) as f64;
    for digits in [Digits::First, Digits::Second, Digits::FirstTwo] {
        for size in [30, 399, 401, 3_000, 70_000, 1_000_000, 2_000_000_000] {
            let law = digits.benford();
            let sampler = MultinomialSum::new([(&CellLaw::new(&law).unwrap(), size)]);
            let (n, mut sums, mut squares, mut cross) =
                (f64::from(size), vec![0.0; law.len()], vec![0.0; law.len()], 0.0);
            for block in 0..BLOCKS {
                let mut counts = vec![[0; LANES]; law.len()];
                sampler.add(Level::new(), Seed(size.into()).branch(block), &mut counts);
                for lane in 0..LANES {
                    assert_eq!(counts.iter().map(|cell| cell[lane]).sum::<u32>(), size);
                    let z = |cell: usize| {
                        (f64::from(counts[cell][lane]) - n * law[cell])
                            / (n * law[cell] * (1.0 - law[cell])).sqrt()
                    };
                    (0..law.len()).for_each(|cell| {
                        (sums[cell], squares[cell]) =
                            (sums[cell] + z(cell), squares[cell] + z(cell).powi(2))
                    });
                    cross += z(0) * z(1);
                }
            }
            for cell in 0..law.len() {
                let spread = (2.0 + 1.0 / (n * law[cell])).sqrt();
                assert!(sums[cell].abs() < 5.0 * draws.sqrt(), "mean of cell {cell}, n = {size}");
                assert!(
                    (squares[cell] - draws).abs() < 5.0 * spread * draws.sqrt(),
                    "variance of cell {cell}, n = {size}"
                );
            }
            let correlation = -(law[0] * law[1] / ((1.0 - law[0]) * (1.0 - law[1]))).sqrt();
            assert!(
                (cross / draws - correlation).abs() < 5.5 / draws.sqrt(),
                "covariance, n = {size}"
            );
        }
    }
}

#[test]
fn impossible_cells_stay_empty_across_flushes() {
    for cell in [0, 4, 8] {
        let law =
            CellLaw::new(&std::array::from_fn::<f64, 9, _>(|at| f64::from(at == cell))).unwrap();
        let mut counts = [[0; LANES]; 9];
        MultinomialSum::new([(&law, 400); 500].into_iter().chain([(&law, 50_000)])).add(
            Level::new(),
            Seed(0),
            &mut counts,
        );
        assert_eq!(counts[cell], [250_000; LANES]);
    }
}

#[test]
fn goods_are_drawn_by_weight_without_replacement() {
    // The first good is all but certain, so the second comes from the queue: 3 to 1.
    let weights = GoodWeights::new(vec![1e9, 3.0, 0.0, 1.0]).unwrap();
    let (mut picker, mut rng, mut heavier) = (GoodPicker::new(&weights), Seed(0).rng(), 0);
    for _ in 0..10_000 {
        picker.clear();
        let basket = [(); 3].map(|()| picker.pick(5, &mut rng));
        assert!(basket == [0, 1, 3] || basket == [0, 3, 1]);
        heavier += i32::from(basket[1] == 1);
    }
    assert!((heavier - 7_500).abs() < 5 * 44, "{heavier}");
}

#[test]
fn bad_arguments_and_cancellation_are_errors() {
    assert!(matches!(CellLaw::new(&[0.5, f64::NAN]), Err(Error::NotALaw)));
    assert!(matches!(GoodWeights::new(vec![0.0]), Err(Error::Invalid(_))));
    let columns = Columns { traders: &[1], goods: &[0], quantities: &[1.0], values: &[1.0] };
    assert!(matches!(ByTrader::new(columns, vec![0]), Err(Error::Invalid(_))));
    assert!(matches!(
        ByTrader::new(Columns { values: &[0.0], ..columns }, vec![0, 1]),
        Err(Error::Invalid(_))
    ));
    let context = Context::default();
    context.cancel();
    assert!(matches!(
        null_scores(tests(0, &[50], Digits::First)[0].as_ref(), 0, 100, &context),
        Err(Error::Cancelled)
    ));
}

#[test]
fn p_values_follow_besag_and_clifford() {
    let p_value = |exceedances, replicates, stop_at, open_ended| {
        let rule = StoppingRule { until: 999, stop_at, critical_rank: 0, open_ended };
        Comparison { replicates, exceedances, ..Comparison::new(0, 0.0, 0.0) }.p_value(&rule)
    };
    assert_eq!(p_value(4, 999, StoppingRule::NEVER, false), 5.0 / 1000.0);
    assert_eq!(p_value(4, 999, 10, false), 5.0 / 1000.0);
    assert_eq!(p_value(4, 999, 10, true), 10.0 / 1005.0);
    assert_eq!([false, true].map(|open_ended| p_value(10, 40, 10, open_ended)), [0.25; 2]);
}

//! Digits are those of the printed decimal.

use newcomb_core::diagnostics::{most_repeated, second_order, significand};
use newcomb_core::digits::{Decimal, Digits, LeadTable, Number, Tally};
use newcomb_core::text::{Cell, DecimalMark, NumberReader};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn printed(text: String, width: usize) -> usize {
    let digits: String =
        text.split('e').next().unwrap().chars().filter(char::is_ascii_digit).collect();
    format!("{:0<width$}", digits.trim_start_matches('0'))[..width].parse().unwrap()
}

#[test]
fn floats_at_and_beside_every_boundary() {
    for width in [2, 3] {
        let (double, single) = (f64::reader(width), f32::reader(width));
        for exponent in -326..=306 {
            for lead in 10u32.pow(width - 1)..10u32.pow(width) {
                let text = format!("{lead}e{exponent}");
                let (wide, narrow) = (text.parse::<f64>().unwrap(), text.parse::<f32>().unwrap());
                for value in
                    [wide.next_down(), wide, wide.next_up()].into_iter().filter(|v| v.is_finite())
                {
                    assert_eq!(
                        double(value),
                        printed(format!("{value:e}"), width as usize),
                        "{value:e}"
                    );
                }
                for value in [narrow.next_down(), narrow, narrow.next_up()]
                    .into_iter()
                    .filter(|v| v.is_finite())
                {
                    assert_eq!(
                        single(value),
                        printed(format!("{value:e}"), width as usize),
                        "{value:e}"
                    );
                }
            }
        }
    }
}

#[test]
fn values_without_digits_are_left_out() {
    let tally = Tally::of(&[0.0, -0.0, f64::NAN, f64::INFINITY, -2.0, 9.0], Digits::First);
    assert_eq!(tally.positive, [0, 0, 0, 0, 0, 0, 0, 0, 1]);
    assert_eq!(tally.negative, [0, 1, 0, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn amounts_as_offices_write_them() {
    use DecimalMark::{Comma, Point};
    for (text, mark, value, unit) in [
        ("20.837,50", Comma, 20_837.5, ""),
        ("$1,028.31", Point, 1_028.31, "$"),
        ("(12.50)", Point, -12.5, ""),
        ("12,5-", Comma, -12.5, ""),
        ("-€ 3,10", Comma, -3.1, "€"),
        ("1\u{a0}234,5 EUR", Comma, 1_234.5, "EUR"),
        ("1'234.50", Point, 1_234.5, ""),
        ("Rs. 12,34,567", Point, 1_234_567.0, "Rs."),
        ("1,5E+03", Comma, 1_500.0, ""),
        (" .5 ", Point, 0.5, ""),
        ("120,-", Comma, 120.0, ""),
    ] {
        assert_eq!(reader().read(text, mark), Cell::Number(value, unit), "{text}");
    }
    for text in [
        "12,50", "0,125", "1234,567", "5k", "1.2 MIO", "12%", "1-2", "(5", "--5", "1.2.3", "1e",
        "abc",
    ] {
        assert_eq!(reader().read(text, Point), Cell::Unreadable, "{text}");
    }
    for text in ["", " ", "N/A", "NULL", "$ -"] {
        assert_eq!(reader().read(text, Point), Cell::Empty, "{text}");
    }
}

fn reader() -> NumberReader {
    NumberReader::new(["$", "€", "EUR", "USD", "R$", "US$", "Rs", "₹", "kr", "CHF", "kg"])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_float(value in prop::num::f64::POSITIVE | prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
        prop_assert_eq!(f64::reader(3)(value), printed(format!("{value:e}"), 3));
        prop_assert_eq!(Decimal::of(value).nearest(), value);
        prop_assert!((1.0..10.0).contains(&significand(value)));
    }

    #[test]
    fn any_integer(whole: i128, shift in 0..127u32, nines in 0..37u32) {
        for integer in [whole >> shift, 2 * 10i128.pow(nines) - 1].into_iter().filter(|&integer| integer != 0) {
            let expected = printed(integer.to_string(), 3);
            prop_assert_eq!(i128::reader(3)(integer), expected);
            prop_assert_eq!(LeadTable::double(3).lead(integer.to_float(2)), expected);
        }
    }

    #[test]
    fn text_reads_as_the_standard_library_does(whole in 0..10_000_000_000u64, decimals in "[0-9]{0,5}") {
        let text = format!("{whole}.{decimals}");
        prop_assert_eq!(reader().read(&text, DecimalMark::Point), Cell::Number(text.parse().unwrap(), ""));
    }

    #[test]
    fn any_text_is_read_without_panic(text in "[-+(), .'eE0-9€$a\u{a0}]{0,24}") {
        if let Cell::Number(value, _) = reader().read(&text, DecimalMark::Comma) {
            prop_assert!(!value.is_nan());
        }
    }

    #[test]
    fn gaps_and_repeats_match_integer_arithmetic(mut cents in prop::collection::vec(1..400i64, 0..80), base in 0..10_000_000_000i64, top in 0..6usize) {
        cents.sort_unstable();
        let values: Vec<f64> = cents.iter().map(|own| (base + own) as f64 / 100.0).collect();
        let gaps: Vec<i64> = cents.windows(2).map(|pair| pair[1] - pair[0]).collect();
        prop_assert_eq!(second_order(&values, Digits::FirstTwo), Tally::of(&gaps, Digits::FirstTwo).positive);
        let mut runs: Vec<_> = values.chunk_by(|a, b| a == b).map(|run| (run.len(), run[0])).filter(|run| run.0 > 1).collect();
        runs.sort_by(|a, b| b.partial_cmp(a).unwrap());
        runs.truncate(top);
        prop_assert_eq!(most_repeated(&values, top), runs);
    }
}

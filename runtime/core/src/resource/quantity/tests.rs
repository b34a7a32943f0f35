use serde_json::json;

use super::*;

fn q(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn is_written_in_canonical_form() {
    let cases = "0.5=500m 1.5Gi=1536Mi 1000=1k 1024=1024 1024Ki=1Mi 0.5Ki=512 1000Ki=1000Ki 0.1Ki=102400m 1000m=1 \
                 +1=1 -0=0 0Gi=0 1e3=1e3 12e4=120e3 1E0=1 5e-1=500e-3 .5=500m 5.=5 0.1n=1n -1e-99=-1e-9 1E=1E \
                 1000E=1000E 8Ei=9223372036854775807 -9Ei=-9223372036854775807 1e99=100e27 0e99=0 007=7";
    for (text, canonical) in cases.split(' ').map(|case| case.split_once('=').unwrap()) {
        assert_eq!(q(text).to_string(), canonical, "{text}");
    }
}

#[test]
fn refuses_other_text() {
    for text in [
        "",
        ".",
        "Gi",
        "1K",
        "1gi",
        "1 Gi",
        "1.2.3",
        "--1",
        "1e",
        "1e1.5",
        "1e99999999999",
        "0x10",
        "１",
    ] {
        assert!(text.parse::<Quantity>().is_err(), "{text}");
    }
}

#[test]
fn reads_json_numbers_and_compares_by_value() {
    let read: Vec<Quantity> = serde_json::from_value(json!([0.5, 1024, u64::MAX])).unwrap();
    assert_eq!(read, [q("500m"), q("1Ki"), q("18446744073709551615")]);
    assert!(q("1G") < q("1Gi"));
}

#[test]
fn never_wraps_or_turns_to_zero_at_the_limits() {
    let (max, min) = (Quantity::from(i64::MAX), Quantity::from(i64::MIN));
    assert_eq!((max + max).to_string(), "18446744073709551614");
    assert_eq!((-min).to_string(), "9223372036854775808");
    assert_eq!(max + max - max, max);
    for huge in [
        -min,
        max + max,
        max * i64::MAX,
        q("1e19"),
        q("1e2000000000"),
        q(&"9".repeat(500)),
    ] {
        assert_eq!(
            (huge.value(), huge.millis()),
            (i64::MAX, i64::MAX),
            "{huge}"
        );
        assert_eq!(
            ((-huge).value(), (-huge).millis()),
            (i64::MIN, i64::MIN),
            "{huge}"
        );
        assert!(
            huge + huge >= huge && -huge - huge <= -huge && huge.round_to_millis() == huge,
            "{huge}"
        );
    }
    assert_eq!((q("1n").value(), q("-1n").millis()), (1, -1));
}

#[test]
fn random_amounts_match_integer_arithmetic() {
    let mut random = fastrand::Rng::with_seed(1);
    let suffixes = [
        ("m", MILLI),
        ("", UNIT),
        ("e3", 1000 * UNIT),
        ("Ki", 1024 * UNIT),
        ("Gi", UNIT << 30),
    ];
    for _ in 0..5000 {
        let (thousandths, (suffix, nanos)) = (random.u32(..), random.choice(suffixes).unwrap());
        let text = format!("{}.{:03}{suffix}", thousandths / 1000, thousandths % 1000);
        assert_eq!(
            q(&text).nanos(),
            i128::from(thousandths) * nanos / 1000,
            "{text}"
        );
    }
}

#[test]
fn fuzzed_text_is_refused_or_has_its_value_and_reads_back() {
    let samples = [
        "1",
        "0.5",
        "-1.5Gi",
        "12e4",
        "1e-9",
        "500m",
        "9223372036854775807",
        "7.999Ei",
        "1e29",
    ];
    let pieces = [
        "0",
        "1",
        "7",
        "999999999999",
        "2147483647",
        ".",
        "-",
        "+",
        "e",
        "E",
        "Ei",
        "Ki",
        "m",
        "n",
        "G",
        "é",
    ];
    trimtab_test_support::fuzz::cases(20_000, |rng| {
        let text = trimtab_test_support::fuzz::text(rng, &samples, &pieces);
        let Ok(amount) = text.parse::<Quantity>() else {
            return false;
        };
        if let Ok(float) = text.parse::<f64>() {
            let nanos = (float * 1e9).clamp(-1e38, 1e38);
            assert!(
                (amount.nanos() as f64 - nanos).abs() <= 1.0 + nanos.abs() * 1e-12,
                "{text} is not {amount}"
            );
        }
        for amount in [
            amount,
            amount * rng.i64(-3..4),
            amount * rng.i64(..),
            amount - q(samples[rng.usize(..9)]),
        ] {
            assert_eq!(q(&amount.to_string()), amount, "{text}");
            let signs = [amount.value(), amount.millis()].map(|number| i128::from(number.signum()));
            assert_eq!(signs, [amount.nanos().signum(); 2], "{text}");
        }
        true
    });
}

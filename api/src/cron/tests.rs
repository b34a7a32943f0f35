use super::next_run;

/// The next runs after a time, to the minute in UTC.
fn runs(schedule: &str, zone: Option<&str>, after: &str, count: usize) -> Vec<String> {
    let next = |after: &_| next_run(schedule, zone, *after);
    let first = next(&format!("{after}:00Z").parse().unwrap());
    let all = std::iter::successors(first, next).take(count);
    all.map(|time| time.to_string()[..16].to_owned()).collect()
}

#[test]
fn each_form_gives_its_times() {
    // The search starts on a Tuesday.
    for (schedule, wanted) in [
        ("* * * * *", ["2030-01-01T00:01", "2030-01-01T00:02"]),
        ("50/7 1 ? * *", ["2030-01-01T01:50", "2030-01-01T01:57"]),
        ("0 0 1 Jan,JUL *", ["2030-07-01T00:00", "2031-01-01T00:00"]),
        ("0 0 5 * thu", ["2030-01-03T00:00", "2030-01-05T00:00"]),
        ("0 0 */1 * thu", ["2030-01-03T00:00", "2030-01-10T00:00"]),
        ("0 0 */4 * thu", ["2030-01-03T00:00", "2030-01-05T00:00"]),
        ("0 0 29 2 *", ["2032-02-29T00:00", "2036-02-29T00:00"]),
        ("@weekly", ["2030-01-06T00:00", "2030-01-13T00:00"]),
        ("@every 1.5h30m", ["2030-01-01T02:00", "2030-01-01T04:00"]),
        (
            "TZ=Asia/Tokyo @daily",
            ["2030-01-01T15:00", "2030-01-02T15:00"],
        ),
    ] {
        assert_eq!(
            runs(schedule, None, "2030-01-01T00:00", 2),
            wanted,
            "{schedule}"
        );
    }
}

#[test]
fn a_skipped_time_is_left_out_and_a_repeated_one_comes_twice() {
    let paris = |after| runs("30 2 * * *", Some("Europe/Paris"), after, 2);
    assert_eq!(
        paris("2030-03-30T00:00"),
        ["2030-03-30T01:30", "2030-04-01T00:30"]
    );
    assert_eq!(
        paris("2030-10-27T00:00"),
        ["2030-10-27T00:30", "2030-10-27T01:30"]
    );
}

#[test]
fn what_cannot_be_read_or_never_comes_has_no_run() {
    let never = "|0 0 30 2 *|, * * * *|60 * * * *|* * * * 7|*/0 * * * *|5-1 * * * *|1-2-3 * * * *|@every|@every 1|TZ=UTC";
    for schedule in never.split('|') {
        assert_eq!(
            runs(schedule, None, "2030-01-01T00:00", 1),
            [""; 0],
            "{schedule}"
        );
    }
    assert!(runs("@daily", Some("Mars/Olympus"), "2030-01-01T00:00", 1).is_empty());
    assert!(runs("@yearly", None, "9999-06-01T00:00", 1).is_empty());
}

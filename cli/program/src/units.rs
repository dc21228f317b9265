//! Sizes, durations and times, as people type them in flags.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

/// Reads a number of bytes such as `64MiB`, `20Gi` or `1.5GB`.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "use a size such as 64MiB or 20GiB";
    let text = text.trim().to_ascii_lowercase();
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(digits);
    let unit = unit.trim_start().trim_end_matches('b');
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000f64), |prefix| (prefix, 1024.0));
    let power =
        ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix).ok_or(EXPECTED)?;
    let bytes = number.parse::<f64>().map_err(|_| EXPECTED)? * base.powi(power as i32);
    if bytes < u64::MAX as f64 { Ok(bytes as u64) } else { Err(EXPECTED) }
}

/// Reads a duration that is not negative, such as `90s`, `1h30m` or `30d`.
pub fn parse_duration(text: &str) -> Result<SignedDuration, &'static str> {
    let span = text.trim().parse::<Span>().ok();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    duration
        .filter(|duration| !duration.is_negative())
        .ok_or("use a duration such as 90s, 15m, 2h or 30d")
}

/// Reads an age before `now`, or a time. A time with no offset is in `zone`, or in UTC if it ends
/// with `UTC`. It may also end with the zone's abbreviation, as the CLI prints it.
pub fn time_from(text: &str, now: Timestamp, zone: TimeZone) -> Option<Timestamp> {
    let text = text.trim();
    if let Ok(age) = parse_duration(text) {
        return now.checked_sub(age).ok();
    }
    let local =
        || Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(zone.clone()).ok()?.timestamp());
    text.parse().ok().or_else(local).or_else(|| as_printed(text, &zone))
}

fn as_printed(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let (time, name) = text.rsplit_once(' ')?;
    let zone = if name == "UTC" { &TimeZone::UTC } else { zone };
    // The name tells apart the two hours that have one reading when summer time ends.
    let readings = zone.to_ambiguous_timestamp(time.parse().ok()?);
    let mut times = [readings.earlier(), readings.later()].into_iter().flatten();
    times.find(|time| zone.to_offset_info(*time).abbreviation() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_decimal_and_binary_units() {
        assert_eq!(parse_size("512"), Ok(512));
        assert_eq!(parse_size("64MiB"), Ok(64 << 20));
        assert_eq!(parse_size(" 20 Gi"), Ok(20 << 30));
        assert_eq!(parse_size("1.5GB"), Ok(1_500_000_000));
        for bad in ["", "-1", "MiB", "3 parsecs", "99999999999TiB"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn durations_need_a_unit_of_fixed_length() {
        assert_eq!(parse_duration("1h30m"), Ok(SignedDuration::from_mins(90)));
        assert_eq!(parse_duration("2d"), Ok(SignedDuration::from_hours(48)));
        for bad in ["", "30", "-5s", "1mo", "soon"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_time_is_an_age_an_instant_or_a_local_time() {
        let now = "2026-03-03T12:00:00Z".parse().unwrap();
        let read = |text| {
            time_from(text, now, TimeZone::fixed(jiff::tz::offset(2))).map(|t| t.to_string())
        };
        assert_eq!(read("90m").unwrap(), "2026-03-03T10:30:00Z");
        assert_eq!(read("2d").unwrap(), "2026-03-01T12:00:00Z");
        assert_eq!(read("2026-03-01T14:00:00+01:00").unwrap(), "2026-03-01T13:00:00Z");
        assert_eq!(read("2026-03-01 14:00").unwrap(), "2026-03-01T12:00:00Z");
        assert_eq!(read("2026-03-01").unwrap(), "2026-02-28T22:00:00Z");
        assert_eq!(read("yesterday"), None);
    }

    #[test]
    fn a_time_is_read_as_it_was_printed() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let read = |text| time_from(text, Timestamp::MIN, zone.clone()).map(|it| it.to_string());
        assert_eq!(read("2026-10-25 02:30:00 UTC").unwrap(), "2026-10-25T02:30:00Z");
        assert_eq!(read("2026-10-25 02:30:00 CEST").unwrap(), "2026-10-25T00:30:00Z");
        assert_eq!(read("2026-10-25 02:30:00 CET").unwrap(), "2026-10-25T01:30:00Z");
        assert_eq!(read("2026-10-25 02:30:00 PST"), None);
    }
}

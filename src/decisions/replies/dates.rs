//! Engines' spellings of a date. One with no zone is taken as UTC. One that could mean two days,
//! such as 01/02/2024, is not guessed at.

use jiff::{
    Span, Timestamp,
    civil::{Date, DateTime},
    fmt::rfc2822,
    tz::Offset,
};
use serde_json::Value;

const LONGEST_DATE: usize = 64;
const DAY_FORMATS: [&str; 10] = [
    "%B %d, %Y",
    "%b %d, %Y",
    "%b. %d, %Y",
    "%d %B %Y",
    "%d %b %Y",
    "%Y年%m月%d日",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%d.%m.%Y",
];
const CHINESE_UNITS: [(&str, &str); 6] = [
    ("分钟前", "minutes"),
    ("小时前", "hours"),
    ("天前", "days"),
    ("周前", "weeks"),
    ("个月前", "months"),
    ("年前", "years"),
];

pub fn of_field(key: &str, value: &Value, now: Timestamp) -> Option<Timestamp> {
    match value {
        // Bocha writes Beijing time here, and a Z after it.
        Value::String(text) if key == "dateLastCrawled" && text.ends_with('Z') => {
            in_beijing(text.trim_end_matches('Z'))
        }
        Value::String(text) => parse(text, now),
        // Unix time. Smaller numbers are years or ages, and larger ones milliseconds.
        _ => match value.as_i64()? {
            seconds @ 100_000_000..10_000_000_000 => Timestamp::from_second(seconds).ok(),
            millis @ 100_000_000_000..10_000_000_000_000 => Timestamp::from_millisecond(millis).ok(),
            _ => None,
        },
    }
}

pub fn parse(text: &str, now: Timestamp) -> Option<Timestamp> {
    let text = Some(text.trim().trim_end_matches(" UTC")).filter(|text| text.len() <= LONGEST_DATE)?;
    let in_utc = |time: DateTime| Offset::UTC.to_timestamp(time).ok();
    let found = (text.parse().ok())
        .or_else(|| in_utc(text.parse().ok()?))
        .or_else(|| in_utc(DAY_FORMATS.iter().find_map(|format| Date::strptime(format, text).ok())?.into()))
        .or_else(|| match with_day_or_month_first(text) {
            [Some(one), Some(other)] if one != other => None,
            [day_first, month_first] => in_utc(day_first.or(month_first)?.into()),
        })
        .or_else(|| Some(rfc2822::parse(text).ok()?.timestamp()))
        .or_else(|| in_beijing(&DateTime::strptime("%Y年%m月%d日 %H:%M", text).ok()?.to_string()))
        .or_else(|| in_utc(ago(text, now)?));
    // Protobuf has no year before 1, and none before 1000 is a real publication date.
    found.filter(|time| Offset::UTC.to_datetime(*time).year() >= 1000)
}

fn with_day_or_month_first(text: &str) -> [Option<Date>; 2] {
    ["%d/%m/%Y", "%m/%d/%Y"].map(|format| Date::strptime(format, text.trim().replace('-', "/")).ok())
}

/// Says why a date was left out, if that is because it could mean two days.
pub fn ambiguity(value: &Value) -> Option<String> {
    let text = value.as_str().filter(|text| text.len() <= LONGEST_DATE)?;
    matches!(with_day_or_month_first(text), [Some(_), Some(_)])
        .then(|| format!("{text} could be day or month first; write it as YYYY-MM-DD"))
}

fn in_beijing(text: &str) -> Option<Timestamp> {
    Offset::constant(8).to_timestamp(text.parse().ok()?).ok().filter(|time| time.as_second() > 0)
}

/// "2 days ago", no more exactly than it was said.
fn ago(text: &str, now: Timestamp) -> Option<DateTime> {
    let chinese = CHINESE_UNITS
        .iter()
        .find_map(|(unit, english)| Some(format!("{} {english} ago", text.strip_suffix(unit)?.trim())));
    let span: Span =
        chinese.unwrap_or_else(|| text.to_lowercase()).parse().ok().filter(|span: &Span| span.is_negative())?;
    let then = Offset::UTC.to_datetime(now).checked_add(span).ok()?;
    let is_within_a_day = span.get_hours() != 0 || span.get_minutes() != 0 || span.get_seconds() != 0;
    Some(if is_within_a_day { then.date().at(then.hour(), then.minute(), 0, 0) } else { then.start_of_day() })
}

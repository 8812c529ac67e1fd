//! Dates as offices write them.

/// Drop the time of day from `25/03/2026 9:41`, `2026-03-25T09:41:00Z` or `20260325094100`.
pub fn without_time(text: &str) -> &str {
    let Some((to_hour, _)) = text.split_once(':') else {
        let is_stamp = matches!(text.len(), 12 | 14) && text.bytes().all(|c| c.is_ascii_digit());
        return if is_stamp { &text[..8] } else { text };
    };
    let to_gap = to_hour.trim_end_matches(|c: char| c.is_ascii_digit());
    let day = to_gap.trim_end_matches([' ', 'T']);
    let has_hour = (1..=2).contains(&(to_hour.len() - to_gap.len()));
    if has_hour && day.len() < to_gap.len() { day } else { text }
}

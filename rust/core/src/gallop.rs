//! Searching a sorted list from a good guess.

/// `partition_point`, in a time that grows with the point's distance from the `guess`.
#[inline(always)]
pub(crate) fn point_near<T>(items: &[T], guess: usize, is_before: impl Fn(&T) -> bool) -> usize {
    let guess = guess.min(items.len());
    let (mut low, mut high, mut stride) = (guess, guess, 1);
    while high < items.len() && is_before(&items[high]) {
        (low, high) = (high + 1, items.len().min(high + stride));
        stride *= 4;
    }
    while low > 0 && !is_before(&items[low - 1]) {
        (low, high) = (low.saturating_sub(stride), low - 1);
        stride *= 4;
    }
    low + items[low..high].partition_point(is_before)
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_guess_finds_the_point() {
        let items: Vec<usize> = (0..40).collect();
        for (point, guess) in (0..=40).flat_map(|point| (0..45).map(move |guess| (point, guess))) {
            assert_eq!(super::point_near(&items, guess, |&item| item < point), point);
        }
    }
}

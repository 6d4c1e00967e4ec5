//! What the hot loops share: sums over runs of numbers, in one fixed order on every processor, and prefetching.

use jam_model::vectorised;

/// The length of every run must be a multiple of this.
pub const RUN_STEP: usize = 16;

type Partial = [f32; RUN_STEP];

#[inline(always)]
fn fold(partial: Partial) -> f32 {
    let eight: [f32; 8] = std::array::from_fn(|index| partial[index] + partial[index + 8]);
    let four: [f32; 4] = std::array::from_fn(|index| eight[index] + eight[index + 4]);
    (four[0] + four[2]) + (four[1] + four[3])
}

#[inline(always)]
pub fn sum(run: &[f32]) -> f32 {
    let mut partial = [0.0; RUN_STEP];
    for numbers in run.as_chunks::<RUN_STEP>().0 {
        partial = std::array::from_fn(|index| partial[index] + numbers[index]);
    }
    fold(partial)
}

/// `value`, held within `most` of 0. Unlike `clamp`, it takes any limit from another party without a panic.
#[inline(always)]
pub fn within(value: f32, most: f32) -> f32 {
    value.min(most).max(-most)
}

/// For each of `length` places, the sum of the squares that the runs hold there.
pub fn squared_lengths(runs: &[f32], length: usize) -> Vec<f32> {
    let mut sums = vec![0.0; length];
    runs.chunks(length).for_each(|run| sums.iter_mut().zip(run).for_each(|(sum, value)| *sum += value * value));
    sums
}

#[inline(always)]
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let mut partial = [0.0; RUN_STEP];
    for (left, right) in left.as_chunks::<RUN_STEP>().0.iter().zip(right.as_chunks::<RUN_STEP>().0) {
        partial = std::array::from_fn(|index| partial[index] + left[index] * right[index]);
    }
    fold(partial)
}

vectorised! {
    /// Adds to `out[i]` the dot product of `left` and run `i` of `right`, whose runs are as long as `left`.
    pub fn add_dots(left: &[f32], right: &[f32], out: &mut [f32]) {
        #[inline(always)]
        fn tile<const N: usize>(left: &[Partial], right: &[Partial], out: &mut [f32]) {
            let runs: [&[Partial]; N] = std::array::from_fn(|run| &right[run * left.len()..][..left.len()]);
            let mut partials = [[0.0; RUN_STEP]; N];
            for (step, weights) in left.iter().enumerate() {
                for (partial, run) in partials.iter_mut().zip(runs) {
                    *partial = std::array::from_fn(|index| partial[index] + weights[index] * run[step][index]);
                }
            }
            // Without the barrier the compiler vectorises across runs to suit the folds, which slows the loop above.
            for (total, partial) in out.iter_mut().zip(std::hint::black_box(partials)) {
                *total += fold(partial);
            }
        }

        let (left, right) = (left.as_chunks().0, right.as_chunks().0);
        for (out, right) in out.chunks_mut(4).zip(right.chunks(4 * left.len())) {
            if out.len() == 4 {
                tile::<4>(left, right, out);
                continue;
            }
            for (out, right) in out.chunks_mut(1).zip(right.chunks(left.len())) {
                tile::<1>(left, right, out);
            }
        }
    }
}

/// Asks the processor to start loading `values`. It changes no result, and does nothing on other processors.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch<T: bytemuck::NoUninit>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in bytemuck::cast_slice::<T, u8>(values).chunks(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        #[expect(unsafe_code, reason = "stable Rust has no safe prefetch")]
        // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor writes.
        unsafe {
            _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_is_the_same_with_and_without_prefetching_any_part() {
        let run: Vec<f32> = (0..48u8).map(f32::from).collect();
        let plain = sum(&run);
        for start in 0..=run.len() {
            prefetch(&run[start..]);
            assert_eq!(sum(&run), plain);
        }
    }

    #[test]
    fn dots_and_sums_of_whole_numbers_are_exact() {
        let left: Vec<f32> = (0..48).map(|index| (index % 7 - 3) as f32).collect();
        let right: Vec<f32> = (0..48 * 7).map(|index| (index % 11) as f32).collect();
        let mut found = [1.0; 7];
        add_dots(&left, &right, &mut found);
        for (found, run) in found.into_iter().zip(right.chunks(48)) {
            assert_eq!(found, 1.0 + left.iter().zip(run).map(|(a, b)| a * b).sum::<f32>());
            assert_eq!(found, 1.0 + dot(&left, run));
            assert_eq!(sum(run), run.iter().sum::<f32>());
        }
    }
}

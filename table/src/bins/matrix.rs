//! Binned rows, laid out so that vector instructions test many rows at once.

pub const BLOCK_ROWS: usize = 256;

/// One feature's bins for one block of rows.
pub type Lane = [u8; BLOCK_ROWS];

/// Up to [`BLOCK_ROWS`] consecutive rows: one lane for each feature. Places past `rows` hold the missing bin.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    pub lanes: &'a [Lane],
    pub rows: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BinMatrix {
    rows: usize,
    features: usize,
    lanes: Vec<Lane>,
}

impl BinMatrix {
    /// A matrix whose every cell is missing.
    pub fn new(rows: usize, features: usize) -> Self {
        Self { rows, features, lanes: bytemuck::zeroed_vec(rows.div_ceil(BLOCK_ROWS) * features) }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn features(&self) -> usize {
        self.features
    }

    pub fn block_count(&self) -> usize {
        self.rows.div_ceil(BLOCK_ROWS)
    }

    #[inline]
    pub fn block(&self, index: usize) -> Block<'_> {
        let lanes = &self.lanes[index * self.features..][..self.features];
        Block { lanes, rows: BLOCK_ROWS.min(self.rows - index * BLOCK_ROWS) }
    }

    #[inline]
    pub fn bin(&self, row: usize, feature: usize) -> u8 {
        self.lanes[row / BLOCK_ROWS * self.features + feature][row % BLOCK_ROWS]
    }

    pub fn set(&mut self, row: usize, feature: usize, bin: u8) {
        self.lanes[row / BLOCK_ROWS * self.features + feature][row % BLOCK_ROWS] = bin;
    }

    /// Sets one feature from a bin for each row.
    pub fn set_feature(&mut self, feature: usize, bins: &[u8]) {
        assert_eq!(bins.len(), self.rows);
        let lanes = self.lanes.iter_mut().skip(feature).step_by(self.features);
        for (lane, bins) in lanes.zip(bins.chunks(BLOCK_ROWS)) {
            lane[..bins.len()].copy_from_slice(bins);
        }
    }

    /// One feature's bins for `rows`, in that order.
    pub fn gather(&self, feature: usize, rows: &[u32]) -> Vec<u8> {
        rows.iter().map(|&row| self.bin(row as usize, feature)).collect()
    }

    /// The matrix of a run of at most [`BLOCK_ROWS`] rows.
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        let mut sliced = Self::new(rows.len(), self.features);
        let (first, skipped) = (rows.start / BLOCK_ROWS * self.features, rows.start % BLOCK_ROWS);
        let head = rows.len().min(BLOCK_ROWS - skipped);
        for (feature, lane) in sliced.lanes.iter_mut().enumerate() {
            lane[..head].copy_from_slice(&self.lanes[first + feature][skipped..][..head]);
            if head < rows.len() {
                lane[head..rows.len()]
                    .copy_from_slice(&self.lanes[first + self.features + feature][..rows.len() - head]);
            }
        }
        sliced
    }

    /// The matrix of `rows`, in that order.
    pub fn select(&self, rows: &[u32]) -> Self {
        let mut selected = Self::new(rows.len(), self.features);
        for (lanes, rows) in selected.lanes.chunks_mut(self.features.max(1)).zip(rows.chunks(BLOCK_ROWS)) {
            for (place, &row) in (0..BLOCK_ROWS).zip(rows) {
                for (lane, source) in lanes.iter_mut().zip(self.block(row as usize / BLOCK_ROWS).lanes) {
                    lane[place] = source[row as usize % BLOCK_ROWS];
                }
            }
        }
        selected
    }
}

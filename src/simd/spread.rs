//! Shuffles that spread packed bytes out under a mask, for NEON.

use super::PICK_ZERO;

static PICKS: [[u8; 8]; 256] = {
    let (mut picks, mut mask) = ([[0; 8]; 256], 0);
    while mask < 256 {
        let mut bit = 0;
        while bit < 8 {
            let before = (mask & ((1 << bit) - 1) as usize).count_ones() as u8;
            picks[mask][bit] = if mask >> bit & 1 == 1 { before } else { PICK_ZERO | before };
            bit += 1;
        }
        mask += 1;
    }
    picks
};

/// For each bit, how many are set before it; with [`PICK_ZERO`] too, if its own is clear.
#[inline(always)]
pub fn picks(mask: u16) -> [u8; 16] {
    let [low, high] = mask.to_le_bytes().map(usize::from);
    let high =
        u64::from_le_bytes(PICKS[high]) + u64::from(low.count_ones()) * 0x0101_0101_0101_0101;
    bytemuck::cast([PICKS[low], high.to_le_bytes()])
}

//! Puts spare blocks back in order of address.
//!
//! Each frame cuts the list wherever a thread draws a batch, and puts the pieces back in another
//! order. Left alone it ends up shuffled, and the processor can no longer prefetch along it.

#![deny(unsafe_code)]

use std::ptr::NonNull;

type Block = NonNull<u8>;

/// Blocks that are no further apart than this are neighbours.
const NEAR: usize = 1024;
/// A list whose pieces are shorter than this, on average, would take a real sort.
const SHORTEST_PIECES: usize = 8;

/// Joins up the pieces of `blocks`, in about the time of two passes, or leaves it as it is.
pub(super) fn stitch(blocks: &mut [Block]) {
    let address = |block: &Block| -> usize { block.addr().get() };
    let are_near = |a: &Block, b: &Block| -> bool { address(a).abs_diff(address(b)) <= NEAR };
    let most: usize = blocks.len() / SHORTEST_PIECES;
    let mut pieces: Vec<&mut [Block]> = blocks.chunk_by_mut(are_near).take(most + 1).collect();
    if !(2..=most).contains(&pieces.len()) {
        return;
    }
    for piece in pieces.iter_mut().filter(|piece| piece.first() > piece.last()) {
        piece.reverse();
    }
    pieces.sort_unstable_by_key(|piece| piece[0]);
    let joined: Vec<Block> = pieces.concat();
    blocks.copy_from_slice(&joined);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(places: impl IntoIterator<Item = usize>) -> Vec<Block> {
        let block = |place: usize| NonNull::new(std::ptr::without_provenance_mut(80 * (place + 1)));
        places.into_iter().filter_map(block).collect()
    }

    #[test]
    fn long_pieces_are_joined_whichever_way_they_run_and_short_ones_are_left() {
        let mut cut: Vec<Block> = blocks((200..300).chain((0..100).rev()).chain(100..200));
        stitch(&mut cut);
        assert_eq!(cut, blocks(0..300));

        let shuffled = || -> Vec<Block> { blocks((0..300).map(|place| place * 101 % 300)) };
        let mut left: Vec<Block> = shuffled();
        stitch(&mut left);
        assert_eq!(left, shuffled());
    }
}

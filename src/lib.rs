//! Counted objects, autorelease pools and a frame barrier.

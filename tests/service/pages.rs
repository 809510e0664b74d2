//! Engines' replies and copies of one page, as real traffic has them.

//! The commands that train, and that run or manage a federation.

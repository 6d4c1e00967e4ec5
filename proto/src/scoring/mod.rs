//! Between a scoring service and the applications that call it.

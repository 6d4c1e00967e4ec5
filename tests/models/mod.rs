//! The commands that read a model alone.

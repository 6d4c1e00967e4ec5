//! The commands that serve models and manage their versions.

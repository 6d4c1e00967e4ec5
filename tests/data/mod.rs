//! The commands that read a data file on this machine.

//! What a job learns.

//! Files to typed columns, and columns to bins.

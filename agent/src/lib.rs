//! One site: its rows and its policy.

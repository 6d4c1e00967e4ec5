//! Fitted models: their forms, file format and scoring.

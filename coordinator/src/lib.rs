//! Sites, jobs and the model registry.

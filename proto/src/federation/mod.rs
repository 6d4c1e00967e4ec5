//! Between a coordinator and its agents and operators.

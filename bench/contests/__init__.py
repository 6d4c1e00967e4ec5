"""The contests of `bench/run speed`: a module for each area, with a list named CONTESTS."""

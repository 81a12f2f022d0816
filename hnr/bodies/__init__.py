"""Convex bodies, and the presolve that gives each its affine hull."""

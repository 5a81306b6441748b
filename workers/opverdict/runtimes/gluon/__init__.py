"""MXNet's Gluon interface."""

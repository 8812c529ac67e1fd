"""Tests of fit: strategies for many traders, and the analysis of a single sample."""

"""This package turns a graph and rules into a plan, audits it, and says why a rule lost. It knows no rates."""

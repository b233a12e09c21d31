"""Readers of users' files: tables, pictures, digits and photographs. They import no JAX."""

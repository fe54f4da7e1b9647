"""Shared libraries: `linker` makes one, `format` stores and checks it, and `loader` opens it."""

"""The builders of tensor expressions and schedules. Operators and frontends are written in them."""

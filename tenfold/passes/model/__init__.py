"""Passes that make a whole model one native function, which never allocates."""

PASSES: dict[str, str] = {
    "model-prepare": "prepare:PreparePass",
    "model-outline-layers": "outline_layers:OutlineLayersPass",
    "model-elide-copies": "elide_copies:ElideCopiesPass",
    "model-plan-arena": "plan_arena:PlanArenaPass",
    "model-repeat-layers": "repeat_layers:RepeatLayersPass",
}

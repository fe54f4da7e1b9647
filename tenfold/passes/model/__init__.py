"""Passes that make a whole model one native function, which never allocates."""

PASSES: dict[str, str] = {
    "model-name-layers": "name_layers:NameLayersPass",
    "model-select-outputs": "select_outputs:SelectOutputsPass",
    "model-prepare": "prepare:PreparePass",
    "model-form-layers": "form_layers:FormLayersPass",
    "model-apply-tuning": "apply_tuning:ApplyTuningPass",
    "model-fuse-layers": "fuse_layers:FuseLayersPass",
    "model-outline-layers": "outline_layers:OutlineLayersPass",
    "model-split-layers": "split_layers:SplitLayersPass",
    "model-carry-state": "carry_state:CarryStatePass",
    "model-allocate-arena": "allocate_arena:AllocateArenaPass",
    "model-plan-arena": "plan_arena:PlanArenaPass",
    "model-repeat-layers": "repeat_layers:RepeatLayersPass",
    "model-repeat-samples": "repeat_samples:RepeatSamplesPass",
    "model-take-sizes": "take_sizes:TakeSizesPass",
}

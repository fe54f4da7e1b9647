"""Writes tenfold/target/cpu_table.py from the LLVM inside llvmlite. Run it after an upgrade.

llvmlite cannot list a CPU's features, but LLVM's inliner knows them: it inlines a function only
into a caller that has every feature of the callee.
"""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import llvmlite.binding as llvm

ARCHITECTURES = {
    "x86_64": (
        "x86_64-unknown-linux-gnu",
        "x86-64",
        "sse2 sse3 ssse3 sse4.1 sse4.2 sse4a popcnt lzcnt bmi bmi2 tbm movbe adx avx avx2 f16c fma "
        "fma4 xop gfni pclmul vpclmulqdq avxvnni avxvnniint8 avxvnniint16 avxifma avxneconvert "
        "avx512f avx512cd avx512bw avx512dq avx512vl avx512ifma avx512vbmi avx512vbmi2 avx512vnni "
        "avx512bitalg avx512vpopcntdq avx512bf16 avx512fp16 avx10.1 avx10.2 egpr push2pop2 ppx ndd "
        "ccmp nf cf zu",
    ),
    "aarch64": (
        "aarch64-unknown-linux-gnu",
        "generic",
        "fp-armv8 neon crc lse rdm rcpc dotprod fullfp16 fp16fml bf16 i8mm sha2 sha3 aes sve sve2",
    ),
    "arm": (
        "armv7-unknown-linux-gnueabi",
        "generic",
        "mclass dsp hwdiv hwdiv-arm vfp2sp vfp2 vfp3d16sp vfp3d16 vfp3 vfp4d16sp vfp4d16 vfp4 "
        "fp-armv8 fp16 fp64 d32 fullfp16 neon dotprod i8mm mve mve.fp",
    ),
}
_32_BIT_X86 = re.compile(
    r"i\d86|pentium.*|winchip.*|c3.*|k6.*|athlon(-4|-mp|-tbird|-xp)?|geode|lakemont|yonah|prescott"
)


def cpu_names(triple: str) -> list[str]:
    script = (
        "import llvmlite.binding as b; b.initialize_all_targets();"
        f"b.Target.from_triple({triple!r}).create_target_machine(cpu='help')"
    )
    listing = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    names = dict.fromkeys(re.findall(r"^  (\S+) +- Select the", listing, re.MULTILINE))
    if triple.startswith("x86"):
        return [name for name in names if not _32_BIT_X86.fullmatch(name) and "_" not in name]
    if triple.startswith("arm"):
        return [name for name in names if re.match(r"cortex-[am]|generic", name)]
    return list(names)


def features_of(triple: str, cpu: str, added: str, candidates: list[str]) -> list[str]:
    """Those of `candidates` that `cpu` has once the feature string `added` is applied."""

    def attributes(*features: str) -> str:
        return f'"target-cpu"="{cpu}" "target-features"="{",".join(filter(None, features))}"'

    text = f'target triple = "{triple}"\n'
    for number, feature in enumerate(candidates):
        text += (
            f"define internal i32 @has{number}(ptr %p) {attributes(added, '+' + feature)} "
            "{ %v = load volatile i32, ptr %p\n ret i32 %v }\n"
            f"define i32 @ask{number}(ptr %p) {attributes(added)} "
            f"{{ %v = call i32 @has{number}(ptr %p)\n ret i32 %v }}\n"
        )
    llvm.initialize_all_targets()
    module = llvm.parse_assembly(text)
    machine = llvm.Target.from_triple(triple).create_target_machine()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(1))
    builder.getModulePassManager().run(module, builder)
    left = {function.name for function in module.functions}
    return [feature for number, feature in enumerate(candidates) if f"has{number}" not in left]


def _triple_for(triple: str, cpu: str) -> str:
    # The oldest triple of each profile, which adds no features of its own.
    return "thumbv6m-none-eabi" if cpu.startswith("cortex-m") else triple


def _rows(table: dict[str, list[str]]) -> str:
    by_features: dict[str, list[str]] = {}
    for name, features in table.items():
        by_features.setdefault(" ".join(features), []).append(name)
    rows = (f"{' '.join(names)}: {features};" for features, names in by_features.items())
    wrapper = textwrap.TextWrapper(96, " " * 8, " " * 12, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, rows))


def main() -> None:
    implied_text = cpus_text = ""
    for arch, (triple, baseline, names) in ARCHITECTURES.items():
        features = names.split()
        bare = "armv4t-none-eabi" if arch == "arm" else triple
        off = ",".join(f"-{feature}" for feature in features if feature != "sse2")
        implied = {
            feature: [
                other
                for other in features_of(bare, baseline, f"{off},+{feature}", features)
                if other != feature
            ]
            for feature in features
        }

        def essential(found: list[str], implied: dict[str, list[str]] = implied) -> list[str]:
            return [f for f in found if not any(f in implied[other] for other in found)]

        cpus = {
            cpu: essential(features_of(_triple_for(triple, cpu), cpu, "", features))
            for cpu in cpu_names(triple)
        }
        direct = {feature: essential(others) for feature, others in implied.items()}
        implied_text += f'    "{arch}": """\n{_rows(direct)}\n    """,\n'
        cpus_text += f'    "{arch}": """\n{_rows(cpus)}\n    """,\n'
    (Path(__file__).parents[1] / "tenfold/target/cpu_table.py").write_text(
        '"""What LLVM knows of CPUs. Written by tools/generate_cpu_table.py; do not edit.\n\n'
        "A row is `names: features;`, and leaves out features that the listed ones imply.\n"
        f'"""\n\nIMPLIED_FEATURES = {{\n{implied_text}}}\n\nCPU_FEATURES = {{\n{cpus_text}}}\n'
    )


if __name__ == "__main__":
    main()

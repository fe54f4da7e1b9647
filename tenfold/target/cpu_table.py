"""What LLVM knows of CPUs. Written by tools/generate_cpu_table.py; do not edit.

A row is `names: features;`, and leaves out features that the listed ones imply.
"""

IMPLIED_FEATURES = {
    "x86_64": """
        sse2: ;
        sse3 popcnt lzcnt bmi bmi2 tbm movbe adx gfni pclmul egpr push2pop2 ppx ndd ccmp nf cf
            zu: sse2;
        ssse3 sse4a: sse3;
        sse4.1: ssse3;
        sse4.2: sse4.1;
        avx: sse4.2;
        avx2 f16c fma: avx;
        fma4: sse4a avx;
        xop: fma4;
        vpclmulqdq: avx pclmul;
        avxvnni avxvnniint8 avxvnniint16 avxifma avxneconvert: avx2;
        avx512f: avx2 f16c fma;
        avx512cd avx512bw avx512dq avx512vl avx512ifma avx512vnni avx512vpopcntdq: avx512f;
        avx512vbmi avx512vbmi2 avx512bitalg avx512bf16 avx512fp16: avx512bw;
        avx10.1: avx512cd avx512dq avx512vl avx512ifma avx512vbmi avx512vbmi2 avx512vnni
            avx512bitalg avx512vpopcntdq avx512bf16 avx512fp16;
        avx10.2: avx10.1;
    """,
    "aarch64": """
        fp-armv8 crc lse rcpc: ;
        neon fullfp16: fp-armv8;
        rdm dotprod bf16 i8mm sha2 aes: neon;
        fp16fml: neon fullfp16;
        sha3: sha2;
        sve: fullfp16;
        sve2: sve;
    """,
    "arm": """
        mclass dsp hwdiv hwdiv-arm vfp2sp fp16 fp64 d32: ;
        vfp2: vfp2sp fp64;
        vfp3d16sp: vfp2sp;
        vfp3d16: vfp2 vfp3d16sp;
        vfp3: vfp3d16 d32;
        vfp4d16sp: vfp3d16sp fp16;
        vfp4d16: vfp3d16 vfp4d16sp;
        vfp4: vfp3 vfp4d16;
        fp-armv8: vfp4;
        fullfp16: vfp4d16sp;
        neon: vfp3;
        dotprod i8mm: neon;
        mve: dsp;
        mve.fp: fullfp16 mve;
    """,
}

CPU_FEATURES = {
    "x86_64": """
        alderlake gracemont meteorlake raptorlake: popcnt lzcnt bmi bmi2 movbe adx f16c fma gfni
            vpclmulqdq avxvnni;
        amdfam10 barcelona: sse4a popcnt lzcnt;
        arrowlake grandridge sierraforest: popcnt lzcnt bmi bmi2 movbe adx f16c fma gfni
            vpclmulqdq avxvnni avxvnniint8 avxifma avxneconvert;
        arrowlake-s clearwaterforest lunarlake pantherlake wildcatlake: popcnt lzcnt bmi bmi2
            movbe adx f16c fma gfni vpclmulqdq avxvnni avxvnniint8 avxvnniint16 avxifma
            avxneconvert;
        athlon-fx athlon64 generic k8 opteron x86-64: sse2;
        athlon64-sse3 k8-sse3 nocona opteron-sse3: sse3;
        atom bonnell: ssse3 movbe;
        bdver1: popcnt lzcnt xop pclmul;
        bdver2 bdver3: popcnt lzcnt bmi tbm f16c fma xop pclmul;
        bdver4: popcnt lzcnt bmi bmi2 tbm movbe avx2 f16c fma xop pclmul;
        broadwell skylake: popcnt lzcnt bmi bmi2 movbe adx avx2 f16c fma pclmul;
        btver1: ssse3 sse4a popcnt lzcnt;
        btver2: sse4a popcnt lzcnt bmi movbe f16c pclmul;
        cannonlake: popcnt lzcnt bmi bmi2 movbe adx pclmul avx512cd avx512dq avx512vl avx512ifma
            avx512vbmi;
        cascadelake: popcnt lzcnt bmi bmi2 movbe adx pclmul avx512cd avx512bw avx512dq avx512vl
            avx512vnni;
        cooperlake: popcnt lzcnt bmi bmi2 movbe adx pclmul avx512cd avx512dq avx512vl avx512vnni
            avx512bf16;
        core-avx-i ivybridge: popcnt f16c pclmul;
        core-avx2 haswell: popcnt lzcnt bmi bmi2 movbe avx2 f16c fma pclmul;
        core2: ssse3;
        corei7 nehalem x86-64-v2: sse4.2 popcnt;
        corei7-avx sandybridge: popcnt avx pclmul;
        diamondrapids novalake: popcnt lzcnt bmi bmi2 movbe adx gfni vpclmulqdq avxvnni
            avxvnniint8 avxvnniint16 avxifma avxneconvert avx10.2 egpr push2pop2 ppx ndd ccmp nf
            zu;
        emeraldrapids graniterapids graniterapids-d sapphirerapids: popcnt lzcnt bmi bmi2 movbe
            adx gfni vpclmulqdq avxvnni avx512cd avx512dq avx512vl avx512ifma avx512vbmi
            avx512vbmi2 avx512vnni avx512bitalg avx512vpopcntdq avx512bf16 avx512fp16;
        goldmont goldmont-plus silvermont slm: sse4.2 popcnt movbe pclmul;
        icelake-client icelake-server rocketlake tigerlake: popcnt lzcnt bmi bmi2 movbe adx gfni
            vpclmulqdq avx512cd avx512dq avx512vl avx512ifma avx512vbmi avx512vbmi2 avx512vnni
            avx512bitalg avx512vpopcntdq;
        knl: popcnt lzcnt bmi bmi2 movbe adx pclmul avx512cd;
        knm: popcnt lzcnt bmi bmi2 movbe adx pclmul avx512cd avx512vpopcntdq;
        penryn: sse4.1;
        skx skylake-avx512: popcnt lzcnt bmi bmi2 movbe adx pclmul avx512cd avx512bw avx512dq
            avx512vl;
        tremont: sse4.2 popcnt movbe gfni pclmul;
        westmere: sse4.2 popcnt pclmul;
        x86-64-v3: popcnt lzcnt bmi bmi2 movbe avx2 f16c fma;
        x86-64-v4: popcnt lzcnt bmi bmi2 movbe avx512cd avx512bw avx512dq avx512vl;
        znver1 znver2: sse4a popcnt lzcnt bmi bmi2 movbe adx avx2 f16c fma pclmul;
        znver3: sse4a popcnt lzcnt bmi bmi2 movbe adx avx2 f16c fma vpclmulqdq;
        znver4: sse4a popcnt lzcnt bmi bmi2 movbe adx gfni vpclmulqdq avx512cd avx512dq avx512vl
            avx512ifma avx512vbmi avx512vbmi2 avx512vnni avx512bitalg avx512vpopcntdq
            avx512bf16;
        znver5: sse4a popcnt lzcnt bmi bmi2 movbe adx gfni vpclmulqdq avxvnni avx512cd avx512dq
            avx512vl avx512ifma avx512vbmi avx512vbmi2 avx512vnni avx512bitalg avx512vpopcntdq
            avx512bf16;
    """,
    "aarch64": """
        a64fx: crc lse rdm sha2 aes sve;
        ampere1 ampere1a ampere1b: crc lse rdm rcpc dotprod fullfp16 bf16 i8mm sha3 aes;
        ampere1c fujitsu-monaka gb10 grace olympus: crc lse rdm rcpc dotprod fp16fml bf16 i8mm
            sha3 aes sve2;
        apple-a10 falkor: crc rdm sha2 aes;
        apple-a11 carmel: crc lse rdm fullfp16 sha2 aes;
        apple-a12 apple-s4 apple-s5: crc lse rdm rcpc fullfp16 sha2 aes;
        apple-a13 apple-a14 apple-m1 apple-s6 apple-s7 apple-s8: crc lse rdm rcpc dotprod
            fp16fml sha3 aes;
        apple-a15 apple-a16 apple-a17 apple-a18 apple-a19 apple-m2 apple-m3 apple-m4 apple-m5
            apple-s10 apple-s9 oryon-1: crc lse rdm rcpc dotprod fp16fml bf16 i8mm sha3 aes;
        apple-a7 apple-a8 apple-a9 cyclone: sha2 aes;
        c1-nano c1-premium c1-pro c1-ultra cobalt-100 cortex-a320 cortex-a510 cortex-a520
            cortex-a520ae cortex-a710 cortex-a715 cortex-a720 cortex-a720ae cortex-a725
            cortex-x2 cortex-x3 cortex-x4 cortex-x925 neoverse-n2 neoverse-n3 neoverse-v2
            neoverse-v3 neoverse-v3ae: crc lse rdm rcpc dotprod fp16fml bf16 i8mm sve2;
        cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 exynos-m3 kryo
            thunderx thunderxt81 thunderxt83 thunderxt88: crc sha2 aes;
        cortex-a55 cortex-a65 cortex-a65ae cortex-a75 cortex-a76 cortex-a76ae cortex-a77
            cortex-a78 cortex-a78ae cortex-a78c cortex-x1 cortex-x1c neoverse-e1 neoverse-n1:
            crc lse rdm rcpc dotprod fullfp16 sha2 aes;
        cortex-r82 cortex-r82ae: crc lse rdm rcpc dotprod fp16fml;
        exynos-m4 exynos-m5: crc lse rdm dotprod fullfp16 sha2 aes;
        generic: neon;
        neoverse-512tvb neoverse-v1: crc lse rdm rcpc dotprod fp16fml bf16 i8mm sha3 aes sve;
        saphira: crc lse rdm rcpc dotprod sha2 aes;
        thunderx2t99: crc lse rdm sha2 aes;
        thunderx3t110: crc lse rdm rcpc sha2 aes;
        tsv110: crc lse rdm dotprod fp16fml sha2 aes;
    """,
    "arm": """
        cortex-a12 cortex-a15 cortex-a17 cortex-a7: dsp hwdiv hwdiv-arm vfp4 neon;
        cortex-a32 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73: dsp hwdiv hwdiv-arm
            fp-armv8 neon;
        cortex-a5: dsp vfp4 neon;
        cortex-a510 cortex-a710: dsp hwdiv hwdiv-arm fp-armv8 fullfp16 dotprod i8mm;
        cortex-a55 cortex-a75: dsp hwdiv hwdiv-arm fp-armv8 dotprod;
        cortex-a76 cortex-a76ae cortex-a77 cortex-a78 cortex-a78ae cortex-a78c: dsp hwdiv
            hwdiv-arm fp-armv8 fullfp16 dotprod;
        cortex-a8 generic: dsp neon;
        cortex-a9: dsp fp16 neon;
        cortex-m0 cortex-m0plus cortex-m1: mclass;
        cortex-m23 cortex-m3: mclass hwdiv;
        cortex-m33 cortex-m35p cortex-m4: mclass dsp hwdiv vfp4d16sp;
        cortex-m52 cortex-m55 cortex-m85: mclass hwdiv vfp4d16 mve.fp;
        cortex-m7: mclass dsp hwdiv vfp4d16;
    """,
}

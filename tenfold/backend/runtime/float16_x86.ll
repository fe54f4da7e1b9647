; The float16 conversions that LLVM calls on x86-64 where the CPU has no instruction for them.
; They are local to each object, so it needs no compiler support library.

@llvm.compiler.used = appending global [4 x ptr]
  [ptr @__extendhfsf2, ptr @__extendhfdf2, ptr @__truncsfhf2, ptr @__truncdfhf2],
  section "llvm.metadata"

define internal float @__extendhfsf2(half %x) nounwind noinline {
  %narrow = bitcast half %x to i16
  %bits = zext i16 %narrow to i32
  %magnitude = and i32 %bits, 32767
  %shifted = shl i32 %magnitude, 13
  %normal = add i32 %shifted, 939524096                ; (127 - 15) << 23
  %special = or i32 %shifted, 2139095040               ; all exponent bits
  %units = sitofp i32 %magnitude to float
  %scaled = fmul float %units, 0x3E70000000000000      ; 2^-24
  %subnormal = bitcast float %scaled to i32
  %is_special = icmp uge i32 %magnitude, 31744
  %is_subnormal = icmp ult i32 %magnitude, 1024
  %large = select i1 %is_special, i32 %special, i32 %normal
  %unsigned = select i1 %is_subnormal, i32 %subnormal, i32 %large
  %sign16 = and i32 %bits, 32768
  %sign = shl i32 %sign16, 16
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}

define internal double @__extendhfdf2(half %x) nounwind noinline {
  %single = call float @__extendhfsf2(half %x)
  %result = fpext float %single to double
  ret double %result
}

define internal half @__truncsfhf2(float %x) nounwind noinline {
  %exact = fpext float %x to double
  %result = call half @__truncdfhf2(double %exact)
  ret half %result
}

; Rounds to nearest, ties to even.
define internal half @__truncdfhf2(double %x) nounwind noinline {
  %bits = bitcast double %x to i64
  %magnitude = and i64 %bits, u0x7FFFFFFFFFFFFFFF
  %absolute = bitcast i64 %magnitude to double

  ; Normal: drop 42 bits of the fraction. A carry moves into the exponent, up to infinity.
  %kept = lshr i64 %magnitude, 42
  %odd = and i64 %kept, 1
  %almost_half = add i64 %magnitude, u0x1FFFFFFFFFF
  %rounded = add i64 %almost_half, %odd
  %shifted = lshr i64 %rounded, 42
  %rebiased = sub i64 %shifted, 1032192                ; (1023 - 15) << 10
  %overflows = icmp sgt i64 %rebiased, 31744
  %normal = select i1 %overflows, i64 31744, i64 %rebiased

  ; Subnormal: next to 2^28 a double's last bit is worth 2^-24, so the addition rounds.
  %sum = fadd double %absolute, 0x41B0000000000000
  %sum_bits = bitcast double %sum to i64
  %subnormal = and i64 %sum_bits, 2047

  %payload = and i64 %kept, 1023
  %nan = or i64 %payload, 32256
  %is_subnormal = fcmp olt double %absolute, 0x3F10000000000000   ; 2^-14
  %is_nan = fcmp uno double %x, %x
  %number = select i1 %is_subnormal, i64 %subnormal, i64 %normal
  %unsigned = select i1 %is_nan, i64 %nan, i64 %number
  %top = lshr i64 %bits, 48
  %sign = and i64 %top, 32768
  %signed = or i64 %unsigned, %sign
  %narrow = trunc i64 %signed to i16
  %result = bitcast i16 %narrow to half
  ret half %result
}
